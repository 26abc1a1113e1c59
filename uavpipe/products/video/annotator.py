"""How outlines, ids and the legend look on a frame."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import shapely

from uavpipe.geometry.camera import px_to_view
from uavpipe.geometry.homography import project
from uavpipe.geometry.polygons import polygonal
from uavpipe.products.colours import as_rgb
from uavpipe.products.video.canvas import Canvas
from uavpipe.products.video.lettering import text_mask
from uavpipe.products.video.overlay import Outlines, mapped
from uavpipe.results import Finding
from uavpipe.support.pages import spoken

_TEXT_SHARE = 1 / 36
"""Of the picture's long side. On a phone that is 390 px wide, that makes letters of 11 px."""
_MOST_LARGE_IDS, _SMALL = 16, 0.35
"""More would cover the crop. The other findings' ids are this much smaller."""
_MAX_LEGEND_ROWS, _MAX_NAME = 8, 28
_LARGE_OUTLINE = 4
"""In heights of the text. A larger outline has its id in the middle of what is visible."""


class Annotator:
    def __init__(self, colours: Mapping[str, str]) -> None:
        """`colours` are those of the classes to draw."""
        self._colours = {name: as_rgb(colour) for name, colour in colours.items()}

    def draw(self, canvas: Canvas, outlines: Outlines, source_px: Sequence[int]) -> None:
        """Draw the legend, and outlines that are in the view of a frame of this size."""
        to_px = np.linalg.inv(px_to_view(canvas.size_px, source_px[1] / source_px[0]))
        text_px, labels = max(round(_TEXT_SHARE * max(canvas.size_px)), 12), []
        for finding, rings_px in mapped(outlines, partial(project, to_px)):
            is_known = rings_px and finding.class_name in self._colours
            if is_known and (corner_px := _label_corner(rings_px, canvas.size_px, text_px)):
                canvas.lines(rings_px, self._colours[finding.class_name], max(text_px / 18, 1.5))
                labels.append((finding, corner_px))
        self._ids(canvas, labels, text_px)
        self._legend(canvas, text_px)

    def _ids(self, canvas: Canvas, labels: Sequence[tuple[Finding, tuple[float, float]]], text_px: int) -> None:
        """Write the ids. The largest findings' are large, as far as they have room."""
        taken_px = np.empty((0, 2))
        for finding, corner_px in sorted(labels, key=lambda label: (-(label[0].area_m2 or 0), label[0].id)):
            text = str(finding.id)
            has_room = len(taken_px) < _MOST_LARGE_IDS
            if has_room := has_room and not (abs(taken_px - corner_px) < (len(text) * text_px, text_px)).all(1).any():
                taken_px = np.vstack([taken_px, corner_px])
            mask = text_mask(text, text_px if has_room else max(round(_SMALL * text_px), 9))
            canvas.label(mask, (corner_px[0], corner_px[1] - 1.3 * len(mask)), self._colours[finding.class_name])

    def _legend(self, canvas: Canvas, text_px: int) -> None:
        for row, name in enumerate(list(self._colours)[:_MAX_LEGEND_ROWS]):
            mask = text_mask(spoken(name)[:_MAX_NAME], text_px)
            canvas.label(mask, (text_px / 4, text_px * (0.25 + 1.3 * row)), self._colours[name])


def _label_corner(rings_px: list[np.ndarray], size_px: Sequence[int], text_px: int) -> tuple[float, float] | None:
    """Give the lower left corner of an outline's id, or None if the outline is out of the picture."""
    points_px = np.concatenate(rings_px)
    low_px, high_px = points_px.min(0), points_px.max(0)
    if (high_px < 0).any() or (low_px > size_px).any():
        return None
    if (high_px - low_px).max() < _LARGE_OUTLINE * text_px:
        return low_px[0], low_px[1]
    visible = polygonal(shapely.Polygon(max(rings_px, key=len))) & shapely.box(0, 0, *size_px)
    return visible.centroid.coords[0] if not visible.is_empty else None
