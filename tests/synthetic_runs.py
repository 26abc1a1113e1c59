"""Writes run directories with given findings and measured regions, without any footage or analysis."""

import numpy as np
import shapely
from stored import to_lonlat

from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.grid import Grid
from uavpipe.models.card import read_card
from uavpipe.models.catalogue import BUNDLED, CROP_ANALYSES
from uavpipe.products.fields.report_options import ReportOptions, write_report_options
from uavpipe.results import Finding
from uavpipe.settings import Settings
from uavpipe.store.coverage import Coverage, Reason
from uavpipe.store.layers import CropRows, Layer, write_crop_rows, write_layer
from uavpipe.store.manifest import NO_NETWORK, Manifest, ModelRecord, write_manifest
from uavpipe.store.run import write_findings

FIELD_M = shapely.box(0, 0, 60, 40)
GROUND = LocalGround(*to_lonlat(shapely.Point(0, 0)).coords[0][::-1])
MODELS = {
    name: ModelRecord.of(read_card(directory), name, NO_NETWORK if name in CROP_ANALYSES else "openvino", tiles=1)
    for name, directory in (BUNDLED | CROP_ANALYSES).items()
}
AERIAL_MODELS = ("canopy", "cover", "greenness", "rows")
ROW_SPACING_M = 2


def to_ground(shape_m):
    """Maps from the metres of tests/flying.py to those of the runs."""
    return GROUND.from_lonlat(to_lonlat(shape_m))


def make_strip(west_percent, east_percent):
    """Returns the part of FIELD_M between two percentages of its width."""
    return shapely.box(0.6 * west_percent, 0, 0.6 * east_percent, 40)


def make_rows(region_m, gap_percent):
    west, south, east, north = region_m.bounds
    easts_m = np.arange(west + ROW_SPACING_M / 2, east, ROW_SPACING_M)
    rows_m, gaps_m = (
        np.array([to_ground(shapely.LineString([(x, south), (x, end_m)])) for x in easts_m if end_m > south], object)
        for end_m in (north, south + (north - south) * gap_percent / 100)
    )
    return CropRows(rows_m, np.full(len(rows_m), ROW_SPACING_M), gaps_m)


def write_run(
    directory,
    patches=(),
    seen_m=FIELD_M,
    unmeasured_m=None,
    reason=Reason.COLOUR_SHIFT,
    gap_percent=0,
    cover_percent=60,
    model_names=AERIAL_MODELS,
    confidence=0.95,
    **manifest_values,
):
    """`patches` are pairs of a class and an outline. `unmeasured_m` holds a region by model."""
    (directory / "store").mkdir(parents=True)
    models, unmeasured_m = [MODELS[name] for name in model_names], unmeasured_m or {}
    coverages = []
    for name in model_names:
        excluded = [(reason, to_ground(unmeasured_m[name].buffer(1e-3)))] if name in unmeasured_m else []
        coverage = Coverage(name, to_ground(seen_m), round(to_ground(seen_m).area, 2)).exclude_regions(excluded)
        coverages.append(coverage)
    findings = [
        Finding(
            id=finding_id,
            class_name=class_name,
            confidence=confidence,
            looks=1,
            area_m2=outline_m.area,
            position_error_m=1,
            source="map.tif",
            model=next(model.name for model in models if class_name in model.classes),
            geometry=to_lonlat(outline_m),
        )
        for finding_id, (class_name, outline_m) in enumerate(patches, 1)
    ]
    write_findings(directory, findings, coverages, None, GROUND)
    if "cover" in model_names:
        grid = Grid.around(to_ground(seen_m).bounds, 0.5)
        values = np.where(grid.mask_of(to_ground(seen_m)), cover_percent / 100, np.nan)
        write_layer(directory, "cover", Layer(grid, values), GROUND)
    if "rows" in model_names:
        write_crop_rows(directory, make_rows(seen_m - unmeasured_m.get("rows", shapely.Polygon()), gap_percent), GROUND)
    defaults = {"status": "complete", "source_kind": "orthomosaic", "origin": GROUND.origin, "notes": []}
    manifest = Manifest(
        source=f"{directory.name}.tif",
        models=models,
        settings=Settings().model_dump(mode="json"),
        tiles=len(models),
        whole_footage=True,
        seconds={"total": 1},
        **defaults | manifest_values,
    )
    write_manifest(directory, manifest)
    write_report_options(directory, ReportOptions())
    return directory
