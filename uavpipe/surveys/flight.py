"""Video from above."""

import logging
import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import av
import numpy as np

from uavpipe.analyses.yolo.model import Model
from uavpipe.localise.flight import FlightLocaliser, ReplanError
from uavpipe.localise.gop_skip import GopSkipPolicy
from uavpipe.localise.keyframes import Keyframe, MeasuredGop, select_keyframes
from uavpipe.localise.trajectory import Trajectory
from uavpipe.pipeline import Branch
from uavpipe.products.video.annotated import Drawing
from uavpipe.products.video.overlay import GroundOverlay
from uavpipe.quality.hindrances import Hindrance, Hindrances
from uavpipe.quality.shortfall import least_hindrances
from uavpipe.settings import LookSettings
from uavpipe.sources.clip import Clip
from uavpipe.sources.telemetry.time_offsets import DOUBTFUL
from uavpipe.sources.video.decoding import SkipPolicy, TooFar
from uavpipe.support.machine import return_free_memory
from uavpipe.support.prefetch import prefetched
from uavpipe.surveys.context import Outcome, Pass, RunContext
from uavpipe.surveys.ground import GroundParts
from uavpipe.surveys.notes import field_remarks, model_notes, trajectory_notes
from uavpipe.surveys.samples import Samples, white_balance
from uavpipe.surveys.view import USUAL_HEIGHT_M, aerial_height_m, is_airborne, models_from_any_side, takes_any_side
from uavpipe.tiling.ground_grid import GroundGridPlanner, lookahead_for
from uavpipe.tiling.usable import is_hopeless, shares_in_range

logger = logging.getLogger(__name__)

_KEYFRAMES_QUEUED = 2
"""Decoding runs this far ahead of the models, on its own thread. Each holds a frame."""
_MAX_PLANELESS_SHARE = 0.5
"""Take-off and turns seldom take this much of a flight."""
_MIN_INLIER_SHARE = 0.7
"""From above, nearly all corners fit one homography between near frames. Among plants on the ground, few do."""
_TRIM_FOR_S = 10
"""The frames of a decoded GOP have been let go within this time."""


class NoGroundPlaneError(Exception):
    """Most of the video fits no ground plane, and some model could be used on it in the picture."""


def survey_flight(clip: Clip, samples: Samples, context: RunContext) -> Outcome:
    """Survey a video on the ground plane, and once more if the log proves to lie elsewhere in time.

    Raises:
        NoGroundPlaneError: It should be tracked in the picture instead.
    """
    if clip.log_file and not clip.log.first_fix and not clip.offset:
        clip = clip.without_log("it has no positions to line it up by")
    # Close-up models never see aerial video, or they would find leaves beside the take-off point.
    models = [model for model in context.models if not model.card.is_closeup]
    try:
        if clip.log_file and not clip.offset:  # this pass only finds where in the log the video lies
            return _survey(clip, [], samples, replace(context, crop_cards=()))
        return _survey(clip, models, samples, context)
    except ReplanError as error:
        clip = error.clip
    return _survey(clip, models, samples, context)


