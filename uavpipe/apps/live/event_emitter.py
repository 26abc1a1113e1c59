"""Weighs one model's last few observations of a feed from above, and tells what is confirmed and new.

Announced findings in or near the view ride on the picture's motion, and are known again by their overlap. The rest
wait in the state store where they were, and are known again by their pattern or their nearness.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
import shapely

from uavpipe.apps.live.context import FeedContext
from uavpipe.apps.live.event_log import News
from uavpipe.apps.live.positions import Location
from uavpipe.apps.live.state_store import MAP, AnnouncedFinding
from uavpipe.detections.association import best_matches
from uavpipe.detections.columns import EDGE_PX
from uavpipe.detections.observation import Observation
from uavpipe.fusion.evidence import Track, find_tracks
from uavpipe.fusion.findings import at_camera
from uavpipe.fusion.ground import clipped_near, placed_finding, with_outline
from uavpipe.fusion.projection import Projected, project_on_ground
from uavpipe.fusion.registration import SeenObjects, pair_up
from uavpipe.geometry.camera import HEIGHT
from uavpipe.geometry.homography import warp
from uavpipe.geometry.polygons import made_valid, polygonal
from uavpipe.localise.live import LiveView
from uavpipe.localise.trajectory import Trajectory
from uavpipe.models.card import ModelCard
from uavpipe.products.colours import class_colours
from uavpipe.products.pictures import outlined_view_jpeg
from uavpipe.results import Finding
from uavpipe.sources.image import Pixels, SourceImage
from uavpipe.sources.telemetry.log import FlightLog

_SLACK_WIDTHS = 0.003
"""What an outline drifts by as it is carried from fit to fit."""
_DRIFT_WIDTHS = 0.1
"""Without a position, the ground of a segment has drifted by up to this when the camera comes back."""
_MAX_GATE_M = 30
"""Beyond it, nearness says nothing."""
_FIXED_REACH_HEIGHTS = 2.75
"""Nothing tells the tilt of a camera that stands still. This reaches 70 degrees out."""


@dataclass(eq=False)
class NearFinding:
    """An announced finding in or near the view."""

    announced: AnnouncedFinding
    outline_m: shapely.Geometry
    """The part near the view, on the ground of the latest fit."""
    is_whole: bool = True
    """False while its stored outline may still grow."""


class EventEmitter:
    """For one model, within one tracking segment."""

    def __init__(self, context: FeedContext, card: ModelCard) -> None:
        looks = context.shared.settings.looks
        self._context, self._card, self._looks_needed = context, card, max(looks.count, 2 if looks.recheck else 1)
        self._recent = deque[tuple[Observation, Pixels]](maxlen=self._looks_needed + 2)
        self._judged_s = -math.inf
        """The time of the latest observation that has been judged."""
        self.near: list[NearFinding] = []
        self.is_undecided = False
        """Something in view waits for another look."""

    def recall(self, announced: AnnouncedFinding, outline_m: shapely.Geometry) -> None:
        """Take over a finding that an earlier segment announced in this view."""
        self.near.append(NearFinding(announced, outline_m))

    def add(self, observation: Observation, image: SourceImage) -> None:
        """Keep an observation, and its image for the findings' pictures."""
        self._recent.append((observation, image.pixels))

    def carry(self, view: LiveView) -> None:
        """Move the near findings onto the ground of a new fit. Those that are left behind go to the state store."""
        while self._recent and self._recent[0][0].keyframe < view.first:
            self._recent.popleft()
        oldest, trajectory = self._recent[0][0].keyframe - view.first if self._recent else -1, view.trajectory
        seen_m = shapely.GeometryCollection(list(trajectory.footprints[oldest:]))
        carried_m = clipped_near(made_valid(warp(view.carry, self._near_outlines_m())), seen_m, trajectory.width_m[-1])
        for each, outline_m in zip(self.near, carried_m, strict=True):
            each.outline_m = outline_m
        if gone := [each.announced for each in self.near if each.outline_m.is_empty]:
            self._context.shared.state.keep(gone)
        since_s = self._context.remembered_since_s
        self.near = [each for each in self.near if each.outline_m and each.announced.seen_s >= since_s]

    def judge(self, view: LiveView, plane: str, *, is_last: bool) -> News:
        """Give the new objects that have had their looks, and one more if truncated, or that get no more."""
        if not self._recent:
            return []
        card, trajectory = self._card, view.trajectory
        observations = [replace(each, keyframe=each.keyframe - view.first) for each, _ in self._recent]
        projected, times_s = project_on_ground(observations, card, trajectory), [o.time_s or 0 for o in observations]
        seen_m, latest = polygonal(shapely.union_all(projected.windows)), len(observations) - 1
        inner_m, latest_m = (each.buffer(-2 * EDGE_PX * card.train_gsd_m) for each in (seen_m, projected.windows[-1]))
        strangers = self._without_known(find_tracks(projected), times_s, inner_m, trajectory)

        def is_confirmed(track: Track) -> bool:
            if latest in track.seen_by:
                return is_last or len(track.seen_by) >= self._looks_needed + (not inner_m.contains(track.outline))
            # An older detection was weighed before, with the looks that spoke against it and have since been dropped.
            is_recent = times_s[max(track.seen_by)] >= self._judged_s
            return is_recent and (len(track.seen_by) >= self._looks_needed or not latest_m.contains(track.outline))

        confirmed = [is_confirmed(track) for track in strangers]
        self.is_undecided = any(latest in t.seen_by and not yes for t, yes in zip(strangers, confirmed, strict=True))
        news = self._take_in(strangers, confirmed, projected, trajectory, plane, inner_m) if any(confirmed) else []
        for observation, window_m in zip(observations, projected.windows, strict=True):
            if (observation.time_s or 0) > self._judged_s:
                self._context.looked(card.name, observation.tiles, window_m if trajectory.knows_outlines[-1] else None)
        self._judged_s = times_s[-1]
        return news

    def _without_known(
        self, tracks: Sequence[Track], times_s: Sequence[float], inner_m: shapely.Geometry, trajectory: Trajectory
    ) -> list[Track]:
        """Bring the near findings up to date with their tracks, of whatever class, and give the other tracks."""
        slack_m = max(_SLACK_WIDTHS * trajectory.width_m[-1], self._card.train_gsd_m)
        widened_m = shapely.buffer(np.array([track.outline for track in tracks], object), slack_m, quad_segs=2)
        strangers, grown = [], []
        for track, row in zip(tracks, best_matches(widened_m, self._near_outlines_m()), strict=True):
            if row < 0:
                strangers.append(track)
                continue
            near = self.near[row]
            near.announced.seen_s = times_s[max(track.seen_by)]
            near.outline_m = polygonal(track.outline | (near.outline_m - inner_m))
            if not near.is_whole and trajectory.knows_outlines[-1]:
                near.is_whole = self._grow(near.announced, track.outline, inner_m)
                grown.append(near.announced)
        if grown:
            self._context.shared.state.keep(grown)
        return strangers

    def _take_in(
        self,
        tracks: Sequence[Track],
        confirmed: Sequence[bool],
        projected: Projected,
        trajectory: Trajectory,
        plane: str,
        inner_m: shapely.Geometry,
    ) -> News:
        """Give the confirmed tracks that no earlier visit announced.

        Those that are not confirmed yet still claim their partners, which a neighbour could otherwise take.
        """
        findings = [self._finding(track, projected, trajectory) for track in tracks]
        gate_m = _DRIFT_WIDTHS * trajectory.width_m[-1]
        if plane == MAP:
            gate_m = min(float(np.median([finding.position_error_m or gate_m for finding in findings])), _MAX_GATE_M)
        outlines_m = np.array([track.outline for track in tracks], object)
        now = SeenObjects(outlines_m, np.array([finding.class_name for finding in findings]), inner_m)
        earlier = self._from_before(now, plane, gate_m) if inner_m else [None] * len(tracks)
        bgr_of = cache(lambda row: cv2.cvtColor(self._recent[row][1].rgb(), cv2.COLOR_RGB2BGR))
        news, seen_s, log = [], projected.observations[-1].time_s or 0, self._context.log()
        for track, finding, known, is_confirmed in zip(tracks, findings, earlier, confirmed, strict=True):
            if not is_confirmed:
                continue
            if known:
                self.near.append(NearFinding(replace(known, seen_s=seen_s), track.outline))
                continue
            below_m = shapely.Point(trajectory.poses[projected.keyframes[track.best], :2])
            distance_m = track.outline.centroid.distance(below_m)
            announced = AnnouncedFinding(self._with_slack(finding, log, distance_m), plane, track.outline, seen_s)
            is_whole = inner_m.contains(track.outline) and trajectory.knows_outlines[-1]
            self.near.append(NearFinding(announced, track.outline, is_whole))
            in_view = shapely.transform(track.outline, projected.cameras[track.best].points_to_view)
            colour = class_colours(projected.card.reported_classes)[announced.finding.class_name]
            news.append((announced, outlined_view_jpeg(bgr_of(track.best), in_view, colour)))
        return news

    def _from_before(self, now: SeenObjects, plane: str, gate_m: float) -> list[AnnouncedFinding | None]:
        """Find for each object the finding in the state store that it is."""
        context, near_ids = self._context, {each.announced.finding.id for each in self.near}
        stored = context.shared.state.findings_near(plane, now.seen_m.buffer(gate_m), context.remembered_since_s)
        stored = [each for each in stored if each.finding.model == self._card.name and each.finding.id not in near_ids]
        outlines_m = np.array([each.outline_m for each in stored], object)
        kinds = np.array([each.finding.class_name for each in stored])
        partners, _ = pair_up(
            SeenObjects(outlines_m, kinds, shapely.GeometryCollection(list(outlines_m)).convex_hull), now, gate_m
        )
        return [stored[row] if row >= 0 else None for row in partners]

    def _finding(self, track: Track, projected: Projected, trajectory: Trajectory) -> Finding:
        finding = placed_finding(track, projected, trajectory)
        if not isinstance(self._context.position, Location):
            return finding
        reach_m = max(_FIXED_REACH_HEIGHTS * trajectory.poses[-1, HEIGHT], trajectory.width_m[-1])
        return at_camera(finding, self._context.position_at(finding.best_seen_s or 0), reach_m)

    def _with_slack(self, finding: Finding, log: FlightLog, distance_m: float) -> Finding:
        """Widen the error by what an unknown delay allows. Neighbours share that, so it is no part of the gate."""
        if finding.position_error_m is None:
            return finding
        slack_m = self._context.delay.slack_m(log, finding.best_seen_s or 0, distance_m)
        return replace(finding, position_error_m=round(finding.position_error_m + slack_m, 2))

    def _grow(self, announced: AnnouncedFinding, outline_m: shapely.Geometry, inner_m: shapely.Geometry) -> bool:
        """Give the report the outline of all that was seen, and tell whether that is all of it. The event stays."""
        assert self._context.ground
        is_whole, geometry = inner_m.contains(outline_m), announced.finding.geometry
        if geometry and geometry.area and not (is_whole and inner_m.contains(announced.outline_m)):
            outline_m = polygonal(outline_m | (announced.outline_m - inner_m)).simplify(self._card.train_gsd_m / 2)
        announced.finding = with_outline(announced.finding, outline_m, self._context.ground)
        announced.plane, announced.outline_m = MAP, outline_m
        return is_whole

    def _near_outlines_m(self) -> np.ndarray:
        return np.array([each.outline_m for each in self.near], object)
