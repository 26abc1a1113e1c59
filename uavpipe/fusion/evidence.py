"""Weighs all the observations of each object in a plane. This alone decides what is reported there."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import shapely

from uavpipe.detections.association import nested_pairs
from uavpipe.detections.columns import EDGE_PX
from uavpipe.fusion.colour_symptoms import mended, reach_of, stands_out
from uavpipe.fusion.identity import group_detections
from uavpipe.fusion.living_leaves import has_living_leaves
from uavpipe.fusion.outline import vote_outline
from uavpipe.fusion.projection import Projected
from uavpipe.fusion.scores import is_reported, mean_confidence
from uavpipe.quality.colour_map import ColourMap
from uavpipe.support.progress import heartbeat

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Track:
    """An object that the evidence supports."""

    class_id: int
    confidence: float
    outline: shapely.Geometry
    """In the plane."""
    best: int
    seen_by: set[int]
    """Rows of observations."""
    other_passes: list["Track"] = field(default_factory=list)
    """The same object as passes saw it that could not be registered with this one."""


@dataclass(frozen=True)
class Evidence:
    """What one model's detections support."""

    tracks: list[Track]
    uncontrasted: list[Track]
    """Colour symptoms with no greener crop around them. They are neither findings nor healthy ground."""


def find_tracks(projected: Projected) -> list[Track]:
    """Group the detections by object, and keep the objects that the evidence supports."""
    return weigh_evidence(projected).tracks


def weigh_evidence(projected: Projected) -> Evidence:
    """Return the tracks of `find_tracks`, and the colour symptoms that could not be judged."""
    windows = shapely.STRtree(projected.windows)
    shapely.prepare(projected.windows)
    groups, colours = group_detections(projected), cache(projected.colours)
    supported = [track for rows in groups if (track := _weigh(rows, projected, windows))]
    confirmed, uncontrasted = list[Track](), list[Track]()
    for track in supported:
        if projected.card.classes[track.class_id] not in projected.card.colour_symptoms:
            confirmed.append(track)
            continue
        outline, maps = _refine_colour_outline(track, projected, windows, colours)
        if has_living_leaves(outline, maps, projected.model_px):
            is_contrasted = stands_out(outline, maps, projected.model_px)
            (confirmed if is_contrasted else uncontrasted).append(replace(track, outline=outline))
    tracks = _without_parts(confirmed, projected)
    logger.debug(
        "%s: %d detections are %d objects; %d have the evidence, and %d of those stand out and stand alone",
        *(projected.card.name, len(projected.detections), len(groups), len(supported), len(tracks)),
    )
    return Evidence(tracks, uncontrasted)


def _weigh(rows: np.ndarray, projected: Projected, windows: shapely.STRtree) -> Track | None:
    heartbeat.set()
    detections, card, model_px = projected.detections, projected.card, projected.model_px
    outlines, truncated, seen_by = (detections[column][rows] for column in ("outline", "truncated", "window"))
    confidences, is_recheck = detections.confidence[rows], projected.is_recheck[seen_by]
    if confidences.max() < card.min_confidence or is_recheck.all():
        return None
    if truncated.all() and shapely.is_empty(shapely.buffer(outlines, -EDGE_PX * model_px)).all():
        return None  # slivers at the edge of the view say too little about what or where the object is
    areas, centres = shapely.area(outlines), shapely.get_coordinates(shapely.centroid(outlines))
    weights = np.array([projected.weight(row, centre) for row, centre in zip(seen_by, centres, strict=True)])
    weights *= np.where(truncated, areas / areas.max(), 1)
    best = np.where(is_recheck, -1, weights * confidences).argmax()  # a recheck stores no frame
    near = windows.query(outlines[best])
    covering = near[shapely.contains(projected.windows[near], outlines[best])]
    missed_by = [row for row in covering if row not in seen_by and projected.registered(row, seen_by[best])]
    confidence = mean_confidence(confidences, weights, sum(projected.weight(row, centres[best]) for row in missed_by))
    class_id = int((weights @ detections["scores"][rows]).argmax())
    if not is_reported(card, class_id, confidence):
        return None
    outline = vote_outline(outlines, ~truncated, projected.windows[seen_by], weights * confidences, model_px)
    return Track(class_id, confidence, outline, int(seen_by[best]), set(seen_by.tolist()))


def _refine_colour_outline(
    track: Track, projected: Projected, windows: shapely.STRtree, colours: Callable[[int], ColourMap | None]
) -> tuple[shapely.Geometry, list[ColourMap]]:
    """Return the outline of `track`, moved to where greener crop begins, and the colour maps that show it."""
    card, model_px = projected.card, projected.model_px
    reach = reach_of(track.outline, card, model_px)
    own = [
        row
        for row in windows.query(reach or track.outline, "intersects")
        if not projected.is_recheck[row] and any(projected.registered(row, other) for other in track.seen_by)
    ]
    maps = list(filter(None, map(colours, own)))
    outline = mended(track.outline, reach and reach & shapely.union_all(projected.windows[own]), maps, model_px)
    return outline, maps


def _without_parts(tracks: list[Track], projected: Projected) -> list[Track]:
    """Drop the parts where one observation saw two objects and another saw them as one."""
    outlines, class_ids = np.array([track.outline for track in tracks], object), np.array([t.class_id for t in tracks])
    parts = {a for a, b in nested_pairs(outlines, class_ids) if projected.registered(tracks[a].best, tracks[b].best)}
    return [track for row, track in enumerate(tracks) if row not in parts]
