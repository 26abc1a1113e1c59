"""Composes a training tile from labelled photos: (y, x, 5) bytes with the planes of `labels`."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
import shapely
import torch

from uavpipe.geometry.homography import project, resizing, scaling, translation
from uavpipe.models.lesion_maps import MAP_CELL_PX
from uavpipe.training.batches import Tensors, as_tensors
from uavpipe.training.leaves.labels import BLADE, LESION
from uavpipe.training.sample import Sample

CLASS_CELL_PX = 4
"""Side of a cell of a tile's class map."""
_MIN_LEAF_AREA_PX = 500
"""A leaf that shows fewer pixels gets no box."""
_MIN_LESION_AREA_PX = 6
_BLADE_GAP_KERNEL = np.ones((5, 5), np.uint8)
"""The blade map has a gap where two leaves touch, so that each connected component is one leaf."""


class Scene:
    """A square tile on which leaves are composited from back to front."""

    def __init__(self, background: np.ndarray, classes: Sequence[str], *, is_labelled: bool = True) -> None:
        """With `is_labelled` false, `background` shows healthy leaves that have no boxes or masks."""
        self._rgb: np.ndarray = background.astype(np.float32)
        self._classes, self._is_labelled = classes, is_labelled
        self._leaf_ids = np.zeros(background.shape[:2], np.uint8)
        self._lesions = np.zeros(background.shape[:2], np.float32)
        self._leaves: list[tuple[str, bool]] = []

    def add_leaf(
        self, planes: np.ndarray, class_name: str, opacity: np.ndarray, *, needs_lesions: bool = False
    ) -> None:
        """Composite `planes`, which have the tile's size. With `needs_lesions`, a leaf that shows none is healthy."""
        alpha = cv2.GaussianBlur(opacity.astype(np.float32) / 255, (0, 0), 0.6) ** 2
        self._rgb = cv2.blendLinear(planes[..., :BLADE].astype(np.float32), self._rgb, alpha, 1 - alpha)
        self._leaves.append((class_name, needs_lesions))
        on_blade = planes[..., BLADE] > 127
        np.copyto(self._leaf_ids, len(self._leaves), where=on_blade)
        np.copyto(self._lesions, planes[..., LESION] / np.float32(255), where=on_blade)

    def to_tensors(self, augment: Callable[[np.ndarray], np.ndarray]) -> Tensors:
        """Return the tile with its boxes, its maps of blade and lesions, and its class map.

        `augment` takes and returns RGB bytes. The class map has `len(classes)` where there is no leaf.
        """
        boxes, class_ids, class_map = [], [], np.full_like(self._leaf_ids, len(self._classes), np.int16)
        for leaf_id, (name, needs_lesions) in enumerate(self._leaves, 1):
            if np.count_nonzero(visible := self._leaf_ids == leaf_id) >= _MIN_LEAF_AREA_PX:
                is_healthy = needs_lesions and self._lesions[visible].sum() < _MIN_LESION_AREA_PX
                left, top, width, height = cv2.boundingRect(visible.astype(np.uint8))
                boxes.append(shapely.box(left - 0.5, top - 0.5, left + width - 0.5, top + height - 0.5))
                class_ids.append(self._classes.index("healthy" if is_healthy else name))
                class_map[visible] = class_ids[-1]
        rgb = augment(cv2.convertScaleAbs(self._rgb))
        tile = as_tensors(Sample(rgb, np.array(boxes, object), np.array(class_ids, int)), 16)
        blade = (self._leaf_ids > 0) & (cv2.dilate(self._leaf_ids, _BLADE_GAP_KERNEL) == self._leaf_ids)
        maps = [
            cv2.resize(plane, None, fx=1 / MAP_CELL_PX, fy=1 / MAP_CELL_PX, interpolation=cv2.INTER_AREA)
            for plane in (blade.astype(np.float32), self._lesions)
        ]
        return tile | {
            "maps": torch.from_numpy(np.stack(maps)).half(),
            "classes": torch.from_numpy(class_map[::CLASS_CELL_PX, ::CLASS_CELL_PX].copy()),
            "is_labelled": torch.tensor(self._is_labelled),
        }


