"""A YOLO model as an analysis: it answers a planner's request with an observation."""

import math
from dataclasses import replace

import numpy as np
import shapely
import supervision as sv

from uavpipe.analyses.yolo.detector import detect_in_tiles, one_each
from uavpipe.analyses.yolo.leaf_photos import examine_leaves, judge_leaves
from uavpipe.analyses.yolo.model import Model
from uavpipe.detections.columns import detections_of, with_outlines
from uavpipe.detections.observation import Observation
from uavpipe.geometry.camera import px_to_view
from uavpipe.geometry.homography import warp
from uavpipe.geometry.polygons import main_parts, polygonal
from uavpipe.models.lesion_maps import MAPS
from uavpipe.quality.balance import WhiteBalance
from uavpipe.quality.colour_map import ColourMap
from uavpipe.quality.light import Light
from uavpipe.quality.preview import Preview
from uavpipe.store.frames import FrameStore
from uavpipe.tiling.request import Request
from uavpipe.tiling.tiles import full_tiles


class YoloAnalysis:
    """One model at work on one source."""

    def __init__(self, model: Model, balance: WhiteBalance, frame_store: FrameStore | None = None) -> None:
        """With a `frame_store`, what the model is shown is kept for the findings' pictures and the mosaic."""
        self.card, self.tiles = model.card, 0
        self._model, self._balance, self._frame_store = model, balance, frame_store

    def observe(self, request: Request) -> Observation:
        """Run the model on the tiles of a request. What can't be read is not part of the observation."""
        card, image, to_view = self.card, request.image, np.linalg.inv(request.to_grid)
        raster, is_recheck = image.raster(request.zoom), request.in_question is not None
        light = self._balance.light_for(image.preview.light) if card.standard_light or card.colour_symptoms else None
        found = detect_in_tiles(
            self._model,
            raster,
            request.tiles,
            request.to_grid @ px_to_view(raster.size_px),
            faint_share=request.faint_share,
            light=light if card.standard_light else None,
        )
        leaf_maps = found.metadata.get(MAPS)
        if is_recheck:
            found = found[shapely.intersects(request.in_question, shapely.centroid(found["outline"]))]
        elif leaf_maps and request.keyframe is None and image.time_s is None:
            found = judge_leaves(examine_leaves(found, image.pixels.rgb(), request.zoom, card), card)
        elif request.keyframe is None:
            found = one_each(found, card)
        shown = warp(to_view, request.in_question or shapely.union_all([t.shown for t in request.tiles]).simplify(0.1))
        window, found = shown, with_outlines(found, warp(to_view, found["outline"]))
        if not card.is_closeup and (illegible := image.preview.illegible):
            window, found = polygonal(polygonal(shown) - illegible), _legible(found, illegible)
        observation = request.observed(
            card, tiles=math.ceil(full_tiles(request.tiles)), window=window, detections=found
        )
        self.tiles += observation.tiles
        if is_recheck:
            return observation
        if leaf_maps and request.keyframe is None:
            observation = replace(observation, leaf_maps=leaf_maps)
        if card.standard_light:
            self._balance.add(image.preview.light)
        if light and card.colour_symptoms:
            observation = replace(observation, colours=_colour_map(image.preview, light, shown, request.to_grid))
        if self._frame_store and (request.keyframe is not None or len(observation.sure)):
            observation = replace(observation, stored_frame=self._frame_store.keep(raster, shown, request.to_grid))
        return observation

    def release(self) -> None:
        """Free the model's memory, since the looking is over."""
        self._model.release()


def _legible(detections: sv.Detections, illegible: shapely.Geometry) -> sv.Detections:
    """Cut the outlines down to what can be read, and drop those that lose most of their area."""
    outlines = detections["outline"]
    parts = np.array([main_parts(polygonal(outline) - illegible) for outline in outlines], object)
    truncated = detections["truncated"] | shapely.intersects(illegible, outlines)
    is_kept = shapely.area(parts) > shapely.area(outlines) / 2
    return detections_of(parts[is_kept], detections["scores"][is_kept], truncated[is_kept])


def _colour_map(preview: Preview, light: Light, window: shapely.Geometry, view_to_grid: np.ndarray) -> ColourMap:
    from_view = np.linalg.inv(preview.to_view)
    colours = ColourMap.of(preview.rgb, light, view_to_grid @ preview.to_view, warp(from_view, window))
    return colours.seen_from(from_view)
