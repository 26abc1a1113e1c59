"""Paints patches of yellow, purple or dry leaves onto a crop. Only the first two are symptoms."""

import colorsys
from dataclasses import dataclass, replace

import cv2
import numpy as np
import shapely

from bundled.canopy import palette
from bundled.canopy.crops import Crop
from bundled.canopy.ground import filled, mixed
from simulate.noise import smooth_noise
from simulate.patches import blob
from uavpipe.geometry.masks import mask_to_polygon
from uavpipe.geometry.polygons import largest_part

CLASSES = ("yellowing", "purpling")
_DRY_SHARE, _VAST_SHARE = 0.13, 0.16
_MIN_COVER, _CLOSED_COVER, _MIN_LEAVES_PX = 0.16, 0.7, 120
_MIN_ON_CROP = 0.55
_MIN_HUE_TURN_DEG, _MIN_FROM_SOIL = 22, 0.1
_ROW_GAP_PX, _APART_PX, _MIN_AREA_PX = 25, 21, 150


@dataclass(frozen=True)
class Painted:
    crop: Crop
    outlines_px: list[shapely.Polygon]
    class_ids: list[int]
    strengths: np.ndarray
    """(y, x, classes): how far the leaves have turned."""


def paint_patches(crop: Crop, count: int, rng: np.random.Generator) -> Painted:
    """Try `count` places. A patch spans the ground between rows, but not a bare spot, and keeps off the others."""
    side_px = len(crop.cover)
    leafy = (cv2.blur(crop.cover, (5, 5)) > 0.25).astype(np.uint8)
    free = cv2.morphologyEx(leafy, cv2.MORPH_CLOSE, np.ones((_ROW_GAP_PX,) * 2, np.uint8)).astype(np.uint8)
    leaf_rgb, outlines_px, class_ids = crop.leaf_rgb, [], []
    strengths = np.zeros((side_px, side_px, len(CLASSES)), np.float32)
    usual_rgb = np.average(leaf_rgb[::4, ::4], axis=(0, 1), weights=crop.cover[::4, ::4] + 1e-6).astype(np.float32)
    for number in range(count):
        is_vast = number == 0 and rng.random() < _VAST_SHARE
        radius_px = np.exp(rng.uniform(*np.log((100, 380) if is_vast else (8, 70))))
        drawn = filled(blob(rng.uniform(0, side_px, 2), radius_px, rng), side_px).astype(np.uint8)
        on_crop = drawn & free
        outline_px = largest_part(mask_to_polygon(on_crop))
        class_id, severity = int(rng.integers(len(CLASSES))), np.float32(rng.uniform(0.55, 1))
        colour = palette.symptom(CLASSES[class_id], usual_rgb, rng).astype(np.float32)
        if outline_px.area < max(_MIN_AREA_PX, _MIN_ON_CROP * drawn.sum()) or not _would_show(
            crop, on_crop, usual_rgb, usual_rgb + severity * (colour - usual_rgb)
        ):
            continue
        inside = filled(shapely.Polygon(outline_px.exterior), side_px)
        free[cv2.dilate(inside.astype(np.uint8), np.ones((2 * _APART_PX + 1,) * 2, np.uint8)) > 0] = 0
        uptake = 1 + np.float32(rng.uniform(0, 0.25)) * smooth_noise(inside.shape, rng.uniform(1, 8), rng)
        strength = cv2.GaussianBlur(inside, (0, 0), rng.uniform(0.7, min(radius_px / 3, 8))) * uptake
        if rng.random() < _DRY_SHARE:
            leaf_rgb = mixed(leaf_rgb, palette.straw(rng) * (usual_rgb.max() / 0.54), strength.clip(0, 1))
            continue
        strength = (strength * severity).clip(0, 1)
        leaf_rgb = mixed(leaf_rgb, colour, strength)
        strengths[..., class_id] += strength
        outlines_px.append(outline_px)
        class_ids.append(class_id)
    return Painted(replace(crop, leaf_rgb=leaf_rgb), outlines_px, class_ids, strengths)


def _would_show(crop: Crop, patch: np.ndarray, healthy_rgb: np.ndarray, turned_rgb: np.ndarray) -> bool:
    """Tell whether enough leaves would differ from healthy ones and from the soil. Else a gap would pass for one."""
    cover = cv2.mean(crop.cover, patch)[0]
    if cover < _MIN_COVER or cover * patch.sum() < _MIN_LEAVES_PX:
        return False
    soil_rgb = np.array(cv2.mean(crop.rest, patch)[:3]) / max(1 - cover, 0.01)
    healthy_deg, turned_deg = (360 * colorsys.rgb_to_hsv(*rgb)[0] for rgb in (healthy_rgb, turned_rgb))
    stands_out = cover > _CLOSED_COVER or np.linalg.norm(soil_rgb - turned_rgb) > _MIN_FROM_SOIL
    return bool(stands_out and abs(healthy_deg - turned_deg) >= _MIN_HUE_TURN_DEG)
