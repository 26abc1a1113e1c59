"""Draws the announced findings on a feed's frames, for the status page and the video."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import cv2
import numpy as np

from uavpipe.apps.live.landmarks import InView
from uavpipe.geometry.homography import project
from uavpipe.geometry.polygons import rings_of
from uavpipe.models.card import ModelCard
from uavpipe.products.colours import class_colours
from uavpipe.products.video.annotated import output_size_px
from uavpipe.products.video.annotator import Annotator
from uavpipe.products.video.canvas import Canvas
from uavpipe.products.video.overlay import Outlines, mapped
from uavpipe.sources.video.frame import Frame
from uavpipe.store.frames import as_jpeg

_SHORT_PX, _QUALITY = 720, 80
"""Enough to read the ids, and light enough to encode many feeds at once."""
_DRAWN_S = 60
"""What the model has not seen for this long may be gone, and is not drawn."""


@dataclass(frozen=True)
class Marks:
    """What to draw on a frame."""

    outlines: Outlines = field(default_factory=list)
    to_view: np.ndarray = field(default_factory=lambda: np.eye(3))
    """From the plane of the outlines to the frame's view."""


def as_marks(in_view: InView, now_s: float) -> Marks:
    """Make marks of the findings that were seen lately."""
    return Marks([(each.finding, rings_of(shape)) for each, shape in in_view if now_s - each.seen_s < _DRAWN_S])


class FeedAnnotator:
    """Annotates the frames of one feed."""

    def __init__(self, cards: Sequence[ModelCard], full_size: bool) -> None:
        classes = {name for card in cards for name in card.reported_classes}
        self._annotator, self._full_size = Annotator(class_colours(classes)), full_size

    def paint(self, frame: Frame, marks: Marks) -> np.ndarray:
        """Give a frame in RGB, with its marks."""
        rgb = frame.rgb(output_size_px(frame.size_px, self._full_size, _SHORT_PX)).copy()
        self._annotator.draw(Canvas(rgb), mapped(marks.outlines, partial(project, marks.to_view)), frame.size_px)
        return rgb

    def jpeg(self, frame: Frame, marks: Marks) -> bytes:
        """Give a frame as a JPEG, with its marks."""
        return as_jpeg(cv2.cvtColor(self.paint(frame, marks), cv2.COLOR_RGB2BGR), _QUALITY)
