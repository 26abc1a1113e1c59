"""The measured region of each model, for the runs whose coverage.geojson overstates it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import shapely

from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.polygons import polygonal
from uavpipe.models.catalogue import ROWS
from uavpipe.store.coverage import Coverage, Reason
from uavpipe.store.layers import read_crop_rows
from uavpipe.store.manifest import METHOD_VERSION, Manifest, read_manifest
from uavpipe.store.names import RUN_JSON

_COLOUR_CLASSES = frozenset({"yellowing", "purpling", "pale"})
"""Classes that are measured against greener crop, which a colour shift of the whole field removes."""
_ROW_HALF_WIDTH_SPACINGS = 0.6
"""Half-width of the strip around a row, in row spacings. Above 0.5, so that neighbouring strips overlap."""


def exclude_unmeasured_ground(
    run_directory: Path, manifest: Manifest, ground: LocalGround, coverages: Mapping[str, Coverage]
) -> dict[str, Coverage]:
    """Return `coverages` by model, reduced to the ground that each model could judge.

    Releases up to 0.2.0 stored all ground that a model was given, and a live watch still does.
    """
    measured = dict(coverages)
    for model in manifest.models:
        coverage = coverages[model.name]
        is_exact = model.method_version >= METHOD_VERSION and manifest.source_kind != "live"
        if is_exact or model.closeup or coverage.on_map_m.is_empty:
            continue
        if _COLOUR_CLASSES.intersection(model.classes) and _has_colour_shift(run_directory, manifest):
            excluded = coverage.exclude_regions([(Reason.COLOUR_SHIFT, coverage.on_map_m)])
            measured[model.name] = replace(excluded, area_m2=0)
        elif model.is_crop_analysis and model.name == ROWS:
            rowless_m = coverage.on_map_m - _find_row_region_m(run_directory, ground)
            measured[model.name] = coverage.exclude_regions([(Reason.NO_ROWS, rowless_m)])
    return measured


def _has_colour_shift(run_directory: Path, manifest: Manifest) -> bool:
    """Return whether the observations of `manifest` may concern ground on the map.

    Release 0.2.0 gave a combined result those of all its recordings, including recordings with no position.
    """
    directories = [run_directory / recording.folder for recording in manifest.recordings]
    if manifest.observations and directories and all((each / RUN_JSON).is_file() for each in directories):
        return any(each.origin and each.observations for each in map(read_manifest, directories))
    return bool(manifest.observations)


def _find_row_region_m(run_directory: Path, ground: LocalGround) -> shapely.Geometry:
    """Return the ground along the stored rows."""
    if not (rows := read_crop_rows(run_directory, ground)):
        return shapely.Polygon()
    half_widths_m = _ROW_HALF_WIDTH_SPACINGS * rows.spacings_m
    strips_m = shapely.buffer(shapely.simplify(rows.rows_m, 0.2), half_widths_m, quad_segs=1, cap_style="flat")
    return polygonal(shapely.union_all(strips_m))
