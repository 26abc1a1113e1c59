"""Settles whether footage is aerial or close up, which models suit it, and at what scale."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import shapely

from uavpipe.analyses.yolo.detector import detect_in_picture
from uavpipe.analyses.yolo.model import Model
from uavpipe.localise.views import PictureView
from uavpipe.models.card import ModelCard
from uavpipe.settings import CameraSettings
from uavpipe.sources.telemetry.record import LogFile, Record
from uavpipe.surveys.samples import Pictures
from uavpipe.tiling.usable import MAX_CLOSEUP_HEIGHT_M
from uavpipe.tiling.whole_image import closeup_zoom

logger = logging.getLogger(__name__)

USUAL_HEIGHT_M = 20
"""Of a scouting flight, where nothing tells better."""
_MAX_ROBOT_CLIMB_M = 10
"""A robot's logged height follows the slope of its field."""
_MIN_LEAF_SHARE = 1 / 3
"""Of the samples. A robot's way has gaps and turns, while aerial footage shows no leaf at all."""
_CLOSEUP_FACTORS = (1, 1.5)
"""Tiles to a picture's short side: for one leaf that fills it, and for several."""
_VIDEO_FACTORS = np.array([1, 1.5, 1.87, 2.75])
"""Those at which whole tiles, with their overlap, just cover a wide frame."""
_LEAF_TILES = 0.55
"""The side of a square as large as a leaf's box, in the wider views that close-up models are trained on."""
_TRIAL_ZOOMS = (1, 0.7, 1.4, 0.5, 2, 0.35)
"""Times the model's own scale, the likeliest first."""
_CLEARLY_BETTER = 1.2
"""A less likely zoom must beat a likelier one by more than the samples' noise."""
_TRIAL_SAMPLES = 3
"""Each costs a few tiles for each zoom."""


@dataclass(frozen=True)
class Viewpoint:
    """Whether footage shows leaves from near by, or the crop from above."""

    is_closeup: bool
    by_pictures: bool = False
    """No setting, log or choice of models told it."""
    by_side_view: bool = False
    """They show plants from the side, or so near that no one plane fits their motion."""

    def suits(self, card: ModelCard) -> bool:
        """Tell whether a model may be for this view: one for close-ups is not for aerial footage."""
        return self.is_closeup or not card.is_closeup

    @property
    def notes(self) -> list[str]:
        """Say what the pictures were taken for, if they had to decide."""
        if self.by_side_view:
            return [
                "The pictures show plants from the side or from near by, so they were taken as from the ground. "
                "--view overrides."
            ]
        shown, taken = ("leaves", "close-ups") if self.is_closeup else ("no leaf", "aerial")
        note = f"The pictures show {shown} from near by, so they were taken as {taken}. --view overrides."
        return [note] if self.by_pictures else []


def is_airborne(log: LogFile | None) -> bool:
    """Tell whether a log shows flight. One that is not the camera's own may be a robot's on a slope."""
    return has_climbed(log.records, log.in_video_time) if log else False


def has_climbed(records: Iterable[Record], is_cameras_own: bool) -> bool:
    """Tell whether records reach a height that no camera on the ground does."""
    limit_m = MAX_CLOSEUP_HEIGHT_M if is_cameras_own else _MAX_ROBOT_CLIMB_M
    return any((record.rel_alt_m or 0) > limit_m for record in records)


def known_closeup(camera: CameraSettings, airborne: bool) -> bool | None:
    """Tell whether footage is close up, or None where the pictures must.

    A low logged height proves nothing: the field may lie below the take-off.
    """
    if camera.view != "auto":
        return camera.view == "closeup"
    if camera.height_m:
        return camera.height_m <= MAX_CLOSEUP_HEIGHT_M
    return False if airborne else None


def stated_viewpoint(
    models: Sequence[Model], camera: CameraSettings, airborne: bool, has_crop_analyses: bool
) -> Viewpoint | None:
    """Go by the settings or the log, else by the models if they are of one kind. None where the pictures must tell."""
    near = [model for model in models if model.card.is_closeup]
    if (is_closeup := known_closeup(camera, airborne)) is not None:
        return _logged(Viewpoint(is_closeup), "--view, --height or the logged height says so")
    if not near or (len(near) == len(models) and not has_crop_analyses):
        return _logged(Viewpoint(bool(near)), "all the models are for that view")
    return None


def viewpoint_by_leaves(models: Sequence[Model], pictures: Sequence[np.ndarray]) -> Viewpoint:
    """Take pictures for close-ups if the first model for those finds leaves in them."""
    model = next(model for model in models if model.card.is_closeup)
    is_closeup = shows_leaves(model, pictures)
    reason = f"{model.card.name} finds leaves in {'a third' if is_closeup else 'few'} of the samples"
    return _logged(Viewpoint(is_closeup, by_pictures=True), reason)


def _logged(viewpoint: Viewpoint, reason: str) -> Viewpoint:
    logger.debug("The view is %s: %s", "close up" if viewpoint.is_closeup else "aerial", reason)
    return viewpoint


def shows_leaves(model: Model, pictures: Sequence[np.ndarray]) -> bool:
    """Tell whether a close-up model finds a leaf in a third of the pictures."""
    return any(_share_with_leaves(model, pictures, factor) >= _MIN_LEAF_SHARE for factor in _CLOSEUP_FACTORS)


def takes_any_side(card: ModelCard) -> bool:
    """Tell whether a model is for whole plants, and its card doesn't tie it to a view from above."""
    return not (card.is_closeup or card.max_tilt_deg or card.colour_symptoms)


