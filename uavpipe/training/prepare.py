"""Brings labelled pictures to the training scale, and cuts large ones into pieces."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask

from uavpipe.errors import InputError
from uavpipe.geometry.homography import resizing, translation, warp
from uavpipe.models.card import ModelCard
from uavpipe.quality.light import crop_colour, read_light, warmth_of
from uavpipe.sources.pictures import MAX_MEGAPIXELS, read_rgb
from uavpipe.tiling.resampling import PADDING_RGB
from uavpipe.training.labels.labelled import Labelled
from uavpipe.training.sample import Sample

_PIECE_TILES, _OVERLAP_TILES = 2, 0.25
"""Pieces overlap, so that most objects are whole in one of them."""
_LIGHT_SAMPLES_ACROSS = 320


def at_scale(picture: Labelled, classes: Sequence[str], zoom: float | None, tile_px: int) -> Sample:
    """Resize a labelled picture to the model's scale.

    With no `zoom`, the picture is a close-up, and its short side becomes one tile.
    """
    zoom = zoom or tile_px / min(picture.size_px)
    size_px = np.maximum(np.rint(np.array(picture.size_px) * zoom), 1).astype(int)
    if size_px.prod() > MAX_MEGAPIXELS * 1e6:
        raise InputError(f"At the model's scale, {picture.picture} would have over {MAX_MEGAPIXELS} megapixels.")
    rgb = cv2.resize(read_rgb(picture.picture), size_px, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    if picture.ignored_px:
        ignored_px = warp(resizing(*size_px / picture.size_px), picture.ignored_px)
        rgb[geometry_mask([ignored_px], rgb.shape[:2], Affine.translation(-0.5, -0.5), invert=True)] = PADDING_RGB
    outlines_px = np.array([label.outline_px for label in picture.labels], object)
    class_ids = np.array([classes.index(label.class_name) for label in picture.labels], int)
    sample = Sample(rgb, warp(resizing(*size_px / picture.size_px), outlines_px), class_ids)
    if picture.window_px is None:
        return sample
    left, top, right, bottom = np.rint(np.array(picture.window_px) * zoom).astype(int)
    return sample.warped(translation(-left, -top), (max(right - left, 1), max(bottom - top, 1)))


def in_standard_light(sample: Sample) -> Sample:
    """Bring a picture to the standard light. What lies outside its labels stands for the rest of the flight."""
    step = max(max(sample.rgb.shape) // _LIGHT_SAMPLES_ACROSS, 1)
    small, is_padding = sample.rgb[::step, ::step], (sample.rgb == PADDING_RGB).all(-1)
    is_shown = ~is_padding[::step, ::step]
    if not is_shown.any():
        return sample
    y, x = step * np.indices(is_shown.shape)
    is_other = is_shown & ~shapely.contains_xy(shapely.union_all(sample.outlines_px), x, y)
    warmth = warmth_of(crop_colour([read_light(small[is_other])] if is_other.any() else []))
    rgb = read_light(small[is_shown]).light(warmth).standardise(sample.rgb)
    rgb[is_padding] = PADDING_RGB
    return replace(sample, rgb=rgb)


def for_model(picture: Labelled, card: ModelCard, zoom: float | None) -> Sample:
    """Read a picture as the model is to see it."""
    sample = at_scale(picture, card.classes, zoom, card.tile_px)
    return in_standard_light(sample) if card.standard_light else sample


def pieces(sample: Sample, tile_px: int) -> Iterator[Sample]:
    """Cut a large picture into pieces that are quick to read.

    Each is larger than a tile, so that each epoch cuts it in other places.
    """
    sides_px = np.array(sample.rgb.shape[1::-1])
    overlap_px = _OVERLAP_TILES * tile_px
    counts = np.maximum(np.ceil((sides_px - overlap_px) / (_PIECE_TILES * tile_px - overlap_px)), 1).astype(int)
    width, height = np.minimum(np.ceil((sides_px + (counts - 1) * overlap_px) / counts), sides_px).astype(int)
    for top in np.rint(np.linspace(0, sides_px[1] - height, counts[1])):
        for left in np.rint(np.linspace(0, sides_px[0] - width, counts[0])):
            yield sample.warped(translation(-left, -top), (width, height))


class StoredSamples(Sequence[Sample]):
    """Pixels stay on the disk, so a data set can be larger than memory."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._entries: list[tuple[Path, Sample]] = []
        folder.mkdir(parents=True, exist_ok=True)

    def add(self, sample: Sample, times: int = 1) -> None:
        """Store a sample, to be drawn so many times an epoch."""
        path = self._folder / f"{len(self._entries)}.png"
        path.write_bytes(cv2.imencode(".png", sample.rgb[..., ::-1])[1].tobytes())
        self._entries += [(path, replace(sample, rgb=np.empty(0)))] * times

    def repeat_up_to(self, count: int) -> None:
        """Repeat the samples until there are at least `count`."""
        self._entries *= -(-count // len(self._entries))

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: int) -> Sample:  # type: ignore[override]
        path, sample = self._entries[index]
        return replace(sample, rgb=np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB)))
