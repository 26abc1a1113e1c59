"""Video that fits no ground plane: leaves from near by, or plants from the side."""

from collections.abc import Iterator, Sequence

from uavpipe.analyses.yolo.model import Model
from uavpipe.fusion.pictures import TrackingFuser
from uavpipe.localise.positions import FlowLocaliser, RobotPath
from uavpipe.products.video.annotated import Drawing
from uavpipe.products.video.overlay import TrackOverlay
from uavpipe.quality.hindrances import Hindrance
from uavpipe.quality.shortfall import least_hindrances
from uavpipe.results import Finding
from uavpipe.sources.clip import Clip
from uavpipe.sources.telemetry.time_offsets import DOUBTFUL
from uavpipe.store.frames import read_bgr, stored_frame_path
from uavpipe.store.names import ROWS_CSV, STORED_FRAMES
from uavpipe.support.pages import counted
from uavpipe.surveys.context import Outcome, Pass, RunContext, tiles_of
from uavpipe.surveys.notes import look_notes
from uavpipe.surveys.samples import Samples, white_balance
from uavpipe.surveys.view import is_airborne, video_zoom
from uavpipe.tiling.whole_image import FlowSchedule, PicturePlanner, tiles_of_a_look


def survey_in_picture(clip: Clip, models: Sequence[Model], samples: Samples, context: RunContext) -> Outcome:
    """Track objects through the picture, and place them at the camera."""
    settings, video = context.settings, clip.video
    if clip.log_file and (clip.offset is None or (clip.offset.rank == DOUBTFUL and clip.offset.offset_s)):
        clip = clip.without_log("no flag or clock ties it to this video")
    with context.timer.stage("view"):
        focal_px = clip.intrinsics.focal_px(video.size_px)
        zooms = [video_zoom(model, settings.camera, focal_px, video.size_px, samples.whole) for model in models]
        balance = white_balance(models, samples.small)
        samples.forget()

    def path_until(end_s: float) -> RobotPath | None:
        if clip.offset and clip.log.first_fix:
            return RobotPath(clip.log, clip.offset, end_s, settings.camera.gps_error_m)
        return None

    def planner(model: Model, zoom: float) -> PicturePlanner:
        return PicturePlanner(model.card, settings.looks, 1, lambda view: zoom)

    localiser = FlowLocaliser(clip.intrinsics, context.timer, path_until)
    branches = [context.branch(model, planner(model, zoom), balance) for model, zoom in zip(models, zooms, strict=True)]
    frames = context.folder.path / STORED_FRAMES
    fuser = TrackingFuser(
        [model.card for model in models], lambda each: read_bgr(stored_frame_path(frames, each.number))
    )
    this_pass = Pass(context, "Looking", video.expected_frames)
    source = context.timer.timed("decode", video.frames())
    close_up_tiles = sum(
        tiles_of_a_look(model.card, settings.looks, video.size_px, zoom)
        for model, zoom in zip(models, zooms, strict=True)
        if model.card.counts_leaves
    )
    schedule = FlowSchedule(settings.looks, close_up_tiles)
    fused = this_pass.run(
        source, localiser, branches, fuser, lambda view: schedule.is_due(view, is_following=fuser.is_following)
    )

    line_m = fused.path.line_m if fused.path else None
    hindrances = [branch.hindrances for branch in branches]
    notes = [*clip.all_notes, *_place_notes(bool(line_m), fused.findings)]
    for model, own in zip(models, hindrances, strict=True):
        notes += look_notes(model.card, own)
    if returns := sum(len(passes) > 1 for passes in fused.passes):
        notes.append(f"The camera came back to {counted(returns, 'finding')}. Each counts where it was first seen.")
    saw_leaves = fused.leaf_samples or fused.findings or not any(model.card.counts_leaves for model in models)
    return Outcome(
        kind="oblique" if is_airborne(clip.log_file) and not any(m.card.is_closeup for m in models) else "robot",
        fused=fused,
        frames=localiser.frames,
        tiles=tiles_of(branches),
        notes=notes,
        shortfalls=this_pass.shortfalls + video.damage,
        was_ended=bool(this_pass.shortfalls),
        unjudged=least_hindrances(hindrances) if saw_leaves or this_pass.shortfalls else {Hindrance.NO_LEAF: 1},
        drawing=Drawing(
            video, localiser.frames, fused.findings, TrackOverlay(fused.findings, fused.passes).outlines_on
        ),
        path_m=line_m or None,
        recorded=clip.clock,
        duration_s=localiser.end_s,
        log_path=clip.log_file.path if clip.log_file else None,
    )


def _place_notes(has_path: bool, findings: Sequence[Finding]) -> Iterator[str]:
    if not has_path:
        yield "There is no GPS position: the findings have times and pictures, but no place."
    elif unplaced := sum(finding.geometry is None for finding in findings):
        yield f"{unplaced} findings fall in gaps of the log: they have no place, and are not in {ROWS_CSV}."
