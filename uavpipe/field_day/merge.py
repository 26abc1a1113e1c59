"""Makes one day's recordings of the same ground into one set of findings, each object once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from uavpipe.detections.association import best_matches
from uavpipe.fusion.ground import with_outline
from uavpipe.fusion.registration import SeenObjects, pair_up, shifted
from uavpipe.fusion.scores import mean_confidence
from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.polygons import polygonal
from uavpipe.results import Finding
from uavpipe.store.coverage import Coverage, joint_coverage
from uavpipe.store.manifest import ModelRecord
from uavpipe.store.run import StoredRun

_GATE_ERRORS, _MAX_GATE_M = 1.5, 30
"""Two flights' errors add up to 1.4 times that of one."""
_SLACK_M = 0.1
"""What is left between two flights' outlines once their shared shift is taken out."""
_EDGE_M = 1.0
"""A flight is not held to have missed what lies this near the edge of its ground."""


@dataclass(frozen=True, eq=False)
class Part:
    """A recording's run, laid on the ground of the whole."""

    run: StoredRun
    ground: LocalGround
    shift_m: np.ndarray
    """What takes out the difference between its receiver's error and that of the first part's."""

    def laid(self, shapes_m: shapely.Geometry | np.ndarray) -> shapely.Geometry | np.ndarray:
        """Map shapes of the run's own ground to that of the whole."""
        return shapely.transform(self.ground.from_other(self.run.ground, shapes_m), lambda xy: xy + self.shift_m)

    @property
    def to_whole(self) -> np.ndarray:
        """Give the same as a matrix. Over a few kilometres, one ground is the other turned and shifted."""
        corners_m = np.array([(0, 0), (100, 0), (0, 100)], float)
        laid_m = shapely.get_coordinates(self.laid(shapely.points(corners_m)))
        return np.linalg.solve(*(np.column_stack([each, np.ones(3)]) for each in (corners_m, laid_m))).T

    def coverage(self, model: str) -> Coverage:
        """Return the measured region of `model` in this recording."""
        own = self.run.coverages.get(model, Coverage(model, area_m2=0))
        unmeasured_m = {reason: polygonal(self.laid(region_m)) for reason, region_m in own.unmeasured_m.items()}
        return replace(own, on_map_m=polygonal(self.laid(own.on_map_m)), unmeasured_m=unmeasured_m)


Sighting = tuple[Part, Finding]


@dataclass
class _Track:
    kind: str
    shape_m: shapely.Geometry
    sightings: list[Sighting]
    is_pairable: bool
    """False with no place, or with only the camera's: a GPS can't tell one row from the next."""


@dataclass(frozen=True)
class Merged:
    """The recordings as if they were one."""

    parts: list[Part]
    """The one with the best positions comes first."""
    models: list[ModelRecord]
    findings: list[Finding]
    coverages: list[Coverage]
    sightings: dict[int, list[Sighting]]
    """By the id of each merged finding. The largest comes first, and supplies the picture."""


def merge_runs(runs: Sequence[StoredRun], decided: set[str]) -> Merged:
    """Merge the findings of recordings. `decided` names as RUN/NUMBER those that a person has decided on.

    The recording with the best positions leads, and of equals the first. The others are laid on it.
    """
    runs = sorted(runs, key=lambda run: (not run.manifest.origin, round(np.log2(1 + _usual_error_m(run.findings)))))
    parts = list[Part]()
    for run in runs:
        parts.append(_registered(Part(run, runs[0].ground, np.zeros(2)), parts))
    models = _models(runs)
    coverages, tracks = [], list[_Track]()
    for model in models:
        flights = [(part.coverage(model.name), _as_tracks(part, model.name)) for part in parts]
        coverages.append(_added_up(model.name, [coverage for coverage, _ in flights]))
        seen = shapely.STRtree([coverage.on_map_m.buffer(-_EDGE_M) for coverage, _ in flights])
        tracks += [track for track in _joined(flights) if _stands(track, seen, model, decided)]
    for track in tracks:
        track.sightings.sort(key=lambda sighting: (-(sighting[1].area_m2 or 0), -sighting[1].confidence))
    findings = [_finding(number, track, runs[0].ground) for number, track in enumerate(tracks, 1)]
    return Merged(parts, models, findings, coverages, {n: track.sightings for n, track in enumerate(tracks, 1)})


def _usual_error_m(findings: Iterable[Finding]) -> float:
    return float(np.median([finding.position_error_m for finding in findings if finding.position_error_m] or [0]))


def _models(runs: Sequence[StoredRun]) -> list[ModelRecord]:
    """List each model once, as the recording that used it most has it, with the tiles of all."""
    records = sorted((model for run in runs for model in run.manifest.models), key=lambda model: model.tiles)
    by_name = {model.name: model for run in runs for model in run.manifest.models} | {m.name: m for m in records}
    return [
        model.model_copy(update={"tiles": sum(each.tiles for each in records if each.name == name)})
        for name, model in by_name.items()
    ]


def _added_up(model: str, coverages: Sequence[Coverage]) -> Coverage:
    """Count ground that two recordings show once. Ground that is on no map can only be added."""
    joint = joint_coverage(coverages)
    off_map_m2 = sum(max((each.area_m2 or 0) - each.on_map_m.area, 0) for each in coverages)
    is_known = joint.area_m2 is not None or not joint.on_map_m.is_empty
    return replace(joint, model=model, area_m2=round(joint.on_map_m.area + off_map_m2, 2) if is_known else None)


