"""A folder of photos. Those that a drone placed are fused on the ground; any other stands alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, takewhile
from pathlib import Path

import numpy as np
from tqdm import tqdm

from uavpipe.analyses.imagery import GROUND_CARD
from uavpipe.analyses.yolo.model import Model
from uavpipe.errors import InputError
from uavpipe.fusion.findings import Fused
from uavpipe.fusion.pictures import LonePhotoFuser
from uavpipe.geometry.camera import YAW
from uavpipe.localise.photos import PhotoLocaliser
from uavpipe.localise.positions import LonePhotoLocaliser
from uavpipe.localise.readings import yaws_agree
from uavpipe.localise.trajectory import Trajectory
from uavpipe.models.card import ModelCard
from uavpipe.quality.shortfall import least_hindrances, mean_hindrances
from uavpipe.settings import CameraSettings
from uavpipe.sources.image import PhotoFilePixels, SourceImage
from uavpipe.sources.intrinsics import choose_intrinsics
from uavpipe.sources.photos import Photo, by_day
from uavpipe.store.checks import writable
from uavpipe.surveys.context import Outcome, Pass, RunContext, tiles_of
from uavpipe.surveys.ground import GroundParts
from uavpipe.surveys.notes import field_remarks, photo_notes
from uavpipe.surveys.samples import photo_samples, white_balance
from uavpipe.surveys.view import models_for_photos, photo_zooms, viewpoint_by_leaves
from uavpipe.tiling.photo_shares import photo_shares
from uavpipe.tiling.usable import MAX_CLOSEUP_HEIGHT_M
from uavpipe.tiling.whole_image import PicturePlanner, WholeViewPlanner


def survey_photos(
    source: Path, photos: Sequence[Photo], unreadable: list[str], notes: list[str], context: RunContext
) -> Outcome:
    """Survey the drone's photos and the others, and give one outcome for all."""
    camera, folder = context.settings.camera, source if source.is_dir() else source.parent
    placed = sorted((photo for photo in photos if _is_placed(photo, camera)), key=lambda photo: photo.record.time_s)
    alone = [photo for photo in photos if not _is_placed(photo, camera)]
    outcomes = [_survey_placed(placed, folder, context)] if placed else []
    if alone and not any(outcome.was_ended for outcome in outcomes):
        first_id = 1 + sum(len(outcome.fused.findings) for outcome in outcomes)
        outcomes.append(_survey_alone(alone, folder, first_id, context))
    all_fused, tiles = [outcome.fused for outcome in outcomes], Counter[str]()
    for outcome in outcomes:
        tiles.update(outcome.tiles)
    return replace(
        outcomes[0],
        fused=Fused(
            findings=[finding for fused in all_fused for finding in fused.findings],
            coverages=list({each.model: each for fused in reversed(all_fused) for each in fused.coverages}.values()),
            stored_views=chain.from_iterable(fused.stored_views for fused in all_fused),
            ground=all_fused[0].ground,
            crop=all_fused[0].crop,
            leaf_samples=all_fused[-1].leaf_samples,
        ),
        frames=sum(outcome.frames for outcome in outcomes),
        tiles=dict(tiles),
        recorded=min(filter(None, (photo.clock for photo in photos)), default=None),
        notes=[*notes, *(note for outcome in outcomes for note in outcome.notes)],
        unjudged=mean_hindrances([each.unjudged for each in outcomes], [each.frames for each in outcomes]),
        field_remarks=list(dict.fromkeys(text for outcome in outcomes for text in outcome.field_remarks)),
        shortfalls=[*unreadable, *(reason for outcome in outcomes for reason in outcome.shortfalls)],
        was_ended=outcomes[-1].was_ended,
    )


def check_one_day(source: Path, photos: Sequence[Photo], camera: CameraSettings) -> None:
    """Refuse to merge a drone's photos of different days, between which the crop and the light have changed."""
    days = by_day(photo for photo in photos if photo.clock and _is_placed(photo, camera))
    if len(days) > 1:
        named = " and ".join(f"{first.clock:%Y-%m-%d} (from {first.path.name})" for first, *_ in days[:2])
        raise InputError(
            f"{source} holds drone photos of {len(days)} days, such as {named}. "
            "One survey is of one day: put each day's photos in a folder of their own, or use `uavpipe batch`."
        )


def _is_placed(photo: Photo, camera: CameraSettings) -> bool:
    height_m = camera.height_m or photo.record.rel_alt_m or 0
    return photo.record.lat is not None and height_m > MAX_CLOSEUP_HEIGHT_M and camera.view != "closeup"


class _PhotoSource:
    """Gives each photo as an image, and counts those that were taken."""

    def __init__(self, photos: Sequence[Photo], folder: Path) -> None:
        self._photos, self.taken = photos, 0
        self.names = [photo.path.relative_to(folder).as_posix() for photo in photos]

    def __iter__(self) -> Iterator[SourceImage]:
        for number in range(len(self._photos)):
            yield self.image(number)
            self.taken += 1

    def image(self, number: int) -> SourceImage:
        photo = self._photos[number]
        return SourceImage(PhotoFilePixels(photo.path, photo.size_px), number, None, self.names[number])


