"""The fuser for a recorded flight or drone photos: it waits for the final cameras, and fuses on the ground."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import shapely

from uavpipe.analyses.imagery import GROUND_CARD
from uavpipe.detections.observation import Observation
from uavpipe.fusion.crop import CropFuser, patch_tracks
from uavpipe.fusion.evidence import Track, weigh_evidence
from uavpipe.fusion.findings import Fused, numbered, track_finding
from uavpipe.fusion.measured import ColourShift, exclude_colour_shift, exclude_unmeasured, find_colour_shift
from uavpipe.fusion.parallax import plant_height_m
from uavpipe.fusion.projection import Projected, project_on_ground
from uavpipe.fusion.registration import merge_untied_passes
from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.homography import warp
from uavpipe.geometry.polygons import inner_points, polygonal
from uavpipe.localise.trajectory import Trajectory
from uavpipe.localise.views import GroundView
from uavpipe.models.card import ModelCard
from uavpipe.quality.balance import WhiteBalance
from uavpipe.results import Finding
from uavpipe.store.coverage import Coverage
from uavpipe.store.views import StoredView

logger = logging.getLogger(__name__)

_BEYOND_WINDOW_WIDTHS = 0.15
"""An outline is followed this far beyond a view. Much further, it could pass behind the camera."""


@dataclass(frozen=True, slots=True)
class Mark:
    """Where to draw a finding, on the frames that are registered with `keyframe`."""

    finding: Finding
    outline_m: shapely.Geometry
    keyframe: int
    observation: int
    """The best of its model's on this pass."""


@dataclass(frozen=True, kw_only=True)
class GroundFused(Fused):
    """The result of a source with a ground plane."""

    trajectory: Trajectory
    projections: list[Projected]
    """One a model."""
    crop_projections: list[Projected]
    """One a crop analysis."""
    marks: list[Mark]
    """A finding's best comes first."""
    colour_shifts: dict[str, ColourShift]
    """By the name of each model that has colour symptoms."""


class GroundFuser:
    """Collects the observations of several models, and the ground's own pixels."""

    def __init__(self, cards: Sequence[ModelCard], crop_fuser: CropFuser, balance: WhiteBalance) -> None:
        self._balance = balance
        self._cards, self._crop_fuser, self._observations = cards, crop_fuser, list[Observation]()

    def add(self, view: GroundView, observations: Sequence[Observation] | None) -> None:
        """Keep a view's observations."""
        self._observations += observations or ()

    def finish(self, trajectory: Trajectory) -> GroundFused:
        """Make the findings. Ids count from 1, across all models, in the order of first sight."""
        projections = [self._project(card, trajectory) for card in self._cards]
        if height_m := plant_height_m(projections, trajectory):
            logger.debug("The ground plane is raised by %.2f m, to the plants' tops", height_m)
            trajectory = trajectory.raised(height_m)
            projections = [self._project(card, trajectory) for card in self._cards]
        tracks, shifts = [], {}
        for projected in projections:
            evidence, card = weigh_evidence(projected), projected.card
            tracks += [(track, projected) for track in merge_untied_passes(evidence.tracks, projected, trajectory)]
            if card.colour_symptoms:
                shifts[card.name] = find_colour_shift(evidence.uncontrasted, projected, self._balance.classify_crop())
        imagery = self._project(GROUND_CARD, trajectory)
        symptoms_m = [
            track.outline for track, own in tracks if own.card.classes[track.class_id] in own.card.colour_symptoms
        ]
        shifted_m = [shift.region_m for shift in shifts.values()]
        crop, crop_projections = self._crop_fuser.survey(imagery, trajectory, symptoms_m, shifted_m)
        if crop:
            tracks += [(track, each) for each in crop_projections for track in patch_tracks(crop.patches, each)]
        tracks.sort(key=lambda pair: pair[1].observations[min(pair[0].seen_by)].image_number)
        findings, marks = [], []
        for finding_id, (track, projected) in enumerate(tracks, 1):
            findings.append(numbered(placed_finding(track, projected, trajectory), finding_id))
            for each in (track, *track.other_passes):
                marks.append(Mark(findings[-1], each.outline, int(projected.keyframes[each.best]), each.best))
        coverages = []
        for projected in (*projections, *crop_projections):
            coverage, name = _coverage(projected, trajectory), projected.card.name
            findings_m = [mark.outline_m for mark in marks if mark.finding.model == name]
            if name in shifts:
                coverage = exclude_colour_shift(coverage, shifts[name], findings_m)
            elif crop and any(projected is each for each in crop_projections):
                coverage = exclude_unmeasured(coverage, crop.unmeasured_m[name], findings_m)
            coverages.append(coverage)
        return GroundFused(
            findings=findings,
            coverages=coverages,
            stored_views=chain(
                (view for each in (*projections, imagery) for view in _stored_views(each, trajectory, marks)),
                (
                    view
                    for each in crop_projections
                    for view in _stored_views(each, trajectory, marks)
                    if view.outlines_px
                ),
            ),
            crop=crop,
            crop_projections=crop_projections,
            ground=trajectory.ground,
            trajectory=trajectory,
            projections=projections,
            marks=marks,
            colour_shifts=shifts,
        )

    def _project(self, card: ModelCard, trajectory: Trajectory) -> Projected:
        own = [observation for observation in self._observations if observation.card is card]
        return project_on_ground(sorted(own, key=lambda observation: observation.image_number), card, trajectory)


