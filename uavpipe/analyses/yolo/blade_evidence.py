"""Measures two symptoms in a photo's own pixels, since both are lost at the network's resolution."""

import cv2
import numpy as np

BLADE_WIDTH_PX = 128
"""Every blade is resampled to this width. Lengths below are in these pixels."""
_EDGE_MARGIN_PX = 8
_PATCH_PX = 42
_LAMINA_PATCH_FRACTION = 0.6
"""The patches with the most even blue channel are used. The others hold the midrib."""
_FLECK_SIGMAS_PX = (0.7, 1.5)
"""Across and along the veins. Structure of one to four times this size counts as mottle."""
_MIN_VEIN_CONTRAST = 0.003
_MIN_RED_A = 8
"""CIELAB a* of a lesion. The lamina has about -15, and the midrib about 0."""
_MIN_RED_CONTRAST = 10
"""In a*, between a lesion and the median of the blade's centre band."""
_CENTRE_BAND_FRACTION = 0.6
"""A midrib lesion is at least this fraction of the blade's local half width from its edges."""
_MAX_LESION_WIDTH_PX = 32
"""Anything red that is wider is a finger or trash."""


def resample_blade(
    rgb: np.ndarray, points_px: np.ndarray, width_px: float, zoom: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the crop of `rgb` around a blade that is `BLADE_WIDTH_PX` wide, and each pixel's depth inside the blade.

    `points_px` and `width_px` describe the blade on a grid that is `rgb` scaled by `zoom`.
    """
    low_px, high_px = points_px.min(0), points_px.max(0) + 1
    mask = np.zeros((high_px - low_px)[::-1], np.uint8)
    mask[*(points_px - low_px).T[::-1]] = 255
    size_px = np.ceil((high_px - low_px) * BLADE_WIDTH_PX / width_px).astype(int).tolist()
    left, top = np.minimum(low_px / zoom, np.subtract(rgb.shape[1::-1], 1)).astype(int)
    right, bottom = np.ceil(high_px / zoom).astype(int)
    crop = rgb[top:bottom, left:right]
    crop = cv2.resize(crop, size_px, interpolation=cv2.INTER_AREA if crop.shape[1] > size_px[0] else cv2.INTER_LINEAR)
    is_blade = np.pad(cv2.resize(mask, size_px) > 127, 1).astype(np.uint8)
    return crop, cv2.distanceTransform(is_blade, cv2.DIST_L2, 3)[1:-1, 1:-1]


def measure_mottle(rgb: np.ndarray, depth_px: np.ndarray) -> float | None:
    """Return the contrast of pale flecks along the veins of a resampled blade. None if it shows too little lamina.

    It is the geometric mean of their contrast and of their ratio to the veins' contrast. The first is low on a smooth
    leaf, and the second on a leaf with strong veins. Neither depends on the leaf's colour.
    """
    patches = _extract_upright_patches(np.log(rgb.astype(np.float32) + 20), depth_px > _EDGE_MARGIN_PX)
    if not len(patches):
        return None
    blue_ranges, (across_px, along_px) = np.ptp(patches[..., 2].mean(1), axis=1), _FLECK_SIGMAS_PX
    ratios, contrasts = [], []
    for patch in patches[blue_ranges <= np.quantile(blue_ranges, _LAMINA_PATCH_FRACTION)]:
        green = _blur(patch[..., 1].copy(), across_px, along_px)
        green -= _blur(green, 4 * across_px, 0.01)
        veins = _blur(green, 0.01, 4 * along_px)
        ratios.append((green - veins).std() / (veins.std() + _MIN_VEIN_CONTRAST))
        contrasts.append(np.quantile(green - veins, 0.99))
    return float(np.sqrt(np.median(ratios) * np.median(contrasts)))


def measure_midrib_lesion_px(rgb: np.ndarray, depth_px: np.ndarray) -> int:
    """Return the area of the largest narrow red spot in the centre band of a resampled blade."""
    half_width_px = cv2.dilate(depth_px, np.ones((BLADE_WIDTH_PX // 2 + 1,) * 2, np.uint8))
    in_band = depth_px > np.maximum(_CENTRE_BAND_FRACTION * half_width_px, 2 * _EDGE_MARGIN_PX)
    if not in_band.any():
        return 0
    _, a, b = cv2.split(_blur(cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB).astype(np.float32), 0.8, 0.8) - 128)
    is_red = (a > max(_MIN_RED_A, np.median(a[in_band]) + _MIN_RED_CONTRAST)) & (b > 0) & (a > 0.3 * b)
    count, spots = cv2.connectedComponents(is_red.astype(np.uint8))
    spots = spots.astype(int)
    is_wide = 2 * cv2.distanceTransform(is_red.astype(np.uint8), cv2.DIST_L2, 3) > _MAX_LESION_WIDTH_PX
    areas_px = np.bincount(spots[in_band], minlength=count)
    areas_px[[0, *np.unique(spots[is_wide | (depth_px < _EDGE_MARGIN_PX)])]] = 0
    return int(areas_px.max())


def _extract_upright_patches(image: np.ndarray, is_inside: np.ndarray) -> np.ndarray:
    """Return (n, y, x, RGB) patches of `image` that lie in `is_inside`, each rotated so that its veins are vertical."""
    green = _blur(image[..., 1].copy(), 0.8, 0.8)
    slopes = cv2.Sobel(green, -1, 1, 0) + 1j * cv2.Sobel(green, -1, 0, 1)
    orientations, patches = slopes**2 / (np.abs(slopes) + 0.05) * is_inside, []
    for top in range(_PATCH_PX // 2, len(image) - _PATCH_PX, _PATCH_PX):
        for left in range(_PATCH_PX // 2, image.shape[1] - _PATCH_PX, _PATCH_PX):
            window = np.s_[top : top + _PATCH_PX, left : left + _PATCH_PX]
            if is_inside[window].all():
                angle_deg = np.degrees(np.angle(orientations[window].sum())) / 2
                to_patch = cv2.getRotationMatrix2D((left + _PATCH_PX / 2, top + _PATCH_PX / 2), float(angle_deg), 1)
                to_patch = to_patch + np.array([[0, 0, -left], [0, 0, _PATCH_PX / 2 - top]])
                size_px = _PATCH_PX, 2 * _PATCH_PX
                patches.append(cv2.warpAffine(image, to_patch, size_px, borderMode=cv2.BORDER_REFLECT))
    return np.array(patches)


def _blur(image: np.ndarray, sigma_x_px: float, sigma_y_px: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigmaX=sigma_x_px, sigmaY=sigma_y_px)
