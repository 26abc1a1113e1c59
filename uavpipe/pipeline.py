"""The one loop that `run`, `batch` and `watch` go through, and the interfaces of the parts that they plug into it.

    source -> localiser -> tile planner -> analysis -> fuser

Footage                      Localiser           Planner            Fuser
A recorded flight            FlightLocaliser     GroundGridPlanner  GroundFuser
Drone photos                 PhotoLocaliser      WholeViewPlanner   GroundFuser
An orthomosaic               MapLocaliser        WholeViewPlanner   GroundFuser
Video with no ground plane   FlowLocaliser       PicturePlanner     TrackingFuser
Lone photos                  LonePhotoLocaliser  PicturePlanner     LonePhotoFuser
A feed from above            LiveLocaliser       WholeViewPlanner   LiveGroundFuser
A feed with no ground plane  FlowLocaliser       PicturePlanner     LiveTrackingFuser
"""

from collections.abc import Callable, Iterable, Iterator, MutableSequence, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from uavpipe.detections.observation import Observation
from uavpipe.localise.views import AnyView
from uavpipe.models.card import ModelCard
from uavpipe.quality.hindrances import Hindrances
from uavpipe.support.progress import Timer
from uavpipe.tiling.request import Request
from uavpipe.tiling.usable import log_hindrances


class Localiser[Item, View, Cameras](Protocol):
    """Tells where the camera was. An `Item` is a frame, a keyframe with its frames, or a photo."""

    def localise(self, source: Iterable[Item]) -> Iterator[View]:
        """Yield the source's images, each with what is known of its camera so far."""

    def finish(self) -> Cameras:
        """Give the final cameras."""


class Planner[View](Protocol):
    """Chooses the tiles for one analysis."""

    hindrances: Hindrances
    """What kept the analysis from the latest view."""

    def plan(self, view: View) -> Iterator[Request]:
        """Yield what to look at now. Each request is observed and noted before the next is asked for."""

    def note(self, observation: Observation) -> None:
        """Learn what came of a request."""


class Analysis(Protocol):
    """Looks at tiles."""

    card: ModelCard
    """It states the analysis's viewpoint and its range of scales."""
    tiles: int
    """Those that it has looked at."""

    def observe(self, request: Request) -> Observation:
        """Look at the tiles of a request."""

    def release(self) -> None:
        """Free its memory."""


class Fuser[View, Cameras, Result](Protocol):
    """Makes findings of observations, each object once."""

    def add(self, view: View, observations: Sequence[Observation] | None) -> None:
        """Take the next view and its observations, which are None if it was not looked at."""

    def finish(self, cameras: Cameras) -> Result:
        """Give the result."""


@dataclass(frozen=True)
class Branch[View: AnyView]:
    """An analysis with its planner."""

    planner: Planner[View]
    analysis: Analysis
    hindrances: MutableSequence[Hindrances] = field(default_factory=list)
    """One for each view that was looked at."""


def process[Item, View: AnyView, Cameras, Result](
    source: Iterable[Item],
    localiser: Localiser[Item, View, Cameras],
    branches: Sequence[Branch[View]],
    fuser: Fuser[View, Cameras, Result],
    *,
    is_due: Callable[[View], bool],
    timer: Timer,
    on_observation: Callable[[Observation], None] = lambda observation: None,
) -> Result:
    """Take every image of a source through the stages. `is_due` picks the views to look at."""

    def look(view: View, branch: Branch[View]) -> Iterator[Observation]:
        for request in timer.timed("planning", branch.planner.plan(view)):
            with timer.stage("inference"):
                observation = branch.analysis.observe(request)
            branch.planner.note(observation)
            on_observation(observation)
            yield observation
        branch.hindrances.append(branch.planner.hindrances)
        log_hindrances(branch.analysis.card, view.image, branch.planner.hindrances)

    for view in localiser.localise(source):
        observations = [each for branch in branches for each in look(view, branch)] if is_due(view) else None
        with timer.stage("tracking"):
            fuser.add(view, observations)

    cameras = localiser.finish()
    for branch in branches:
        branch.analysis.release()  # each stage's memory goes before the next begins
    with timer.stage("tracking"):
        return fuser.finish(cameras)
