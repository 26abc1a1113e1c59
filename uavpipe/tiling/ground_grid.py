"""The planner for a recorded flight: which tiles of ground to look at, and on which frame.

Each of the `looks.count` looks has its own grid of tiles, fixed to the ground at the model's scale, and the grids
take turns at the frames. A tile waits for the frame that shows it best, so the work grows with the ground and not
with time. Grid coordinates are pixels at the model's scale.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from uavpipe.detections.observation import Observation
from uavpipe.geometry.camera import YAW
from uavpipe.geometry.homography import project, warp
from uavpipe.geometry.polygons import polygonal, polygons_of
from uavpipe.localise.keyframes import PoseEdge
from uavpipe.localise.views import GroundView
from uavpipe.models.card import ModelCard
from uavpipe.quality.hindrances import Hindrances
from uavpipe.settings import LookSettings
from uavpipe.tiling.candidates import CandidateFrame, grid_along
from uavpipe.tiling.recheck import RecheckQueue
from uavpipe.tiling.request import Request
from uavpipe.tiling.tiles import Tile, covering_tiles, full_tiles, max_halvings, square_tile

_TURNS_AHEAD = 2
"""How many of its own coming frames a grid compares the present one with."""
_MIN_KEYFRAMES_AHEAD = 4
"""Half a view of travel or more: enough to learn the scale and the tilt before the first look."""
_MIN_NEW_SHARE = 0.04
"""Of a tile. A thinner strip at the edge of the view isn't worth running a model for, and may be a hover's sway."""
_WORTH_A_CUT = 1.4
"""Part of a tile is taken from a frame this many times better than one that shows it whole."""
_WHOLE = 0.999
"""Of a tile's ground. The rest is rounding."""
_MEMORY_TILES = 2
"""Ground that comes back from further away is a new pass."""
_STRIP_CONTEXT_PX = 32
"""Around a strip, so that the model sees whole plants."""
_COST_OF_A_SEAM = 0.08
"""In full tiles: what a tile more must save, since it cuts more objects."""
_WORTH_REPEATING = 2.0
"""A tile is looked at again when a frame shows it this many times better."""
_STAGGER_STEPS = 0.5
"""The grids' seams are spread over half a tile, so that an object is cut in one of them at most."""
_GAP_SLACK_PX, _MIN_GAP_AREA_PX = 8, 100
"""Less, at the outer edge of what was seen or anywhere, holds no object."""


def lookahead_for(settings: LookSettings) -> int:
    """Give the number of coming keyframes that the planner needs to know."""
    return max(_TURNS_AHEAD * settings.count, _MIN_KEYFRAMES_AHEAD)


@dataclass(frozen=True)
class _Seen:
    part: shapely.Geometry
    quality: float


class ShownGround:
    """What the tiles really showed, in grid pixels, carried along by the picture's own motion.

    The planning ground shifts a little whenever the scale or the tilt is learnt better. Neighbouring tiles from
    different frames can then miss each other by more than their overlap.
    """

    def __init__(self) -> None:
        self._shown: shapely.Geometry = shapely.Polygon()
        self._key_to_grid: np.ndarray | None = None

    def advance(self, edge: PoseEdge | None, key_to_grid: np.ndarray) -> None:
        """Carry it to the next keyframe."""
        if edge and self._key_to_grid is not None:
            before_px, now_px = project(self._key_to_grid, edge.view_a), project(key_to_grid, edge.view_b)
            affine = np.linalg.lstsq(np.column_stack([before_px, np.ones(len(before_px))]), now_px)[0].T
            self._shown = polygonal(warp(np.vstack([affine, (0, 0, 1)]), self._shown))
        self._key_to_grid = key_to_grid

    def add(self, shown: Iterable[shapely.Polygon], near: shapely.Polygon) -> None:
        """Add what tiles show, and forget what is no longer `near`."""
        self._shown = polygonal(shapely.union_all([self._shown & near, *shown]).simplify(0.5))

    def gaps(self, taken_for_seen: Sequence[shapely.Geometry], region: shapely.Polygon) -> np.ndarray:
        """Find the ground in a region that the plan takes for seen, and that no tile showed."""
        claimed = shapely.union_all(taken_for_seen).buffer(-_GAP_SLACK_PX, join_style="mitre")
        parts = polygons_of(polygonal(claimed & region) - self._shown)
        return parts[shapely.area(parts) >= _MIN_GAP_AREA_PX]