def _survey_placed(photos: Sequence[Photo], folder: Path, context: RunContext) -> Outcome:
    settings, source = context.settings, _PhotoSource(photos, folder)
    models = [model for model in context.models if not model.card.is_closeup]

    def until_stopped(pairs: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
        shown = tqdm(pairs, "Matching", unit=" pairs", disable=not context.shows_progress)
        return takewhile(lambda _: not context.stop.is_set(), shown)

    with context.timer.stage("path"):
        localiser = PhotoLocaliser(photos, settings.camera, choose_intrinsics(settings, ()), until_stopped)
    balance = white_balance(models, photo_samples(photos).small)
    shares = partial(photo_shares, trajectory=localiser.finish(), image_of=source.image)

    def planner(card: ModelCard) -> WholeViewPlanner:
        return WholeViewPlanner(card, settings.looks, settings.looks.count, shares(card))

    with context.timer.stage("planning"):
        parts = GroundParts(context, models, planner, balance, shares(GROUND_CARD))
    this_pass = Pass(context, "Looking", len(photos))
    fused = parts.run(this_pass, source, localiser)

    trajectory, hindrances = fused.trajectory, parts.final_hindrances(fused)
    notes = [*_yaw_notes(source.names, trajectory), *parts.crop_notes(fused)]
    for card, own in hindrances:
        notes += photo_notes(card, source.names, own)
    poses = zip(trajectory.stored_poses(), source.names, strict=True)
    return Outcome(
        kind="photos",
        fused=fused,
        frames=source.taken,
        tiles=parts.tiles(fused),
        notes=notes,
        shortfalls=this_pass.shortfalls,
        was_ended=bool(this_pass.shortfalls),
        unjudged=least_hindrances([own for _, own in hindrances]),
        field_remarks=field_remarks(balance, fused),
        poses=[pose.model_copy(update={"source": writable(name)}) for pose, name in poses],
        path_m=trajectory.line_m(),
    )


def _survey_alone(photos: Sequence[Photo], folder: Path, first_id: int, context: RunContext) -> Outcome:
    settings, source, samples = context.settings, _PhotoSource(photos, folder), photo_samples(photos)
    with context.timer.stage("view"):
        airborne = any((photo.record.rel_alt_m or 0) > MAX_CLOSEUP_HEIGHT_M for photo in photos)
        viewpoint = context.stated_viewpoint(airborne) or viewpoint_by_leaves(context.models, samples.whole())
    models = models_for_photos(context.models, viewpoint)
    balance = white_balance(models, samples.small)

    def planner(model: Model) -> PicturePlanner:
        zoom_for = photo_zooms(model, settings.camera, samples.whole)
        return PicturePlanner(model.card, settings.looks, settings.looks.count, zoom_for)

    branches = [context.branch(model, planner(model), balance) for model in models]
    localiser, this_pass = (
        LonePhotoLocaliser(photos, choose_intrinsics(settings, ())),
        Pass(context, "Looking", len(photos)),
    )
    fused = this_pass.run(source, localiser, branches, LonePhotoFuser([model.card for model in models], first_id))

    notes = list(viewpoint.notes)
    for model, branch in zip(models, branches, strict=True):
        notes += photo_notes(model.card, source.names, branch.hindrances)
    return Outcome(
        kind="photos",
        fused=fused,
        frames=source.taken,
        tiles=tiles_of(branches),
        notes=[*notes, *_alone_notes(photos, viewpoint.is_closeup)],
        shortfalls=this_pass.shortfalls,
        was_ended=bool(this_pass.shortfalls),
        unjudged=least_hindrances(each.hindrances for each in branches if viewpoint.suits(each.analysis.card)),
        field_remarks=list(filter(None, [balance.remark()])),
    )


def _yaw_notes(names: Sequence[str], trajectory: Trajectory) -> Iterator[str]:
    turned = [
        name
        for name, reading, pose in zip(names, trajectory.readings, trajectory.poses, strict=True)
        if reading.yaw is not None and not yaws_agree(reading.yaw, pose[YAW])
    ]
    if turned:
        yield f"The logged yaw of {len(turned)} photos, such as {turned[0]}, is wrong and was corrected."
    if unconfirmed := np.count_nonzero(~trajectory.knows_heading):
        yield (
            f"{unconfirmed} photos match none from another place, so nothing confirms their heading: "
            "their findings are points below the drone, with an error that reaches out to them."
        )


def _alone_notes(photos: Sequence[Photo], are_closeups: bool) -> Iterator[str]:
    if unplaced := sum(photo.record.lat is None for photo in photos):
        yield f"{unplaced} photos have no GPS position: their findings have pictures, but no place."
    if not are_closeups:
        yield (
            f"{len(photos)} aerial photos lack a position or a height, so each stands alone: ground that two of them "
            "show is counted twice. Give --height if you know it."
        )
