"""The planners that cover all of an image: for photos, live feeds, and video with no ground plane."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import shapely

from uavpipe.detections.observation import Observation
from uavpipe.geometry.camera import YAW, px_to_view, whole_picture
from uavpipe.geometry.homography import resizing
from uavpipe.localise.views import GroundView, PictureView
from uavpipe.models.card import ModelCard
from uavpipe.quality.close_up import close_up_hindrance
from uavpipe.quality.hindrances import Hindrance, Hindrances
from uavpipe.settings import LookSettings
from uavpipe.tiling.candidates import CandidateFrame, grid_along
from uavpipe.tiling.photo_shares import Shares, shared_part
from uavpipe.tiling.request import MIN_SCORE_SHARE, Request
from uavpipe.tiling.tiles import staggered_tiles
from uavpipe.tiling.usable import is_hopeless, out_of_scale, picture_hindrances

_LOOK_AFTER_SHIFT, _LOOK_AFTER_S = 0.1, 0.3
"""In short sides of the frame, or in seconds, whichever comes first. A leaf that crosses then gets many looks."""
_TILES_PER_S, _MAX_SHIFT = 20, 0.4
"""Two cores keep up with this many of a close-up model's tiles. Looks are spaced to suit, but by no more than this
shift, beyond which a leaf could pass without the looks that it needs."""
_FAINT_SHARE = 2 / 3
"""Of the confidence that a finding needs. Among many leaves, a weaker box mostly spans two of them."""


class WholeViewPlanner:
    """Covers the ground that each image shows, on a grid that is lined up with that image."""

    def __init__(self, card: ModelCard, settings: LookSettings, grids: int, shares: Shares = ()) -> None:
        """Each image is tiled `grids` times, with the seams in other places. Drone photos have `shares`."""
        self._shares = shares
        self._card, self._overlap_px, self._grids = card, settings.overlap_px, grids
        self.hindrances: Hindrances = {}
        """Of the latest image."""

    def plan(self, view: GroundView) -> Iterator[Request]:
        """Ask for all of the view, or of its share, that the model can use."""
        card, share_m = self._card, self._shares[view.keyframe.index] if self._shares else None
        if share_m is not None and share_m.is_empty:
            self.hindrances = {}
            return
        candidate = CandidateFrame.of(view, card, grid_along(view.pose[YAW], card.train_gsd_m))
        self.hindrances = candidate.hindrances
        wanted = shared_part(candidate, share_m)
        for grid in range(self._grids) if wanted else ():
            yield candidate.request(staggered_tiles(wanted, card.tile_px, self._overlap_px, grid / self._grids))

    def note(self, observation: Observation) -> None:
        """Do nothing, since the plan doesn't depend on what was seen."""


class PicturePlanner:
    """Covers each picture as it is, at one zoom."""

    def __init__(
        self, card: ModelCard, settings: LookSettings, grids: int, zoom_for: Callable[[PictureView], float]
    ) -> None:
        """`zoom_for` gives what brings a picture to the model's scale."""
        self._card, self._overlap_px, self._grids, self._zoom_for = card, settings.overlap_px, grids, zoom_for
        self.hindrances: Hindrances = {}
        """Of the latest image."""

    def plan(self, view: PictureView) -> Iterator[Request]:
        """Ask for the whole picture, unless the model can't judge it."""
        card, image, zoom = self._card, view.image, self._zoom_for(view)
        if card.is_closeup:
            hindrance = None if view.flow or not card.counts_leaves else close_up_hindrance(image.preview.rgb)
            self.hindrances = {hindrance: 1} if hindrance else {}
        elif out_of_scale(card, zoom * card.train_gsd_m) == Hindrance.TOO_COARSE:
            self.hindrances = {Hindrance.TOO_COARSE: 1}
        else:
            self.hindrances = picture_hindrances(card, image.preview, view.reading)
        px_to_grid, region = picture_grid(image.size_px, zoom)
        for grid in () if is_hopeless(self.hindrances) else range(self._grids):
            yield Request(
                image=image,
                tiles=staggered_tiles(region, card.tile_px, self._overlap_px, grid / self._grids),
                to_grid=px_to_grid @ np.linalg.inv(px_to_view(image.size_px)),
                zoom=zoom,
                faint_share=_FAINT_SHARE if view.flow else MIN_SCORE_SHARE,
            )

    def note(self, observation: Observation) -> None:
        """Do nothing, since the plan doesn't depend on what was seen."""


class FlowSchedule:
    """Picks the frames to look at in video with no ground plane."""

    def __init__(self, settings: LookSettings, close_up_tiles: int = 0) -> None:
        """`close_up_tiles` are those of one look."""
        self._count, self._min_gap_s = settings.count, close_up_tiles / _TILES_PER_S / settings.count
        self.shift, self.looked_s = 0.0, -math.inf
        """How far the picture has moved since the last look, in its short sides; and when that look was."""

    def is_due(self, view: PictureView, *, may_look: bool = True, is_following: bool = True) -> bool:
        """Tell whether the picture has changed enough for a look. Call it for every frame.

        While no object is being followed, neither speed nor a cut brings a look before there is time for it.
        """
        assert view.flow
        time_s, self.shift = view.reading.time_s, self.shift + view.flow.step
        has_moved = self.shift >= _LOOK_AFTER_SHIFT / self._count
        has_waited = time_s - self.looked_s >= _LOOK_AFTER_S / self._count
        is_urgent = is_following and (view.flow.is_cut or self.shift >= _MAX_SHIFT / self._count)
        has_time = time_s - self.looked_s >= self._min_gap_s or is_urgent
        if is_due := may_look and has_time and (has_moved or has_waited or view.flow.is_cut):
            self.shift, self.looked_s = 0.0, time_s
        return is_due


def picture_grid(size_px: Sequence[int], zoom: float) -> tuple[np.ndarray, shapely.Polygon]:
    """Give the matrix from a picture's pixels to those of a copy zoomed to whole pixels, and that copy's outline."""
    grid_px = np.maximum(np.rint(np.multiply(size_px, zoom)), 1)
    return resizing(*grid_px / size_px), whole_picture(grid_px.tolist())


def tiles_of_a_look(card: ModelCard, settings: LookSettings, size_px: Sequence[int], zoom: float) -> int:
    """Count the tiles that cover a picture at a zoom."""
    return len(staggered_tiles(picture_grid(size_px, zoom)[1], card.tile_px, settings.overlap_px, 0))


def closeup_zoom(card: ModelCard, size_px: Sequence[int]) -> float:
    """Give the zoom for a close-up, which has no scale: its short side becomes one tile."""
    return card.tile_px / min(size_px)
