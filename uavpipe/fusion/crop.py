"""Runs cover, greenness and rows on the ground as the final cameras lay it, and makes tracks of their patches."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from uavpipe.analyses.crop.patches import Patch
from uavpipe.analyses.crop.survey import CropSurvey, survey_crop
from uavpipe.fusion.evidence import Track
from uavpipe.fusion.projection import Projected
from uavpipe.geometry.polygons import polygonal
from uavpipe.localise.trajectory import Trajectory
from uavpipe.models.card import ModelCard
from uavpipe.models.catalogue import ROWS
from uavpipe.store.frames import stored_frame_path
from uavpipe.store.pasting import Piece
from uavpipe.support.stopping import work_until


@dataclass(frozen=True, kw_only=True)
class CropFuser:
    """The crop analyses of one run."""

    cards: Sequence[ModelCard]
    frames_folder: Path
    fields: Sequence[shapely.Geometry]
    """The user's boundaries, in longitude and latitude."""
    stop: threading.Event

    def survey(
        self,
        imagery: Projected,
        trajectory: Trajectory,
        discoloured_m: Sequence[shapely.Geometry],
        shifted_m: Sequence[shapely.Geometry],
    ) -> tuple[CropSurvey | None, list[Projected]]:
        """Analyse the stored frames that are on the map. Also give the ground that each analysis looked at."""
        pieces: dict[int, Piece] = {}
        for row, observation in enumerate(imagery.observations):
            if observation.stored_frame and imagery.windows[row] and trajectory.knows_outlines[observation.keyframe]:
                path = stored_frame_path(self.frames_folder, observation.stored_frame.number)
                pieces[row] = Piece(
                    path, imagery.view_to_plane(row) @ observation.stored_frame.to_view, imagery.windows[row]
                )
        coarsest_m = max((card.gsd_range_m[1] for card in self.cards), default=0)
        pieces = {row: piece for row, piece in pieces.items() if piece.gsd_m <= coarsest_m}
        crop, seen_m = None, shapely.Polygon()
        if pieces and trajectory.ground:
            fields_m = trajectory.ground.near_shapes_m(self.fields)
            crop = survey_crop(
                list(pieces.values()),
                list(fields_m.values()),
                shapely.union_all(discoloured_m),
                shapely.union_all(shifted_m),
                work_until(self.stop),
                is_video=imagery.observations[0].time_s is not None,
            )
            seen_m = crop.seen_m
        windows_m = np.array([polygonal(window_m & seen_m) for window_m in imagery.windows], object)
        nothing = np.full(len(windows_m), shapely.Polygon(), object)
        is_used = [crop and (crop.rows is not None or card.name != ROWS) for card in self.cards]
        return crop, [
            replace(imagery, card=card, windows=windows_m if used else nothing)
            for card, used in zip(self.cards, is_used, strict=True)
        ]


def patch_tracks(patches: Sequence[Patch], projected: Projected) -> list[Track]:
    """Make a track of each patch of an analysis's class, with the stored frames that show it."""
    card, windows, tracks = projected.card, shapely.STRtree(projected.windows), []
    for patch in patches:
        rows = windows.query(patch.outline_m, "intersects")
        if len(rows) and patch.class_name in card.classes and patch.confidence >= card.min_confidence:
            best = rows[shapely.area(shapely.intersection(projected.windows[rows], patch.outline_m)).argmax()]
            class_id = card.classes.index(patch.class_name)
            tracks.append(Track(class_id, patch.confidence, patch.outline_m, int(best), set(rows.tolist())))
    return tracks
