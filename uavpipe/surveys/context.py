"""What a survey works with, and what it gives back."""

import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import shapely

from uavpipe.analyses.observe import YoloAnalysis
from uavpipe.analyses.yolo.model import Model
from uavpipe.detections.observation import Observation
from uavpipe.device import Device
from uavpipe.fusion.findings import Fused
from uavpipe.localise.keyframes import KeyframeImages
from uavpipe.localise.views import AnyView
from uavpipe.models.card import ModelCard
from uavpipe.pipeline import Branch, Fuser, Localiser, Planner, process
from uavpipe.products.video.annotated import Drawing
from uavpipe.quality.balance import WhiteBalance
from uavpipe.quality.hindrances import Hindrances
from uavpipe.settings import Settings
from uavpipe.sources.image import SourceImage
from uavpipe.sources.video.frame import Frame
from uavpipe.store.folder import RunFolder
from uavpipe.store.manifest import SourceKind
from uavpipe.store.poses import StoredPose
from uavpipe.support.progress import Timer, progress_bar
from uavpipe.support.stopping import out_of_time
from uavpipe.surveys.view import Viewpoint, stated_viewpoint


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What came of some footage."""

    kind: SourceKind
    fused: Fused
    frames: int
    frames_skipped: int = 0
    """Those that there was no need to decode."""
    tiles: dict[str, int]
    """By each model that the footage's view suited."""
    notes: list[str]
    shortfalls: list[str] = field(default_factory=list)
    """Why not all of the footage was looked at."""
    was_ended: bool = False
    """By a stop or a full disk."""
    unjudged: Hindrances = field(default_factory=dict)
    """The share of the footage that no model could judge, by cause."""
    field_remarks: Sequence[str] = ()
    """On the field as a whole. Users know them as observations."""
    poses: Sequence[StoredPose] = ()
    drawing: Drawing | None = None
    path_m: shapely.Geometry | None = None
    unverified_heading_m: shapely.Geometry = field(default_factory=shapely.Polygon)
    """Ground that was mapped by a logged yaw alone, as in a hover. It may be rotated about the drone."""
    """Of the drone or the robot."""
    recorded: datetime | None = None
    """By the camera's clock."""
    duration_s: float | None = None
    """Of the video that was surveyed."""
    log_path: Path | None = None
    """The log that was used."""
    refused_log: str | None = None
    """The note that says why a log was not."""


@dataclass(frozen=True, kw_only=True)
class RunContext:
    """All that a run's stages share."""

    settings: Settings
    models: Sequence[Model]
    crop_cards: Sequence[ModelCard]
    """Of cover, greenness and rows, as far as they are asked for."""
    fields: Sequence[shapely.Geometry]
    """The user's boundaries, in longitude and latitude."""
    device: Device
    folder: RunFolder
    stop: threading.Event
    timer: Timer
    shows_progress: bool

    def stated_viewpoint(self, airborne: bool) -> Viewpoint | None:
        """Tell whether the footage is aerial or close up, unless only its pictures can."""
        return stated_viewpoint(self.models, self.settings.camera, airborne, bool(self.crop_cards))

    def branch[View: AnyView](self, model: Model, planner: Planner[View], balance: WhiteBalance) -> Branch[View]:
        """Put a model behind its planner, with what it is shown kept in the run's folder."""
        return Branch(planner, YoloAnalysis(model, balance, self.folder.frame_store))


def tiles_of(branches: Iterable[Branch]) -> dict[str, int]:
    """Count the tiles that each branch's model looked at."""
    return {branch.analysis.card.name: branch.analysis.tiles for branch in branches}


class Pass:
    """One pass of the pipeline through recorded footage. It shows progress, and ends at a stop or a full disk."""

    def __init__(self, context: RunContext, label: str, frames: int | None) -> None:
        self._context, self._label, self._frames = context, label, frames
        self.shortfalls: list[str] = []
        """Why it ended early."""
        self._is_out_of_time: Callable[[], bool] = lambda: False
        self._most_findings, self._most_points = 0, 0

    def run[Item, View: AnyView, Cameras, Result](
        self,
        source: Iterable[Item],
        localiser: Localiser[Item, View, Cameras],
        branches: Sequence[Branch[View]],
        fuser: Fuser[View, Cameras, Result],
        is_due: Callable[[View], bool] = lambda view: True,
    ) -> Result:
        """Process the source."""
        with closing(self._guarded(source)) as guarded:
            return process(
                guarded,
                localiser,
                branches,
                fuser,
                is_due=lambda view: not self._is_out_of_time() and is_due(view),
                timer=self._context.timer,
                on_observation=self._count,
            )

    def _guarded[Item](self, source: Iterable[Item]) -> Generator[Item, None, None]:
        context = self._context
        with progress_bar(self._label, self._frames, context.shows_progress) as bar:
            for number, item in enumerate(source):
                frames, where = _extent_of(item)
                has_room = context.folder.reserve_for(findings=self._most_findings, points=self._most_points)
                if number and (context.stop.is_set() or not has_room):
                    cause = "The run was stopped" if has_room else "The disk filled up"
                    self.shortfalls = [f"{cause} at {where}; the rest was not looked at."]
                    self._is_out_of_time = out_of_time(context.stop) if has_room else lambda: True
                    return
                yield item
                bar.update(frames)

    def _count(self, observation: Observation) -> None:
        """Add up how many findings, and points in their outlines, there could be at most."""
        if not observation.is_recheck:
            outlines = observation.sure["outline"]
            self._most_findings += len(outlines)
            self._most_points += shapely.count_coordinates(outlines)


def _extent_of(item: object) -> tuple[int, str]:
    """Give the frames that an item of a source stands for, and where it starts."""
    if isinstance(item, KeyframeImages):
        return len(item.keyframe.to_key), f"{item.keyframe.time_s:.1f} s"
    if isinstance(item, Frame):
        return 1, f"{item.time_s:.1f} s"
    assert isinstance(item, SourceImage)
    return 1, item.source
