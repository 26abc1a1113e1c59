"""Derives a blade mask and a lesion mask from a photo that has only a class label. Both are model-labelled."""

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes, gaussian_filter

from uavpipe.detections.lesions import measure_width_px
from uavpipe.models.lesion_maps import LESION_FREE_CLASSES

BLADE, LESION = 3, 4
"""Indices of the mask planes of a labelled photo, after red, green and blue."""
_TRACED_PIXEL_COUNT = 50_000
"""A photo is resized to this many pixels to trace the blade's edges."""
_MAX_BACKGROUND_SCORE = -0.6
"""Upper bound of the leaf score that is taken as background, for a photo that shows almost none."""
_EDGE_GAIN = 3.5
"""Gain of a traced path for each row in which it follows a clear edge."""
_STEP_COST = 2.5
"""Cost of a traced path for each step to a neighbouring column."""
_OFFSET_COST = 6
"""Cost of a traced edge for each half blade width that it lies outside its expected band."""
_MIN_SPOT_CONTRAST = 7
"""CIELAB distance between a spot and the blade around it."""
_MIN_RED_A = 6
_MIN_YELLOW_A = -7
"""CIELAB a* above which tissue is not green."""


def label_photo(rgb: np.ndarray, leaf_scores: np.ndarray, class_name: str) -> np.ndarray:
    """Return (y, x, 2) bytes: the masks of the main blade in `rgb` and of that blade's lesions.

    `leaf_scores` covers the photo at any resolution. It is about 1 on leaves and -1 on the background.
    """
    blade = _trace_blade(rgb, leaf_scores)
    return np.dstack([blade, np.zeros_like(blade) if class_name in LESION_FREE_CLASSES else _mark_lesions(rgb, blade)])


def find_upright_transform(picture: np.ndarray, blade: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
    """Return the 2 x 3 matrix that makes the veins of `blade` vertical, and the size of the rotated `picture`."""
    grey = cv2.GaussianBlur(picture[..., 1].astype(np.float32), (0, 0), 1)
    slopes = (cv2.Sobel(grey, -1, 1, 0) + 1j * cv2.Sobel(grey, -1, 0, 1))[blade > 0]
    across_deg = np.degrees(np.angle((slopes**2 / (np.abs(slopes) + 1)).sum())) / 2
    matrix, (height, width) = cv2.getRotationMatrix2D((0, 0), across_deg, 1), grey.shape
    corners = np.array([[0, 0], [width, 0], [0, height], [width, height]]) @ matrix[:, :2].T
    matrix[:, 2] = -corners.min(0)
    width, height = np.ptp(corners, axis=0).astype(int).tolist()
    return matrix, (width, height)


def _trace_blade(rgb: np.ndarray, leaf_scores: np.ndarray) -> np.ndarray:
    """Take the largest region of high `leaf_scores`, and trace its two edges in `rgb` from end to end."""
    zoom = np.sqrt(_TRACED_PIXEL_COUNT / np.prod(rgb.shape[:2]))
    small = cv2.resize(rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    leaf_scores = cv2.resize(leaf_scores, small.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    low, high = np.percentile(leaf_scores, [10, 98])
    low = min(low, _MAX_BACKGROUND_SCORE)
    support = ((leaf_scores - low) / (high - low) - 0.52).clip(-0.3, 0.3)
    rough = _keep_largest_component(support > 0)
    matrix, size_px = find_upright_transform(small, rough)
    planes = np.dstack([cv2.cvtColor(small, cv2.COLOR_RGB2LAB), np.where(rough, support, -np.abs(support))])
    rotated = cv2.warpAffine(planes.astype(np.float32), matrix, size_px, borderMode=cv2.BORDER_REPLICATE)
    inside = cv2.warpAffine(np.ones(rough.shape, np.float32), matrix, size_px)
    slopes = cv2.blur(cv2.Sobel(rotated[..., :3], -1, 1, 0), (1, 5)) * (0.4, 1, 1)
    edges = np.tanh(np.linalg.norm(slopes, axis=-1) / 40) * inside
    covered = np.cumsum(rotated[..., 3] * inside, axis=1)
    columns, depth_px = (
        np.arange(size_px[0]),
        cv2.distanceTransform(cv2.warpAffine(rough, matrix, size_px), cv2.DIST_L2, 3),
    )
    rows = np.arange(size_px[1])
    middle = np.polyval(np.polyfit(rows, depth_px.argmax(1), 1, w=depth_px.max(1) ** 2 + 1e-3), rows)
    half_widths = (columns - middle[:, None]) / depth_px.max()
    left, right = (
        find_best_path(side * covered + _EDGE_GAIN * edges - _OFFSET_COST * _measure_offset(side * half_widths))[
            :, None
        ]
        for side in (-1, 1)
    )
    strip = (np.minimum(columns - left, right - columns) + 0.5).clip(0, 1).astype(np.float32)
    matrix[:, :2] *= zoom
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    return 255 * _keep_largest_component(cv2.warpAffine(strip, matrix, rgb.shape[1::-1], flags=flags) > 0.5)


def _measure_offset(half_widths: np.ndarray) -> np.ndarray:
    """Return how far `half_widths`, measured from the blade's axis, lie outside the band that holds its edge."""
    return 10 * (0.15 - half_widths).clip(0) + (half_widths - 1.3).clip(0)


def find_best_path(gains: np.ndarray) -> np.ndarray:
    """Return a column for each row: the smooth path from top to bottom with the largest sum of `gains`."""
    totals, columns, came_from = gains[0], np.arange(gains.shape[1]), []
    for row in gains[1:]:
        padded = np.pad(totals, 1, constant_values=-np.inf)
        options = np.stack([padded[:-2] - _STEP_COST, totals, padded[2:] - _STEP_COST])
        came_from.append(columns + options.argmax(0) - 1)
        totals = options.max(0) + row
    path = [totals.argmax()]
    for origins in reversed(came_from):
        path.append(origins[path[-1]])
    return gaussian_filter(np.array(path[::-1], float), 7, mode="nearest")


def _keep_largest_component(mask: np.ndarray) -> np.ndarray:
    count, parts = cv2.connectedComponents(mask.astype(np.uint8))
    largest = np.bincount(parts.ravel().astype(int), minlength=2)[1:].argmax() + 1
    return binary_fill_holes(parts == largest if count > 1 else mask).astype(np.uint8)


def _mark_lesions(rgb: np.ndarray, blade: np.ndarray) -> np.ndarray:
    """Mark spots that are redder or darker than the blade around them, and tissue that is red, yellow or dead."""
    lab, across_px = cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB), measure_width_px(blade)
    around = cv2.medianBlur(lab, 2 * round(np.clip(across_px / 12, 4, 20)) + 1).astype(np.float32)
    lab = cv2.GaussianBlur(lab.astype(np.float32), (0, 0), 0.8)
    darker, redder = (around - lab)[..., 0].clip(0) / 2.55, (lab - around)[..., 1]
    lightness, a, b = lab[..., 0] / 2.55, lab[..., 1] - 128, lab[..., 2] - 128
    spots = (redder > 2) & (redder - (lab - around)[..., 0].clip(0) / 4 + 0.4 * darker > _MIN_SPOT_CONTRAST)
    yellow = (a > _MIN_YELLOW_A) & (b > 27) & (lightness > 40)
    inner = cv2.erode(blade, np.ones((2 * round(across_px / 50) + 3,) * 2, np.uint8)) > 0
    return (255 * (inner & (spots | (a > _MIN_RED_A) | yellow))).astype(np.uint8)
