"""A run's findings, coverage and path: written to its folder, and read back."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.polygons import inner_points, made_valid, polygonal
from uavpipe.results import Finding
from uavpipe.store import names
from uavpipe.store.checks import damage_as_error, writable
from uavpipe.store.coverage import Coverage, read_unmeasured, write_coverage
from uavpipe.store.findings_files import finding_from, write_findings_geojson
from uavpipe.store.geojson import read_features, write_features
from uavpipe.store.leaves import LeafSample, read_leaf_samples
from uavpipe.store.manifest import Manifest, read_manifest
from uavpipe.store.measured import exclude_unmeasured_ground


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    manifest: Manifest
    ground: LocalGround
    """Of no meaning in a run without positions."""
    findings: list[Finding]
    """As the models gave them."""
    shapes_m: dict[int, shapely.Geometry]
    """By the id of each finding that has a place."""
    coverages: dict[str, Coverage]
    """By model."""
    path_m: shapely.Geometry

    @property
    def name(self) -> str:
        """Give the source's file name, or those of the recordings."""
        if recordings := [each.name for each in self.manifest.recordings]:
            return " + ".join(recordings) if len(recordings) <= 3 else f"{recordings[0]} and {len(recordings) - 1} more"
        return self.manifest.source.replace("\\", "/").rpartition("/")[2]

    @cached_property
    def seen_m(self) -> shapely.Geometry:
        """Return the ground that any model saw, whether or not it could judge the crop."""
        return polygonal(shapely.union_all([coverage.seen_m for coverage in self.coverages.values()]))

    @cached_property
    def leaf_samples(self) -> list[LeafSample]:
        """List the close-up photos, and the leaves that were seen in video."""
        return read_leaf_samples(self.folder)

    @cached_property
    def partial_ground_m(self) -> shapely.Geometry:
        """Give the ground that only partial recordings show."""
        if (self.folder / names.PARTIAL_GROUND).exists():
            return self._read_region_m(names.PARTIAL_GROUND)
        return shapely.Polygon() if self.manifest.whole_footage else self.seen_m

    @cached_property
    def unverified_heading_m(self) -> shapely.Geometry:
        """Return the ground that was mapped by a logged yaw alone, and so may be rotated about the drone."""
        is_stored = (self.folder / names.UNVERIFIED_HEADING).exists()
        return self._read_region_m(names.UNVERIFIED_HEADING) if is_stored else shapely.Polygon()

    def _read_region_m(self, name: str) -> shapely.Geometry:
        with damage_as_error(self.folder / name):
            return polygonal(self.ground.from_lonlat(read_features(self.folder / name)[0][0]))


def write_unverified_heading(run_directory: Path, region_m: shapely.Geometry, ground: LocalGround | None) -> None:
    """Store `StoredRun.unverified_heading_m`. An empty `region_m` gives no file."""
    if ground and not region_m.is_empty:
        write_features(run_directory / names.UNVERIFIED_HEADING, [(ground.to_lonlat(region_m), {})])


def write_findings(
    folder: Path,
    findings: Sequence[Finding],
    coverages: Sequence[Coverage],
    path_m: shapely.Geometry | None,
    ground: LocalGround | None,
) -> None:
    """Write all that `read_run` needs beside the manifest."""
    write_findings_geojson(folder / names.FINDINGS_GEOJSON, findings)
    write_coverage(folder, coverages, ground)
    write_features(folder / names.PATH, [(ground.to_lonlat(path_m), {})] if ground and path_m else [])


def read_run(folder: Path, manifest: Manifest | None = None) -> StoredRun:
    """Read a run folder, with a `manifest` that is newer than its file if there is one."""
    manifest = manifest or read_manifest(folder)
    ground = LocalGround(*manifest.origin or (0, 0))
    with damage_as_error(folder / names.COVERAGE):
        seen = {writable(each["model"]): (shape, each) for shape, each in read_features(folder / names.COVERAGE)}
        by_model = {model.name: _coverage(model.name, *seen[model.name], ground) for model in manifest.models}
    unmeasured_m = read_unmeasured(folder, ground)
    by_model = {name: replace(coverage, unmeasured_m=unmeasured_m[name]) for name, coverage in by_model.items()}
    by_model = exclude_unmeasured_ground(folder, manifest, ground, by_model)
    with damage_as_error(folder / names.PATH):
        lines = [line for line, _ in read_features(folder / names.PATH)]
    path_m = ground.from_lonlat(lines[0] if lines else shapely.LineString())
    findings, shapes_m = _read_findings(folder, ground, by_model)
    return StoredRun(folder, manifest, ground, findings, shapes_m, by_model, path_m)


def _coverage(model: str, shape: shapely.Geometry | None, values: dict[str, Any], ground: LocalGround) -> Coverage:
    area_m2 = None if values["area_m2"] is None else float(values["area_m2"])
    return Coverage(model, polygonal(ground.from_lonlat(shape or shapely.Polygon())), area_m2)


def _read_findings(
    folder: Path, ground: LocalGround, models: Container[str]
) -> tuple[list[Finding], dict[int, shapely.Geometry]]:
    """Once there is a review, findings.geojson follows it, and the models' own findings are kept aside."""
    is_reviewed = any((folder / name).exists() for name in (names.MODEL_FINDINGS, names.REVIEW))
    path = folder / (names.MODEL_FINDINGS if is_reviewed else names.FINDINGS_GEOJSON)
    with damage_as_error(path):
        features = [(shape, finding_from(values)) for shape, values in read_features(path)]
        if len({finding.id for _, finding in features if finding.model in models}) < len(features):
            raise ValueError("each finding needs an id of its own, and one of the run's models")
    placed = {finding.id: shape for shape, finding in features if shape}
    shapes_m = made_valid(ground.from_lonlat(np.array(list(placed.values()), object)))
    lonlats = dict(zip(placed, ground.points_to_lonlat(inner_points(shapes_m)).tolist(), strict=True))
    findings = []
    for shape, finding in features:
        lon, lat = lonlats.get(finding.id, (None, None))
        unreviewed = replace(finding, field=None, review="unreviewed", renamed_from=None, symptom=None)
        findings.append(replace(unreviewed, picture=names.picture_name(finding.id), lat=lat, lon=lon, geometry=shape))
    return findings, dict(zip(placed, shapes_m, strict=True))
