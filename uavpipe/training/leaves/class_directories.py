"""A data set that is a directory of photos for each class. A leaf model labels its blades and lesions."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import shapely

from uavpipe.analyses.yolo.detector import detect_on_grid
from uavpipe.analyses.yolo.model import Model
from uavpipe.errors import InputError
from uavpipe.geometry.camera import whole_picture
from uavpipe.geometry.homography import resizing, warp
from uavpipe.models.lesion_maps import MAPS
from uavpipe.sources.pictures import read_rgb
from uavpipe.support.pages import counted
from uavpipe.tiling.whole_image import closeup_zoom
from uavpipe.training.data_set import DataSet
from uavpipe.training.labels.labelled import Canvas, Label, Labelled, class_key
from uavpipe.training.leaves.labels import label_photo
from uavpipe.training.split import is_part_name

MIN_PHOTOS_PER_CLASS = 5
_MAX_SHORT_SIDE_PX = 672
"""Larger photos are resized to this, which is the scale that the lesion thresholds were set for."""
_MIN_BLADE_FRACTION = 0.01
"""Of a photo's area."""


class PhotoLabeller:
    """Derives each photo's masks with a model that has lesion maps, and keeps them as PNG bytes."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._encoded_masks: dict[Path, np.ndarray] = {}

    @property
    def has_photos(self) -> bool:
        """Whether `read_data_set` has labelled any photo."""
        return bool(self._encoded_masks)

    def read_data_set(self, directory: Path, paths: Sequence[Path]) -> DataSet:
        """Label the photos at `paths` by their subdirectories of `directory`. The model's classes come first."""
        known_classes = self._model.card.classes
        spelling = {class_key(name): name for name in known_classes}
        paths_by_class: dict[str, list[Path]] = {}
        for path in paths:
            names = [name for name in path.relative_to(directory).parent.parts if not is_part_name(name)]
            if not names:
                raise InputError(
                    f"{path} has no label file and is in no class directory. Move it to {directory}/CLASS."
                )
            key = class_key(names[0])
            paths_by_class.setdefault(spelling.setdefault(key, key), []).append(path)
        if len(paths_by_class) < 2:
            raise InputError(
                f"{directory} must have a directory of photos for at least two classes, such as healthy and the new "
                f"disease (got {', '.join(paths_by_class) or 'none'})."
            )
        pictures, notes = [], []
        for name, class_paths in paths_by_class.items():
            labelled = [picture for path in class_paths if (picture := self._label_picture(path, name))]
            if len(labelled) < MIN_PHOTOS_PER_CLASS:
                raise InputError(
                    f"The class {name} needs at least {MIN_PHOTOS_PER_CLASS} photos that show a cane leaf "
                    f"(got {len(labelled)} of {len(class_paths)})."
                )
            if skipped_count := len(class_paths) - len(labelled):
                notes.append(f"Left out {counted(skipped_count, 'photo')} of {name} in which no blade was found.")
            pictures += labelled
        if missing := [name for name in known_classes if name not in paths_by_class]:
            notes.append(
                f"No photos of {', '.join(missing)}: the model keeps them, but may confuse them with new classes."
            )
        return DataSet(directory, pictures, tuple(spelling.values()), notes)

    def read_planes(self, path: Path) -> np.ndarray:
        """Return a labelled photo as (y, x, 5) bytes: RGB, blade mask and lesion mask."""
        masks = np.asarray(cv2.imdecode(self._encoded_masks[path], cv2.IMREAD_COLOR))
        return np.dstack([_read_resized(path), masks[..., :2]])

    def _label_picture(self, path: Path, class_name: str) -> Labelled | None:
        rgb = _read_resized(path)
        found, px_to_grid = detect_on_grid(self._model, rgb, closeup_zoom(self._model.card, rgb.shape[:2]))
        region_px = warp(px_to_grid, whole_picture(rgb.shape[1::-1]))
        blade_probabilities = found.metadata[MAPS].crop(shapely.buffer(region_px, -0.1))[0]
        if (blade_probabilities > 0.5).mean() < _MIN_BLADE_FRACTION:
            return None
        masks = label_photo(rgb, 2 * blade_probabilities - 1, class_name)
        left, top, width, height = cv2.boundingRect(masks[..., 0].copy())
        if width * height < _MIN_BLADE_FRACTION * masks[..., 0].size:
            return None
        self._encoded_masks[path] = cv2.imencode(".png", masks[..., [0, 1, 0]])[1]
        size_px = Canvas(path, ()).size_px
        box_px = shapely.box(left - 0.5, top - 0.5, left + width - 0.5, top + height - 0.5)
        box_px = warp(resizing(*np.divide(size_px, rgb.shape[1::-1])), box_px)
        return Labelled(path, size_px, (Label(class_name, box_px, is_box=True),))


def _read_resized(path: Path) -> np.ndarray:
    rgb = read_rgb(path)
    zoom = min(_MAX_SHORT_SIDE_PX / min(rgb.shape[:2]), 1)
    return cv2.resize(rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
