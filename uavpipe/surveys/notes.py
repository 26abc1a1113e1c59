"""Plain sentences on what a run had to assume or leave out."""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely

from uavpipe.fusion.ground import GroundFused
from uavpipe.fusion.projection import Projected
from uavpipe.geometry.camera import HEIGHT
from uavpipe.localise.trajectory import Trajectory
from uavpipe.models.card import ModelCard
from uavpipe.quality.balance import WhiteBalance, whole_field_remark
from uavpipe.quality.hindrances import Hindrance, Hindrances
from uavpipe.quality.shortfall import mean_hindrances
from uavpipe.store.coverage import Coverage
from uavpipe.support.pages import counted, significant

_MAX_RANGES = 5
"""More times would not be read."""
_MIN_SHARE_SEEN, _MIN_SHARE_LOST = 0.9, 0.1
"""A smaller loss shows in the coverage, and is not worth a note."""
_UNCHECKED_HEADING = np.radians(10)
"""Travel brings the heading's error far below this, and a logged yaw alone leaves it above."""
_MIN_SHIFTED_SHARE = 0.1
"""Of the ground. Less, in a symptom's colour with no contrast, is soil or a roof."""
_MIN_MEASURED_SHARE = 0.8
"""Of the seen ground. Tracks and edges take the rest of most fields, and are not worth a note."""
_MIN_REASON_RATIO = 0.2
"""A note omits a reason whose area is below this share of the main reason's."""


def trajectory_notes(trajectory: Trajectory) -> Iterator[str]:
    """Say where the camera was lost, and what the fit could not tell."""
    unfollowed = [keyframe.index > 0 and keyframe.edge is None for keyframe in trajectory.keyframes]
    if when := _when(trajectory, np.array(unfollowed)):
        yield f"The camera's motion could not be followed {when}, so that ground was looked at afresh."
    if when := _when(trajectory, ~trajectory.knows_place):
        yield f"There is no GPS position {when}: those findings have no place on the map."
    if when := _when(trajectory, ~trajectory.knows_scale):
        assumed_m = np.median(trajectory.poses[~trajectory.knows_scale, HEIGHT])
        yield (
            f"The height above the crop is unknown {when}: {assumed_m:.1f} m was assumed for the models, "
            "and those findings have no area. Give --height if you know it."
        )
    if when := _when(trajectory, trajectory.knows_place & ~trajectory.knows_heading):
        yield (
            f"The heading is unknown {when}, since the drone did not travel and nothing else confirms one: "
            "those findings are points below the drone, with an error that reaches out to them."
        )
    if when := _when(trajectory, trajectory.knows_outlines & (trajectory.heading_sigma > _UNCHECKED_HEADING)):
        yield (
            f"The drone travelled too little {when} for the picture to check the heading and height. "
            "A logged heading is often off, and can even be reversed."
        )
    gaps_m = [
        reading.height_m - pose[HEIGHT]
        for reading, pose in zip(trajectory.readings, trajectory.poses, strict=False)
        if reading.height_m
    ]
    if gaps_m and abs(gap_m := float(np.median(gaps_m))) > max(1.0, 0.1 * np.median(trajectory.poses[:, HEIGHT])):
        yield (
            f"By picture and GPS, the crop is {abs(gap_m):.1f} m {'nearer' if gap_m > 0 else 'further'} "
            "than the logged height says. The fitted height was used."
        )


def model_notes(
    projected: Projected, trajectory: Trajectory, hindrances: Sequence[Hindrances], shares: np.ndarray
) -> Iterator[str]:
    """Say when the model was left out, and why. `hindrances` and the `shares` in its range are by keyframe."""
    card = projected.card
    for cause in Hindrance:
        lost = np.array([each.get(cause, 0) for each in hindrances])
        if cause in (Hindrance.TOO_COARSE, Hindrance.TOO_FINE):
            if when := _when(trajectory, lost > 0):
                gsd_mm = 1000 * np.median(
                    (trajectory.width_m / [keyframe.size_px[0] for keyframe in trajectory.keyframes])[lost > 0]
                )
                height_m = np.median(trajectory.poses[lost > 0, HEIGHT])
                limit_m = 1000 * card.gsd_range_m[cause == Hindrance.TOO_COARSE] * height_m / gsd_mm
                heights = (
                    f"this camera must be {'below' if limit_m < height_m else 'above'} {significant(limit_m, 2)} m"
                )
                yield f"{card.name} was left out {when}: {heights}, and was at about {significant(height_m, 2)} m."
        elif when := _when(trajectory, lost > _MIN_SHARE_LOST):
            part = "the footage" if lost[lost > _MIN_SHARE_LOST].min() == 1 else "some or all of the picture"
            yield f"{card.name} was left out {when}, where {part} is {cause.words}."
    is_clear = np.array([sum(each.values()) <= _MIN_SHARE_LOST for each in hindrances])
    if when := _when(trajectory, is_clear & (shares < _MIN_SHARE_SEEN)):
        yield f"{card.name} could use only part of the picture {when}: the rest is too far away, or near the horizon."
    centres_m = shapely.centroid(trajectory.footprints)
    seen = np.zeros(len(trajectory.keyframes), bool)
    seen[shapely.STRtree(projected.windows).query(centres_m, "dwithin", distance=0.05 * trajectory.width_m)[0]] = True
    if when := _when(trajectory, ~seen & is_clear & (shares >= _MIN_SHARE_SEEN)):
        yield f"{card.name} had no usable look at the ground shown {when}."