class GroundGridPlanner:
    """Plans one model's looks, and its rechecks."""

    def __init__(self, card: ModelCard, settings: LookSettings) -> None:
        self._card, self._settings = card, settings
        self._step_px = card.tile_px - min(settings.overlap_px, card.tile_px // 2)
        self._to_grid: np.ndarray | None = None
        self._seen: list[dict[tuple[int, int], _Seen]] = []
        self._turn, self._shown, self._rechecks = 0, ShownGround(), RecheckQueue(card)
        self._latest: CandidateFrame | None = None
        self.hindrances: Hindrances = {}
        """Of the latest image."""

    def plan(self, view: GroundView) -> Iterator[Request]:
        """Ask for the tiles that this view shows best, then for the rechecks that the view before can settle."""
        behind = self._latest
        if view.starts_anew:
            yield from self._rechecks.requests(behind)
            self._to_grid, self._rechecks, behind = None, RecheckQueue(self._card), None
        now = self._latest = self._candidate(view)
        self.hindrances = now.hindrances
        if tiles := self._tiles(now):
            yield now.request(tiles)
        yield from self._rechecks.requests(behind)
        if not view.ahead:
            self._latest = None
            yield from self._rechecks.requests(now)

    def note(self, observation: Observation) -> None:
        """Queue what an observation leaves undecided."""
        if self._settings.recheck and self._latest and not observation.is_recheck:
            self._rechecks.add(observation, self._latest)

    def _candidate(self, view: GroundView) -> CandidateFrame:
        """Find what a view offers. The first that offers anything lays the grids, so that the fewest tiles cover it."""
        if self._to_grid is None:
            to_grid = grid_along(view.pose[YAW], self._card.train_gsd_m)
            first = CandidateFrame.of(view, self._card, to_grid)
            if first.region.is_empty:
                return first
            low_px, high_px = np.reshape(first.region.bounds, (2, 2))
            to_grid[:2, 2] = (np.ceil((high_px - low_px) / self._step_px) * self._step_px - low_px - high_px) / 2
            self._to_grid, self._seen, self._shown = to_grid, [{} for _ in range(self._settings.count)], ShownGround()
        return CandidateFrame.of(view, self._card, self._to_grid)

    def _tiles(self, now: CandidateFrame) -> list[Tile]:
        if self._to_grid is None:
            return []
        count, view = self._settings.count, now.view
        grid, self._turn = self._turn % count, self._turn + 1
        self._shown.advance(view.keyframe.edge, now.to_grid @ np.linalg.inv(view.to_key))
        if now.region.is_empty:
            return []
        tiles = self._tiles_of_grid(grid, now, [self._candidate(later) for later in view.ahead[count - 1 :: count]])
        near = now.region.envelope.buffer((_MEMORY_TILES + 2) * self._step_px, join_style="mitre")
        self._shown.add((tile.shown for tile in tiles), near)
        for gap in self._shown.gaps([each.part for each in self._seen[grid].values()], now.region):
            filling = self._cheapest_cover(gap, now, [])
            self._shown.add((tile.shown for tile in filling), near)
            tiles += filling
        return tiles

    def _tiles_of_grid(self, grid: int, now: CandidateFrame, later: Sequence[CandidateFrame]) -> list[Tile]:
        shift_px = self._step_px * _STAGGER_STEPS * ((grid + 0.5) / self._settings.count - 0.5)
        seen = self._seen[grid]
        left, top, right, bottom = (np.array(now.region.bounds) - shift_px) // self._step_px
        low, high = np.array([left, top]) - _MEMORY_TILES, np.array([right, bottom]) + _MEMORY_TILES
        for key in [key for key in seen if (key < low).any() or (key > high).any()]:
            del seen[key]
        tiles = []
        for row in range(int(top), int(bottom) + 1):
            for column in range(int(left), int(right) + 1):
                x, y = column * self._step_px + shift_px, row * self._step_px + shift_px
                core = shapely.box(x, y, x + self._step_px, y + self._step_px)
                if taken := self._take(core, seen.get((column, row)), now, later):
                    seen[column, row], new = taken
                    tiles += self._cheapest_cover(new, now, [self._whole_tile(core, now)])
        return tiles

    def _take(
        self, core: shapely.Polygon, seen: _Seen | None, now: CandidateFrame, later: Sequence[CandidateFrame]
    ) -> tuple[_Seen, shapely.Geometry] | None:
        """Give what will have been seen of a tile's ground after a look now, and the new part. None is not now."""
        shown = core & now.region
        if not shown.area:
            return None
        centre_px = shapely.get_coordinates(shown.centroid)
        quality = float(now.quality(centre_px)[0])
        if seen and quality > _WORTH_REPEATING * seen.quality:
            seen = None
        unseen = core - seen.part if seen else core
        wanted = unseen & shown
        completes = wanted.area > _WHOLE * unseen.area > 1  # however thin, or a gap would stay between two looks
        if not completes and wanted.buffer(-_MIN_NEW_SHARE * self._step_px / 2).is_empty:
            return None
        for frame in later:
            offered = unseen & frame.region
            gain = offered.area * frame.quality(centre_px)[0] / (wanted.area * quality)
            gain *= _WORTH_A_CUT ** (int(offered.area > _WHOLE * unseen.area) - completes)
            if gain > 1 and (wanted - offered).area < _MIN_NEW_SHARE * wanted.area:
                return None
        return _Seen(seen.part | shown, min(seen.quality, quality)) if seen else _Seen(shown, quality), wanted

    def _whole_tile(self, core: shapely.Polygon, now: CandidateFrame) -> Tile:
        x, y = np.array(core.bounds[:2]) - (self._card.tile_px - self._step_px) / 2
        return square_tile(x, y, self._card.tile_px, now.region)

    def _cheapest_cover(self, new: shapely.Geometry, now: CandidateFrame, usual: list[Tile]) -> list[Tile]:
        """Choose the tiles that cover new ground at the least cost. Small ones do for a strip or a corner."""
        around, tile_px = new.buffer(_STRIP_CONTEXT_PX, 2).convex_hull & now.region, self._card.tile_px
        choices = [usual, *(covering_tiles(around, tile_px, each) for each in range(max_halvings(tile_px) + 1))]
        return min(filter(None, choices), key=lambda tiles: full_tiles(tiles) + _COST_OF_A_SEAM * len(tiles))