def _registered(part: Part, earlier: Sequence[Part]) -> Part:
    """Shift a part as its findings' pattern says, where it shares one with the earlier parts."""
    old, new = ([t for each in side for t in _as_tracks(each) if t.is_pairable] for side in (earlier, [part]))
    if not (old and new):
        return part
    old_m, new_m = (shapely.union_all([each.laid(each.run.seen_m) for each in side]) for side in (earlier, [part]))
    shifts_m = pair_up(_objects(old, old_m), _objects(new, new_m), _gate_m(old, new))[1]
    voted_m = shifts_m[shifts_m.any(1)]
    return replace(part, shift_m=np.median(voted_m, axis=0)) if len(voted_m) else part


def _as_tracks(part: Part, model: str | None = None) -> list[_Track]:
    findings = [finding for finding in part.run.findings if model in (None, finding.model)]
    shapes_m = part.laid(np.array([part.run.shapes_m.get(finding.id) for finding in findings], object))
    return [
        _Track(finding.class_name, shape_m, [(part, finding)], bool(shape_m) and part.run.manifest.has_ground_plane)
        for finding, shape_m in zip(findings, shapes_m, strict=True)
    ]


def _objects(tracks: Sequence[_Track], seen_m: shapely.Geometry) -> SeenObjects:
    return SeenObjects(np.array([t.shape_m for t in tracks], object), np.array([t.kind for t in tracks]), seen_m)


def _gate_m(*sides: Sequence[_Track]) -> float:
    errors_m = [_usual_error_m(track.sightings[0][1] for track in tracks) for tracks in sides]
    return min(_GATE_ERRORS * max(errors_m), _MAX_GATE_M)


def _joined(flights: Sequence[tuple[Coverage, list[_Track]]]) -> list[_Track]:
    tracks, unplaced, seen_m = list[_Track](), list[_Track](), shapely.Polygon()
    for coverage, own in flights:
        unplaced += [track for track in own if not track.is_pairable]
        if placed := [track for track in own if track.is_pairable]:
            tracks += _join(tracks, placed, seen_m, coverage.on_map_m)
        seen_m = polygonal(seen_m | coverage.on_map_m)
    return tracks + unplaced


def _join(old: list[_Track], new: list[_Track], old_m: shapely.Geometry, new_m: shapely.Geometry) -> list[_Track]:
    """Add the new findings to the tracks that they repeat, and give those that are really new."""
    earlier, later = _objects(old, old_m), _objects(new, new_m)
    partners, shifts_m = pair_up(earlier, later, _gate_m(old, new))
    shapes_m, rest = shifted(later.shapes_m, shifts_m), []
    # One flight may see two objects where the other sees one, or give an object another class.
    widened_m, known_m = (
        shapely.buffer(each, _SLACK_M * (shapely.area(each) > 0), quad_segs=2) for each in (shapes_m, earlier.shapes_m)
    )
    matches = np.where(partners >= 0, partners, best_matches(widened_m, known_m, (later.kinds, earlier.kinds)))
    for track, shape_m, match in zip(new, shapes_m, matches, strict=True):
        twin, beyond_m = old[match] if match >= 0 else None, polygonal(shape_m - old_m)
        if twin is None:
            rest.append(replace(track, shape_m=shape_m))
            continue
        if shape_m.area and not twin.shape_m.area:
            twin.shape_m = shape_m
        elif beyond_m.area and twin.shape_m.dwithin(old_m.boundary, _EDGE_M):
            twin.shape_m = polygonal(twin.shape_m | beyond_m)  # the earlier flight saw only a part
        elif beyond_m.area > twin.shape_m.area:  # too much new ground for a second look at the twin
            rest.append(replace(track, shape_m=shape_m))
            continue
        twin.sightings += track.sightings
    return rest


def _name(sighting: Sighting) -> str:
    return f"{sighting[0].run.folder.name}/{sighting[1].id}"


def _stands(track: _Track, seen: shapely.STRtree, model: ModelRecord, decided: set[str]) -> bool:
    """Weigh a track against the flights that covered it and saw nothing. One that a person decided on stays."""
    by_part = {part: finding.confidence for part, finding in sorted(track.sightings, key=lambda s: s[1].confidence)}
    covering = len(seen.query(track.shape_m, "within")) if track.shape_m and track.shape_m.area else 0
    if covering <= len(by_part) or not decided.isdisjoint(map(_name, track.sightings)):
        return True
    return (
        mean_confidence(list(by_part.values()), np.ones(len(by_part)), covering - len(by_part)) >= model.min_confidence
    )


def _finding(number: int, track: _Track, ground: LocalGround) -> Finding:
    looks, seen_as = sum(finding.looks for _, finding in track.sightings), " ".join(map(_name, track.sightings))
    finding = replace(track.sightings[0][1], id=number, class_name=track.kind, looks=looks, seen_as=seen_as)
    causes = next(each.causes_to_check for _, each in track.sightings if each.class_name == track.kind)
    confidence = max(each.confidence for _, each in track.sightings)
    finding = replace(finding, causes_to_check=causes, confidence=confidence)
    return with_outline(finding, track.shape_m, ground) if track.shape_m else finding