def placed_finding(track: Track, projected: Projected, trajectory: Trajectory) -> Finding:
    """Describe a track with as much of its area, place and outline as the trajectory knows."""
    finding, passes = track_finding(track, projected), (track, *track.other_passes)
    track = next((each for each in passes if trajectory.knows_heading[projected.keyframes[each.best]]), track)
    key, ground = projected.keyframes[track.best], trajectory.ground
    if trajectory.knows_scale[key]:
        finding = replace(finding, area_m2=rounded_area_m2(track.outline))
    if not (ground and (place := trajectory.place(key, shapely.get_coordinates(track.outline.centroid)[0]))):
        return finding
    centre = ground.to_lonlat(shapely.Point(place[0]))
    geometry = ground.to_lonlat(track.outline) if trajectory.knows_outlines[key] else centre
    return replace(finding, position_error_m=round(place[1], 2), lat=centre.y, lon=centre.x, geometry=geometry)


def with_outline(finding: Finding, outline_m: shapely.Geometry, ground: LocalGround) -> Finding:
    """Move a finding to another shape on the ground. A point keeps the finding's area."""
    lon, lat = ground.points_to_lonlat(inner_points(np.array([outline_m])))[0].tolist()
    area_m2 = rounded_area_m2(outline_m) or finding.area_m2
    return replace(finding, geometry=ground.to_lonlat(outline_m), lat=lat, lon=lon, area_m2=area_m2)


def rounded_area_m2(outline_m: shapely.Geometry) -> float:
    """Give an area to four digits."""
    return float(f"{outline_m.area:.4g}")


def _coverage(projected: Projected, trajectory: Trajectory) -> Coverage:
    keys, windows_m = projected.keyframes, projected.windows
    on_map = list(windows_m[trajectory.knows_outlines[keys]])
    # With no heading, only a disc around the point below the drone is covered whichever way it faced.
    headless = (trajectory.knows_place & trajectory.knows_scale & ~trajectory.knows_heading)[keys]
    for segment in np.unique(trajectory.segment[keys[headless]]):
        chosen = headless & (trajectory.segment[keys] == segment)
        seen_m, below_m = (
            shapely.union_all(windows_m[chosen]),
            shapely.Point(trajectory.poses[keys[chosen], :2].mean(0)),
        )
        if seen_m.contains(below_m):
            on_map.append(below_m.buffer(below_m.distance(seen_m.boundary)))
    area_m2 = round(shapely.union_all(windows_m).area, 2) if trajectory.knows_scale[keys].all() else None
    return Coverage(projected.card.name, polygonal(shapely.union_all(on_map)), area_m2)


def _stored_views(projected: Projected, trajectory: Trajectory, all_marks: Sequence[Mark]) -> Iterator[StoredView]:
    """Tie each stored frame to its place, and to the findings that it shows."""
    marks = [mark for mark in all_marks if mark.finding.model == projected.card.name]
    best = {mark.finding.id: mark.observation for mark in reversed(marks)}
    index = shapely.STRtree([mark.outline_m for mark in marks])
    for row, (observation, window_m) in enumerate(zip(projected.observations, projected.windows, strict=True)):
        if observation.stored_frame is None or window_m.is_empty:
            continue
        key, to_view = observation.keyframe, observation.stored_frame.to_view
        near = (marks[each] for each in np.sort(index.query(window_m, "intersects"))[::-1])
        shown = {mark.finding.id: mark.outline_m for mark in near if trajectory.registered(key, mark.keyframe)}
        outlines_m = clipped_near(list(shown.values()), window_m, trajectory.width_m[key])
        in_view = shapely.transform(np.array([window_m, *outlines_m], object), projected.cameras[row].points_to_view)
        window_px, *outlines_px = warp(np.linalg.inv(to_view), in_view)
        yield StoredView(
            number=observation.stored_frame.number,
            model=projected.card.name,
            window_px=window_px,
            to_model=observation.to_grid @ to_view,
            to_ground=projected.view_to_plane(row) @ to_view if trajectory.knows_outlines[key] else None,
            to_view=to_view,
            outlines_px=dict(zip(shown, outlines_px, strict=True)),
            best_for=[finding_id for finding_id in shown if best[finding_id] == row],
        )


def surroundings(seen_m: shapely.Geometry, view_width_m: float) -> shapely.Geometry:
    """Give the ground around a view that can safely be mapped into it."""
    return seen_m.convex_hull.buffer(_BEYOND_WINDOW_WIDTHS * view_width_m, 2)


def clipped_near(
    outlines_m: Sequence[shapely.Geometry] | np.ndarray, seen_m: shapely.Geometry, view_width_m: float
) -> np.ndarray:
    """Cut outlines down to the surroundings of a view."""
    near_m, clipped_m = surroundings(seen_m, view_width_m), np.array(outlines_m, object)
    beyond = ~shapely.contains(near_m, clipped_m)
    clipped_m[beyond] = [polygonal(outline_m & near_m) for outline_m in clipped_m[beyond]]
    return clipped_m
