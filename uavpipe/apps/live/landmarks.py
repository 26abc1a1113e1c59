"""Knows a view again by its picture, so that a break or a restart doesn't announce all that is in it a second time."""

import json
import secrets

import cv2
import numpy as np
import shapely

from uavpipe.apps.live.context import FeedContext
from uavpipe.apps.live.state_store import AnnouncedFinding
from uavpipe.geometry.homography import warp
from uavpipe.geometry.polygons import polygonal
from uavpipe.localise.klt import KltTracker
from uavpipe.localise.thumbnails import Thumbnail

_KEPT_VIEWS, _TRIES = 6, 3
"""A camera comes back to one of its last few views, and does so at once. Each try costs a feature matching."""
_SAVE_EVERY_S = 30
"""Light changes a view, so its landmark is renewed."""
InView = list[tuple[AnnouncedFinding, shapely.Geometry]]
"""Announced findings, each with its outline in a view."""


class Landmark:
    """The latest view of one tracking segment of a feed."""

    def __init__(self, context: FeedContext) -> None:
        self.name, self._context = secrets.token_hex(8), context
        self._tries, self._saved_s = 0, float("-inf")

    def recall(self, thumbnail: Thumbnail) -> InView:
        """Find what an earlier segment announced in this view. Only the first few calls try, and only one succeeds."""
        self._tries += 1
        if self._tries > _TRIES:
            return []
        state = self._context.shared.state
        query = (
            "SELECT thumb, aspect, things FROM landmarks WHERE feed = ? AND name != ? AND at_s >= ? ORDER BY at_s DESC"
        )
        for png, aspect, text in state.rows(query, self._context.feed, self.name, self._context.remembered_since_s):
            pixels = np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE))
            if motion := KltTracker(Thumbnail(pixels, aspect)).follow(thumbnail, np.eye(3)):
                self._tries, to_view = _TRIES, np.linalg.inv(motion.to_reference)
                outlines = {number: polygonal(warp(to_view, shapely.from_wkt(wkt))) for number, wkt in json.loads(text)}
                return [
                    (announced, outlines[announced.finding.id]) for announced in state.findings_numbered(list(outlines))
                ]
        return []

    def is_due(self) -> bool:
        """Tell whether it is time to save the view again."""
        return self._context.shared.clock() - self._saved_s > _SAVE_EVERY_S

    def save(self, thumbnail: Thumbnail, in_view: InView) -> None:
        """Store a view with its findings, and when they were last seen."""
        if not in_view:
            return
        state, feed, self._saved_s = self._context.shared.state, self._context.feed, self._context.shared.clock()
        findings = json.dumps([(announced.finding.id, shapely.to_wkt(outline, 4)) for announced, outline in in_view])
        row = (
            self.name,
            feed,
            self._saved_s,
            cv2.imencode(".png", thumbnail.pixels)[1].tobytes(),
            thumbnail.aspect,
            findings,
        )
        old = "SELECT name FROM landmarks WHERE feed = ? ORDER BY at_s DESC LIMIT -1 OFFSET ?"
        with state.writing() as database:
            database.execute("REPLACE INTO landmarks VALUES (?, ?, ?, ?, ?, ?)", row)
            database.execute(f"DELETE FROM landmarks WHERE name IN ({old})", (feed, _KEPT_VIEWS))
            state.keep([announced for announced, _ in in_view])
