"""Leaves cut out of their photos and stood upright, so that they can be painted on and put elsewhere."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from uavpipe.detections.lesions import measure_width_px
from uavpipe.training.leaves.labels import BLADE, LESION, find_best_path, find_upright_transform
from uavpipe.training.leaves.scene import resize_planes, warp_planes

_MAX_WIDTH_PX = 280
_MIN_SOLIDITY = 0.9
"""A blade is all but convex. A label that is not has run into the background."""
_MIN_ROW_SHARE = 0.5
"""Of the blade's width. Narrower rows at its ends were cut by the photo's edge."""


@dataclass(frozen=True)
class Blade:
    """One leaf, with its veins upright."""

    planes: np.ndarray
    """As those of a labelled photo."""
    class_name: str
    width_px: float
    lines_px: np.ndarray
    """For each row, the columns of its left edge, its midrib and its right edge."""


def cut_out(photo: np.ndarray, class_name: str) -> Blade | None:
    """Cut the blade out of a labelled photo, if its outline is sound."""
    mask = np.ascontiguousarray(photo[..., BLADE])
    if mask.mean() < 10 or (mask > 0).sum() < _MIN_SOLIDITY * cv2.contourArea(cv2.convexHull(cv2.findNonZero(mask))):
        return None
    zoom = min(_MAX_WIDTH_PX / measure_width_px(mask), 1)
    photo = resize_planes(photo, zoom, zoom)
    planes = warp_planes(photo, *find_upright_transform(photo, photo[..., BLADE]))
    planes[..., BLADE] = cv2.erode(planes[..., BLADE], np.ones((3, 3), np.uint8))
    widths_px = (planes[..., BLADE] > 127).sum(1)
    rows = np.flatnonzero(widths_px > _MIN_ROW_SHARE * np.percentile(widths_px[widths_px > 0], 70))
    planes = planes[rows[0] : rows[-1] + 1]
    columns = np.flatnonzero(planes[..., BLADE].any(0))
    planes = np.pad(planes[:, columns[0] : columns[-1] + 1], [(0, 0), (2, 2), (0, 0)])
    return Blade(planes, class_name, measure_width_px(planes[..., BLADE]), _lines_px(planes))


def measure_lesion_fraction(planes: np.ndarray) -> float:
    """Return the fraction of the blade in `planes` that lesions cover."""
    return float(planes[::2, ::2, LESION].sum() / max(planes[::2, ::2, BLADE].sum(), 1))


def resize_blade(blade: Blade, max_width_px: float) -> Blade:
    """Shrink `blade` to `max_width_px`, if it is wider."""
    zoom = float(max_width_px) / blade.width_px
    if zoom >= 1:
        return blade
    planes = resize_planes(blade.planes, zoom, zoom)
    rows = np.linspace(0, len(blade.planes) - 1, len(planes)).astype(int)
    return replace(blade, planes=planes, width_px=zoom * blade.width_px, lines_px=zoom * blade.lines_px[rows])


def crop_rows(blade: Blade, start: int, stop: int) -> Blade:
    """Return the rows of `blade` from `start` to before `stop`."""
    return replace(blade, planes=blade.planes[start:stop], lines_px=blade.lines_px[start:stop])


def find_lesion_free_segment(blade: Blade) -> Blade | None:
    """Return the longest run of rows without lesions as a healthy blade, if it is longer than the blade is wide."""
    lesion_rows = np.flatnonzero((blade.planes[..., LESION] > 127).sum(1) > 1)
    if len(lesion_rows) < 0.1 * blade.width_px:  # the lesion mask has missed the lesion
        return None
    margin = round(0.25 * blade.width_px)
    bounds = np.concatenate([[-margin], lesion_rows, [len(blade.planes) + margin]])
    index = np.diff(bounds).argmax()
    start, stop = bounds[index] + margin, bounds[index + 1] - margin
    return replace(crop_rows(blade, start, stop), class_name="healthy") if stop - start > blade.width_px else None


def remove_mottle(blade: Blade, rng: np.random.Generator) -> Blade:
    """Return a healthy blade with the colours of `blade`: its lamina is blurred along the veins, beside the midrib."""
    rgb, mask = blade.planes[..., :BLADE].astype(np.float32), blade.planes[..., BLADE].astype(np.float32) / 255
    distance = np.abs(np.arange(rgb.shape[1], dtype=np.float32) - blade.lines_px[:, 1:2]) / np.float32(blade.width_px)
    lamina = mask * (25 * (distance - 0.08)).clip(0, 1)
    kernel_px = (1, round(blade.width_px * rng.uniform(0.7, 1.5)))
    weights = cv2.blur(lamina, kernel_px) + 1e-4
    blurred = cv2.blur(rgb * lamina[..., None], kernel_px) / weights[..., None]
    blurred += rng.uniform(0, 2.5) * rng.standard_normal(mask.shape, np.float32)[..., None]
    planes = blade.planes.copy()
    planes[..., :BLADE] = cv2.convertScaleAbs(cv2.blendLinear(blurred, rgb, lamina, 1 - lamina))
    return replace(blade, planes=planes, class_name="healthy")


def _lines_px(planes: np.ndarray) -> np.ndarray:
    """Find the edges, and the midrib as the pale or red line near the middle."""
    inside, columns = planes[..., BLADE] > 127, np.arange(planes.shape[1])
    left, right = inside.argmax(1), planes.shape[1] - inside[:, ::-1].argmax(1)
    off_middle = np.abs(columns - (left + right)[:, None] / 2) / (right - left).max()
    paleness = cv2.blur(planes[..., 0] / 255 + planes[..., 2] / 255 + planes[..., LESION] / 800, (7, 3)) * inside
    midrib = find_best_path(20 * paleness - 60 * (off_middle - 0.12).clip(0))
    return np.column_stack([left, midrib.clip(left + 0.5, right - 0.5), right]).astype(np.float32)