def crop_photo(
    photo: np.ndarray, tile_px: int, zoom_range: tuple[float, float], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the planes of a random tile of `photo`, and the mask of the part of the tile that the photo covers.

    A zoom of 1 fits the photo's short side to the tile, as a run does.
    """
    size_px = np.array(photo.shape[1::-1])
    zoom = tile_px / size_px.min() * np.exp(rng.triangular(np.log(zoom_range[0]), 0, np.log(zoom_range[1])))
    zooms = zoom * np.sqrt(size_px.min() / size_px) ** (2 * (rng.random() < 0.2))  # some photos are resized to a square
    slack_px = np.maximum(size_px - tile_px / zooms, 0) / 2 + 0.08 * tile_px / zooms
    focus_px = np.clip(sample_focus_px(photo, rng), size_px / 2 - slack_px, size_px / 2 + slack_px)
    angle_deg = 90 * rng.integers(4) + rng.uniform(-30, 30) * rng.integers(2)
    to_tile = make_transform(focus_px, zooms * (rng.choice([-1, 1]), 1), angle_deg, np.full(2, tile_px / 2))
    corners_px = project(to_tile, np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (size_px - 1))
    covered = cv2.fillConvexPoly(np.zeros((tile_px, tile_px), np.uint8), np.rint(corners_px).astype(np.int32), 255)
    return warp_to_tile(photo, to_tile, tile_px), covered


def make_transform(focus_px: np.ndarray, zooms: np.ndarray, angle_deg: float, target_px: np.ndarray) -> np.ndarray:
    """Return the 3 x 3 matrix that scales by `zooms` (x, y), rotates, and moves `focus_px` to `target_px`."""
    rotation = np.vstack([cv2.getRotationMatrix2D((0, 0), float(angle_deg), 1), (0, 0, 1)])
    return translation(*target_px) @ rotation @ scaling(*zooms) @ translation(*-focus_px)


def warp_to_tile(planes: np.ndarray, to_tile: np.ndarray, tile_px: int) -> np.ndarray:
    """Map `planes` through the affine matrix `to_tile`, without aliasing."""
    corners_px = project(np.linalg.inv(to_tile), tile_px * np.array([(0, 0), (1, 0), (1, 1), (0, 1)]))
    size_px = np.array(planes.shape[1::-1])
    left, top = np.clip(corners_px.min(0) - 4, 0, size_px - 1).astype(int)
    right, bottom = np.clip(corners_px.max(0) + 4, (left + 1, top + 1), size_px).astype(int)
    crop, to_tile = planes[top:bottom, left:right], to_tile @ translation(left, top)
    zooms = np.minimum(1.3 * np.linalg.norm(to_tile[:2, :2], axis=0), 1)
    if zooms.min() < 1:
        full_size_px, crop = np.array(crop.shape[1::-1]), resize_planes(crop, *zooms)
        to_tile = to_tile @ resizing(*full_size_px / crop.shape[1::-1])
    return warp_planes(crop, to_tile, (tile_px, tile_px))


def sample_focus_px(planes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a random (x, y) on a lesion or, if there is none, on the blade, so that a crop shows its class."""
    for plane, step in ((LESION, 2), (BLADE, 8)):
        mask = planes[::step, ::step, plane] > 127
        if len(indices := np.flatnonzero(mask)) > 5:
            return step * np.array(np.unravel_index(rng.choice(indices), mask.shape)[::-1], float)
    return np.array(planes.shape[1::-1]) / 2


def resize_planes(planes: np.ndarray, zoom_x: float, zoom_y: float) -> np.ndarray:
    """Scale the five `planes`."""
    size_px = max(round(planes.shape[1] * zoom_x), 1), max(round(planes.shape[0] * zoom_y), 1)
    return _apply_to_planes(planes, lambda plane: cv2.resize(plane, size_px, interpolation=cv2.INTER_AREA))


def warp_planes(planes: np.ndarray, matrix: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """Map the five `planes` through an affine `matrix`, with zeros beyond their edges."""
    return _apply_to_planes(planes, lambda plane: cv2.warpAffine(plane, matrix[:2], size_px))


def _apply_to_planes(planes: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """OpenCV's geometric transforms take at most four channels."""
    return cv2.merge([function(plane) for plane in cv2.split(planes)])
