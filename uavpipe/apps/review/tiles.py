"""Cuts a reviewed run's stored frames into training tiles, as its model saw them."""

import heapq
from collections.abc import Hashable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import shapely

from uavpipe.geometry.homography import translation, warp
from uavpipe.geometry.masks import polygon_to_mask
from uavpipe.geometry.polygons import polygonal, polygons_of
from uavpipe.products.fields.noted import drawn_findings, standing_notes, with_drawn
from uavpipe.store.frames import read_bgr
from uavpipe.store.manifest import ModelRecord
from uavpipe.store.run import StoredRun
from uavpipe.store.views import StoredView, read_stored_views
from uavpipe.tiling.resampling import PADDING_RGB, cut_tile
from uavpipe.tiling.tiles import covering_tiles

_SHOWN_SHARE = 0.5
"""Of a finding, or of the tile for a finding that is larger."""
_HIDING_MARGIN_PX, _MIN_AREA_PX = 4, 4
"""An outline can be this far off. A smaller piece teaches nothing."""


@dataclass(frozen=True)
class TrainingTile:
    view: int
    bgr: np.ndarray
    labels: list[tuple[str, list[shapely.Polygon]]]
    """The class and the pieces of each object, in the tile's pixels."""
    shows: set[int]
    """The decided findings that it shows well, rejected ones too."""
    hides: set[int]
    """The undecided findings that were painted out."""


@dataclass(frozen=True)
class _Candidate:
    view: StoredView
    to_tile: np.ndarray
    window_px: shapely.Geometry
    size_px: tuple[int, int]
    outlines_px: dict[int, shapely.Geometry]
    shows: set[int]


def training_tiles(run: StoredRun, model: ModelRecord, labels: Mapping[int, str | None]) -> Iterator[TrainingTile]:
    """Cut few tiles that show all of every decided finding, so that a missed plant seldom has to be drawn in twice.

    `labels` are the classes of the decided and the drawn findings, with None for a rejected one.
    """
    drawn = drawn_findings(run, standing_notes(run))
    drawn_m = {number: outline_m for number, (_, outline_m) in drawn.items() if number in labels}
    views = (with_drawn(view, drawn_m) for view in read_stored_views(run.folder) if view.model == model.name)
    own = (view for view in views if view.outlines_px.keys() & labels.keys() and view.picture(run.folder).exists())
    candidates = [each for view in own for each in _candidates(view, model)]
    chosen = [candidates[row] for row in _fewest([_pieces(each, labels.keys(), model) for each in candidates])]
    for _, group in groupby(chosen, lambda each: each.view.number):
        of_view = list(group)
        if (bgr := read_bgr(of_view[0].view.picture(run.folder))) is not None:
            yield from (_cut(each, bgr, labels) for each in of_view)


def _pieces(each: _Candidate, decided: Set[int], model: ModelRecord) -> set[Hashable]:
    """List the decided findings that a tile shows, and for one that fills much of it, which piece of ground too."""
    pieces: set[Hashable] = set(each.shows & decided)
    if each.view.to_ground is not None and not model.closeup:
        middle_m = warp(each.view.to_ground @ np.linalg.inv(each.to_tile), each.window_px.centroid)
        cell = tuple(shapely.get_coordinates(middle_m)[0] // (model.tile_px * model.train_gsd_m))
        pieces |= {
            (number, cell) for number in each.shows & decided if each.outlines_px[number].area > model.tile_px**2 / 2
        }
    return pieces


def _candidates(view: StoredView, model: ModelRecord) -> Iterator[_Candidate]:
    """Give the tiles that a stored frame offers. A close-up stays whole, since training takes it for one tile."""
    window = polygonal(warp(view.to_model, view.window_px))
    outlines = [polygonal(warp(view.to_model, outline)) for outline in view.outlines_px.values()]
    index, ids = shapely.STRtree(outlines), list(view.outlines_px)
    if model.closeup:
        size_px = np.rint(np.ptp(shapely.get_coordinates(view.window_px), axis=0)).astype(int)
        own_px = {number: polygonal(outline) for number, outline in view.outlines_px.items()}
        yield _Candidate(view, np.eye(3), view.window_px, (size_px[0], size_px[1]), own_px, set(view.best_for))
        return
    inner = window.buffer(-0.5, join_style="mitre")  # rounding must not add a row of tiles
    for tile in [] if inner.is_empty else covering_tiles(inner, model.tile_px):
        shift, shown = translation(-tile.corner_px[0], -tile.corner_px[1]), polygonal(tile.shown)
        rows = index.query(shown, "intersects")
        least = _SHOWN_SHARE * np.minimum(shapely.area(index.geometries[rows]), shown.area / 2)
        shows = {ids[row] for row in rows[shapely.area(shapely.intersection(index.geometries[rows], shown)) >= least]}
        outlines_px = {ids[row]: warp(shift, outlines[row]) for row in rows}
        yield _Candidate(view, shift @ view.to_model, warp(shift, shown), (model.tile_px,) * 2, outlines_px, shows)


def _fewest(sets: Sequence[set[Hashable]]) -> list[int]:
    """Rows whose sets cover all, found by always taking the one that adds most."""
    waiting, covered, taken = sorted((-len(each), row) for row, each in enumerate(sets)), set[Hashable](), []
    while waiting:
        gain, row = heapq.heappop(waiting)
        if (new := len(sets[row] - covered)) == -gain and new:
            covered |= sets[row]
            taken.append(row)
        elif new:
            heapq.heappush(waiting, (-new, row))
    return sorted(taken)


def _cut(each: _Candidate, bgr: np.ndarray, classes: Mapping[int, str | None]) -> TrainingTile:
    """Cut a tile. An undecided finding is neither a label nor background, so it is painted out."""
    width, height = each.size_px
    tile = cut_tile(bgr, each.to_tile, each.window_px, max(width, height))[:height, :width].copy()
    hides = each.outlines_px.keys() - classes.keys()
    hidden_px = shapely.union_all([each.outlines_px[number] for number in hides]) if hides else shapely.Polygon()
    visible_px = polygonal(each.window_px - hidden_px.buffer(_HIDING_MARGIN_PX, 2))
    tile[~polygon_to_mask(visible_px, tile.shape)] = PADDING_RGB
    labels = []
    for number, outline_px in each.outlines_px.items():
        if class_name := classes.get(number):
            pieces_px = [piece for piece in polygons_of(outline_px & visible_px) if piece.area >= _MIN_AREA_PX]
            if pieces_px:
                labels.append((class_name, pieces_px))
    return TrainingTile(each.view.number, tile, labels, each.shows & classes.keys(), hides)
