"""Decides whether a model can judge an image, and says why not."""

import logging
from collections.abc import Sequence

import numpy as np

from uavpipe.geometry.camera import HEIGHT, PITCH, STRAIGHT_DOWN
from uavpipe.localise.readings import Reading
from uavpipe.localise.trajectory import Trajectory
from uavpipe.localise.views import GroundView
from uavpipe.models.card import ModelCard
from uavpipe.quality.hindrances import Hindrance, Hindrances, worst
from uavpipe.quality.preview import Preview
from uavpipe.sources.image import SourceImage

logger = logging.getLogger(__name__)

MAX_CLOSEUP_HEIGHT_M = 2.0
"""A robot's or a hand's camera is lower, and no drone surveys from so low."""
_HORIZON_SLACK = np.radians(5)
"""A provisional pitch may be this far off."""
_HOPELESS_SHARE = 0.85
"""A picture of which this much is lost isn't worth a look."""


def is_hopeless(hindrances: Hindrances) -> bool:
    """Tell whether too little of a picture is left to look at."""
    return sum(hindrances.values()) >= _HOPELESS_SHARE


def picture_hindrances(card: ModelCard, preview: Preview, reading: Reading) -> Hindrances:
    """Find what keeps a model from a picture. The picture tells the camera's tilt only where no log does."""
    if card.max_tilt_deg is not None:
        if reading.pitch is None:
            is_level = preview.looks_level(reading.focal_per_width, card.max_tilt_deg, reading.motion_tilt_deg)
        else:
            is_level = _tilt_deg(reading.pitch) > card.max_tilt_deg
        if is_level:
            return {Hindrance.LEVEL: 1}
    shares = preview.illegible_shares
    return {worst(shares): 1} if is_hopeless(shares) else shares


def view_hindrances(card: ModelCard, view: GroundView) -> Hindrances:
    """Find what keeps a model from an image over a ground plane, apart from the scale."""
    if view.image.no_data is not None:  # a map has no sky, no tilt and no motion
        return view.image.preview.measure_bad_exposure(view.image.no_data)
    keyframe, reading, preview = view.keyframe, view.reading, view.image.preview
    hindrances = picture_hindrances(card, preview, reading)
    if is_hopeless(hindrances):
        return hindrances
    # With sky in the picture, a pose that looks well down is wrong, and far ground would pass for near.
    sees_horizon = view.pose[PITCH] + np.arctan(keyframe.aspect / 2 / reading.focal_per_width) > -_HORIZON_SLACK
    if is_too_level(card, view.pose) or (not sees_horizon and preview.is_topped_by_sky):
        return {Hindrance.LEVEL: 1}
    if keyframe.is_blank or keyframe.is_smeared:
        return {Hindrance.BLANK: 1}
    is_tilt_unknown = reading.pitch is None and keyframe.is_barely_followed
    return {Hindrance.UNSTEADY: 1} if card.max_tilt_deg and is_tilt_unknown else hindrances


def log_hindrances(card: ModelCard, image: SourceImage, hindrances: Hindrances) -> None:
    """Log why a model is kept from some or all of an image."""
    when = "" if image.time_s is None else f" at {image.time_s:.1f} s"
    for cause, share in hindrances.items():
        logger.debug("%s leaves out %.0f%% of %s%s: %s", card.name, 100 * share, image.source, when, cause.words)


def final_hindrances(
    trajectory: Trajectory, card: ModelCard, found: Sequence[Hindrances], shares_in_range: np.ndarray
) -> list[Hindrances]:
    """Add the scale and the tilt, which only the final fit gives, to what was found in the first keyframes."""
    final: list[Hindrances] = []
    for key, keyframe in enumerate(trajectory.keyframes):
        own = found[key] if key < len(found) else {}
        if is_hopeless(own):
            final.append(own)
        elif is_too_level(card, trajectory.poses[key]):
            final.append({Hindrance.LEVEL: 1})
        elif shares_in_range[key] == 0:
            final.append({out_of_scale(card, trajectory.width_m[key] / keyframe.size_px[0]) or Hindrance.LEVEL: 1})
        else:
            final.append(own)
    return final


def shares_in_range(trajectory: Trajectory, card: ModelCard) -> np.ndarray:
    """Give the share of each keyframe's view that shows ground at a scale that the model can use."""
    keyframes = enumerate(trajectory.keyframes)
    return np.array([trajectory.ground_view(key, None, card.gsd_range_m).area / each.aspect for key, each in keyframes])


def out_of_scale(card: ModelCard, gsd_m: float) -> Hindrance | None:
    """Say on which side of a model's range a scale lies, if it lies outside."""
    if gsd_m < card.gsd_range_m[0]:
        return Hindrance.TOO_FINE
    return Hindrance.TOO_COARSE if gsd_m > card.gsd_range_m[1] else None


def is_too_level(card: ModelCard, pose: np.ndarray) -> bool:
    """Tell whether a model that needs a view from above would see the plants from the side."""
    if card.max_tilt_deg is None:
        return False
    return bool(_tilt_deg(pose[PITCH]) > card.max_tilt_deg or pose[HEIGHT] <= MAX_CLOSEUP_HEIGHT_M)


def _tilt_deg(pitch: float) -> float:
    return float(abs(np.degrees(pitch - STRAIGHT_DOWN)))