def _survey(clip: Clip, models: Sequence[Model], samples: Samples, context: RunContext) -> Outcome:
    settings, video = context.settings, clip.video
    with context.timer.stage("view"):
        height_m = settings.camera.height_m or USUAL_HEIGHT_M
        if models and not settings.camera.height_m and not (clip.offset and clip.greatest_height_m is not None):
            height_m = aerial_height_m(models, clip.intrinsics.focal_px(video.size_px), samples.whole)
        balance = white_balance(models, samples.small)
        samples.forget()

    policy = _skip_policy(clip, models, height_m, settings.looks)
    keyframes = select_keyframes(video.frames(policy and _trimming(policy)), context.timer)
    lookahead = lookahead_for(settings.looks)
    localiser = FlightLocaliser(clip, settings.camera, height_m, lookahead, context.timer, context.stop)
    parts = GroundParts(context, models, lambda card: GroundGridPlanner(card, settings.looks), balance)
    label = "Looking (then drawing)" if settings.video.enabled else "Looking"
    label = label if models or context.crop_cards else "Following the camera"
    this_pass = Pass(context, label, video.expected_frames)
    with closing(prefetched(keyframes, _KEYFRAMES_QUEUED)) as source:
        fused = parts.run(this_pass, source, localiser)

    clip, trajectory = localiser.clip, fused.trajectory
    if (
        not this_pass.shortfalls
        and models_from_any_side(models)
        and _fits_no_plane(trajectory, parts.model_branches, clip)
    ):
        raise NoGroundPlaneError
    frames = [len(keyframe.to_key) for keyframe in trajectory.keyframes]
    notes, hindrances = [*clip.all_notes, *trajectory_notes(trajectory)], parts.final_hindrances(fused)
    for projected, (card, own) in zip(fused.projections, hindrances, strict=False):
        notes += model_notes(projected, trajectory, own, shares_in_range(trajectory, card))
    notes += parts.crop_notes(fused)
    return Outcome(
        kind="flight",
        fused=fused,
        frames=sum(frames),
        frames_skipped=sum(len(each.to_key) - 1 for each in trajectory.keyframes if each.is_skipped_gop),
        tiles=parts.tiles(fused),
        notes=notes,
        shortfalls=this_pass.shortfalls + video.damage,
        was_ended=bool(this_pass.shortfalls),
        unjudged={} if this_pass.shortfalls else least_hindrances([own for _, own in hindrances], frames),
        field_remarks=field_remarks(balance, fused),
        poses=trajectory.stored_poses(),
        drawing=Drawing(video, sum(frames), fused.findings, GroundOverlay(fused.marks, trajectory).outlines_on),
        path_m=trajectory.line_m(),
        unverified_heading_m=trajectory.find_unverified_heading_ground(),
        recorded=clip.clock,
        duration_s=trajectory.keyframes[-1].end_s,
        log_path=clip.log_file.path if clip.log_file else None,
    )


def is_planeless(keyframe: Keyframe, hindrances: Hindrances, airborne: bool) -> bool:
    """Tell whether a keyframe shows something, but no ground plane.

    A drone's footage of a tall crop fits a plane badly too. Its places on the map are worth more than a better count.
    """
    if Hindrance.LEVEL in hindrances:
        return True
    if airborne or keyframe.is_blank or (is_hopeless(hindrances) and Hindrance.BLANK not in hindrances):
        return False
    return keyframe.edge.inlier_share < _MIN_INLIER_SHARE if keyframe.edge else keyframe.index > 0


def _fits_no_plane(trajectory: Trajectory, branches: Sequence[Branch], clip: Clip) -> bool:
    hindrances = next(branch.hindrances for branch in branches if takes_any_side(branch.analysis.card))
    airborne, keyframes = is_airborne(clip.log_file), trajectory.keyframes
    planeless = [
        is_planeless(keyframe, own, airborne) or not trajectory.footprints[key].area
        for key, (keyframe, own) in enumerate(zip(keyframes, hindrances, strict=True))
    ]
    share = np.average(planeless, weights=[len(keyframe.to_key) for keyframe in keyframes])
    logger.debug("%.0f%% of the footage fits no ground plane", 100 * share)
    return bool(share > _MAX_PLANELESS_SHARE)


def _skip_policy(clip: Clip, models: Sequence[Model], height_m: float, looks: LookSettings) -> GopSkipPolicy | None:
    video = clip.video
    if clip.log_file and (clip.offset is None or clip.offset.rank == DOUBTFUL):
        logger.debug("Every GOP is decoded: finding the log's offset takes the sway, which I-frames don't show")
        return None
    if not (video.is_large if looks.key_frames == "auto" else looks.key_frames):
        logger.debug("Every GOP is decoded: looks.key_frames is %s, at %d x %d px", looks.key_frames, *video.size_px)
        return None
    finest_m = min((model.card.train_gsd_m for model in models), default=math.inf)
    width_m = max(clip.greatest_height_m or 0, height_m) / clip.intrinsics.focal_per_width(video.size_px)
    return GopSkipPolicy(looks.overlap_px / 2 * finest_m / width_m, video.parts[0].decoder.frame_type)


def _trimming(policy: SkipPolicy) -> SkipPolicy:
    """Give memory back around decoded GOPs, since neither kind of decoder can use what the other's threads freed."""
    decoded_s = -math.inf

    def trimming_policy(start: av.VideoFrame, end: av.VideoFrame) -> MeasuredGop | TooFar | None:
        nonlocal decoded_s
        start_s = start.time or 0
        if not isinstance(measured := policy(start, end), MeasuredGop):
            decoded_s = start_s
        if start_s - decoded_s <= _TRIM_FOR_S:
            return_free_memory()
        return measured

    return trimming_policy
