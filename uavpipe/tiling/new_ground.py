"""The planner that takes each piece of ground once, in pieces as large as a frame."""

from collections.abc import Callable, Iterator

import numpy as np
import shapely

from uavpipe.detections.observation import Observation
from uavpipe.geometry.polygons import polygonal
from uavpipe.localise.views import GroundView
from uavpipe.models.card import ModelCard
from uavpipe.quality.hindrances import Hindrances
from uavpipe.tiling.candidates import CandidateFrame, grid_along
from uavpipe.tiling.photo_shares import Shares, shared_part
from uavpipe.tiling.request import Request
from uavpipe.tiling.tiles import Tile

_MAX_NEW_SHARE, _MAX_LOST_SHARE, _MIN_NEW_SHARE = 0.6, 0.04, 0.02
"""Of the view. A frame is taken when much of it is new, or the next would lose ground. Less is a hover's sway."""
_OVERLAP_SHARE = 0.04
"""Of the view's side. The final cameras differ a little from the ones that are planned with."""
_REMEMBERED = 4
"""Of the frames taken. Ground that comes back after more is a new pass, which may have drifted."""


class NewGroundPlanner:
    """Asks for the part of a view that the last few have not shown."""

    def __init__(self, card: ModelCard, is_wanted: Callable[[GroundView], bool], shares: Shares = ()) -> None:
        """Drone photos have `shares`."""
        self._shares = shares
        self._card, self._is_wanted, self._to_grid = card, is_wanted, grid_along(0, card.train_gsd_m)
        self._taken: list[shapely.Geometry] = []
        self.hindrances: Hindrances = {}
        """Of the latest image."""

    def plan(self, view: GroundView) -> Iterator[Request]:
        """Ask for the view's new ground, unless the next view will do as well."""
        if view.starts_anew or view.reading.is_photo:
            self._taken = []
        share_m = self._shares[view.keyframe.index] if self._shares else None
        if not self._is_wanted(view) or (share_m is not None and share_m.is_empty):
            self.hindrances = {}
            return
        now = CandidateFrame.of(view, self._card, self._to_grid)
        self.hindrances, area = now.hindrances, now.region.area
        if share_m is not None:
            if part := shared_part(now, share_m):
                yield now.request([Tile((0, 0), part)])
            return
        new = polygonal(now.region - shapely.union_all(self._taken))
        if new.area <= _MIN_NEW_SHARE * area:
            return
        if view.ahead and new.area < _MAX_NEW_SHARE * area:
            lost = new - CandidateFrame.of(view.ahead[0], self._card, self._to_grid).region
            if lost.area < _MAX_LOST_SHARE * area:
                return
        self._taken = [*self._taken[1 - _REMEMBERED :], now.region]
        wanted = polygonal(new.buffer(_OVERLAP_SHARE * np.sqrt(area), join_style="mitre") & now.region)
        yield now.request([Tile((0, 0), wanted)])

    def note(self, observation: Observation) -> None:
        """Do nothing, since the plan doesn't depend on what was seen."""