def photo_notes(card: ModelCard, names: Sequence[str], hindrances: Sequence[Hindrances]) -> Iterator[str]:
    """Say which photos the model was left out of, wholly or in part, and why."""
    for cause in Hindrance:
        lost = [name for name, each in zip(names, hindrances, strict=False) if each.get(cause, 0) > _MIN_SHARE_LOST]
        if lost and cause in (Hindrance.TOO_COARSE, Hindrance.TOO_FINE):
            yield f"{card.name} was left out of {len(lost)} photos: {_scale_needed(card)}, well below the horizon."
        elif lost:
            which = f"{counted(len(lost), 'photo')}, such as {lost[0]}"
            yield f"{card.name} was left out of {which}, where some or all of the picture is {cause.words}."


def look_notes(card: ModelCard, hindrances: Sequence[Hindrances]) -> Iterator[str]:
    """Say how much of a video that was tracked in the picture the model was left out of, and why."""
    for cause, share in mean_hindrances(hindrances, [1] * len(hindrances)).items():
        if share > _MIN_SHARE_LOST:
            yield f"{card.name} was left out of {share:.0%} of the footage, which is {cause.words}."


def field_remarks(balance: WhiteBalance, fused: GroundFused) -> list[str]:
    """Describe the crop's colour if it is odd, or if a model saw a symptom all over, with no green crop beside it."""
    remarks = [
        whole_field_remark(
            f"About {round(share, 1):.0%} of the ground has the colour of {name}, with no greener crop around it"
        )
        for shift in fused.colour_shifts.values()
        for name, share in shift.shares.items()
        if share >= _MIN_SHIFTED_SHARE
    ]
    return remarks or list(filter(None, [balance.remark()]))


def describe_unmeasured(coverage: Coverage) -> str | None:
    """Return a note on the share of its seen ground that an analysis measured, or None if that is most of it."""
    areas_m2 = {reason: region_m.area for reason, region_m in coverage.unmeasured_m.items()}
    seen_m2 = coverage.on_map_m.area + sum(areas_m2.values())
    if coverage.on_map_m.area >= _MIN_MEASURED_SHARE * seen_m2:
        return None
    largest_m2 = max(areas_m2.values())
    main_reasons = [reason for reason in areas_m2 if areas_m2[reason] >= _MIN_REASON_RATIO * largest_m2]
    reasons = "; ".join(reason.description for reason in sorted(main_reasons, key=lambda reason: -areas_m2[reason]))
    if coverage.on_map_m.is_empty:
        return f"{coverage.model} could measure none of the ground: {reasons}."
    return f"{coverage.model} measured {coverage.on_map_m.area / seen_m2:.0%} of the ground. The rest has {reasons}."


def wrong_view_note(card: ModelCard) -> str:
    """Say why a model suited none of the footage."""
    made_for, footage = ("close-ups", "not close up") if card.is_closeup else ("aerial views", "not from above")
    why = f"the footage is {footage}, but it is for {made_for}; {_scale_needed(card)}"
    return f"{card.name} was left out throughout: {why}."


def _scale_needed(card: ModelCard) -> str:
    return f"it needs {card.gsd_range_m[0] * 1000:.3g} to {card.gsd_range_m[1] * 1000:.3g} mm a pixel"


def _when(trajectory: Trajectory, chosen: np.ndarray) -> str:
    """Put the times of the chosen keyframes into words; empty if there are none."""
    if chosen.all():
        return "throughout"
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
    ranges = [
        f"{trajectory.keyframes[first].time_s:.1f}-{trajectory.keyframes[end - 1].end_s:.1f} s" for first, end in edges
    ]
    more = f" and {len(ranges) - _MAX_RANGES} more times" if len(ranges) > _MAX_RANGES else ""
    return f"at {', '.join(ranges[:_MAX_RANGES])}{more}" if ranges else ""


def map_notes(card: ModelCard, hindrances: Sequence[Hindrances], gsd_m: float) -> Iterator[str]:
    """Say if an orthomosaic's scale keeps a model from it."""
    if any(Hindrance.TOO_COARSE in each or Hindrance.TOO_FINE in each for each in hindrances):
        yield f"{card.name} was left out: {_scale_needed(card)}, and the map has {significant(1000 * gsd_m)}."