def models_from_any_side(models: Sequence[Model]) -> list[Model]:
    """Pick the models for footage of whole plants that fits no ground plane."""
    return [model for model in models if takes_any_side(model.card)]


def suits_near_view(card: ModelCard, all_cards: Sequence[ModelCard]) -> bool:
    """Tell whether a model runs on footage from near by: one for close-ups or, if there is none, any that can."""
    return card.is_closeup or (takes_any_side(card) and not any(other.is_closeup for other in all_cards))


def models_from_near(models: Sequence[Model]) -> list[Model]:
    """Pick the models for footage from near by."""
    return [model for model in models if suits_near_view(model.card, [each.card for each in models])]


def models_for_photos(models: Sequence[Model], viewpoint: Viewpoint) -> list[Model]:
    """Pick the models for lone photos. Where only a few samples made them aerial, others may still show leaves."""
    if viewpoint.is_closeup:
        return models_from_near(models)
    return [
        each for each in models if viewpoint.suits(each.card) or (viewpoint.by_pictures and each.card.counts_leaves)
    ]


def video_zoom(
    model: Model, camera: CameraSettings, focal_px: float, size_px: Sequence[int], pictures: Pictures
) -> float:
    """Find what brings video with no ground plane to a model's scale."""
    card = model.card
    if card.is_closeup and camera.height_m:
        zoom = min(camera.height_m / focal_px, card.gsd_range_m[1]) / card.train_gsd_m
    elif card.is_closeup:
        zoom = _closeup_factor(model, pictures) * closeup_zoom(card, size_px)
    elif camera.height_m:
        zoom = camera.height_m / focal_px / card.train_gsd_m
    else:
        zoom = best_zoom(model, pictures())
    logger.debug("%s sees the picture zoomed by %.2f", card.name, zoom)
    return zoom


def photo_zooms(model: Model, camera: CameraSettings, pictures: Pictures) -> Callable[[PictureView], float]:
    """Give the function that finds what brings each lone photo to a model's scale."""
    card, by_trial = model.card, cache(lambda: best_zoom(model, pictures()))

    def zoom_for(view: PictureView) -> float:
        logged_m = None if card.is_closeup else max(view.reading.height_m or 0, 0) or card.usual_height_m
        if height_m := camera.height_m or logged_m:
            return height_m / (view.reading.focal_per_width * view.image.size_px[0]) / card.train_gsd_m
        return closeup_zoom(card, view.image.size_px) if card.is_closeup else by_trial()

    return zoom_for


def aerial_height_m(models: Sequence[Model], focal_px: float, pictures: Pictures) -> float:
    """Guess the height: the one that a card calls usual or, for other weights, the one at which they are surest."""
    unknown = [model for model in models if not model.card.usual_height_m]
    if not unknown:
        return max(model.card.usual_height_m or 0 for model in models)
    model = max(unknown, key=lambda each: each.card.train_gsd_m)
    return focal_px * model.card.train_gsd_m * best_zoom(model, pictures())


def best_zoom(model: Model, pictures: Sequence[np.ndarray]) -> float:
    """Try a model at several zooms on the same ground, and give the one at which it is surest."""
    side_px = round(1.5 * model.card.tile_px)
    middles = [_middle(rgb, side_px) for rgb in pictures[:: math.ceil(len(pictures) / _TRIAL_SAMPLES)]]
    scores = {zoom: sum(_sureness(model, rgb, zoom) for rgb in middles) for zoom in _TRIAL_ZOOMS}
    logger.debug("%s's sureness by zoom: %s", model.card.name, {zoom: round(s, 1) for zoom, s in scores.items()})
    return next(zoom for zoom, score in scores.items() if _CLEARLY_BETTER * score >= max(scores.values()))


def _closeup_factor(model: Model, pictures: Pictures) -> float:
    """Find how many tiles a video's short side should span, for a leaf to fill a tile as it does in a photo."""
    card, shares = model.card, []
    for rgb in pictures():
        zoom = _CLOSEUP_FACTORS[-1] * closeup_zoom(card, rgb.shape[:2])
        leaves = detect_in_picture(model, rgb, zoom, card.min_confidence)
        leaves = leaves[leaves.confidence >= card.min_confidence] if card.lesion_maps else leaves
        shares += list(np.sqrt(shapely.area(leaves["outline"])) / min(rgb.shape[:2]))
    wanted = _LEAF_TILES / np.median(shares) if shares else _CLOSEUP_FACTORS[-1]
    return float(_VIDEO_FACTORS[np.abs(np.log(_VIDEO_FACTORS / wanted)).argmin()])


def _sureness(model: Model, rgb: np.ndarray, zoom: float) -> float:
    """Sum the confidences, with sure ones counting for far more than the many weak ones that a wrong scale gives."""
    return float((detect_in_picture(model, rgb, zoom).confidence ** 4).sum())


def _middle(rgb: np.ndarray, side_px: int) -> np.ndarray:
    top, left = (max(side - side_px, 0) // 2 for side in rgb.shape[:2])
    return rgb[top : top + side_px, left : left + side_px]


def _share_with_leaves(model: Model, pictures: Sequence[np.ndarray], factor: float) -> float:
    """Give the share of the pictures in which a close-up model finds a leaf, healthy or not."""
    found = (detect_in_picture(model, rgb, factor * closeup_zoom(model.card, rgb.shape[:2])) for rgb in pictures)
    return float(np.mean([leaves.confidence.max(initial=0) >= model.card.min_confidence for leaves in found]))
