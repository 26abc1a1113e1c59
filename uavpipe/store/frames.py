"""Keeps what the models were shown, so that pictures, the mosaic and training tiles need no second decode."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely

from uavpipe.geometry.camera import px_to_view
from uavpipe.geometry.homography import resizing, scale_at, translation, warp
from uavpipe.geometry.raster import Raster

_MARGIN_MODEL_PX = 48
"""Around what was looked at, so that a finding at its edge has surroundings in its picture."""
_FINER_THAN_MODEL = 4
"""A person needs more detail than a model does. A picture keeps up to this many times the model's."""
_QUALITY = 88


@dataclass(frozen=True)
class StoredFrame:
    number: int
    to_view: np.ndarray
    """From its pixels to the view of the frame or photo."""


def stored_frame_path(folder: Path, number: int) -> Path:
    """Give the file of a stored frame."""
    return folder / f"{number}.jpg"


class FrameStore:
    def __init__(self, folder: Path) -> None:
        self._folder, self._count = folder, 0
        self.has_room = True

    def keep(self, raster: Raster, window: shapely.Geometry, view_to_model: np.ndarray) -> StoredFrame | None:
        """Store a window of an image's view. None if the disk is full, which must not cost findings."""
        to_view = px_to_view(raster.size_px)
        window_px: shapely.Geometry = warp(np.linalg.inv(to_view), window)
        zoom = float(scale_at(view_to_model @ to_view, shapely.get_coordinates(window_px)).min())
        margin_px = _MARGIN_MODEL_PX / min(zoom, 1) * np.array([[-1], [1]])
        low_px, high_px = (np.reshape(window_px.bounds, (2, 2)) + margin_px).clip(0, raster.size_px).astype(int)
        shrink = int(np.clip(np.ceil(1 / (zoom * _FINER_THAN_MODEL)), 1, (high_px - low_px).min()))
        size_px = (high_px - low_px) // shrink
        (left, top), (right, bottom) = low_px, low_px + size_px * shrink
        shrunk = raster.shrunk((left, top, right, bottom), shrink)
        self._count += 1
        path = stored_frame_path(self._folder, self._count)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(as_jpeg(cv2.cvtColor(shrunk, cv2.COLOR_RGB2BGR), _QUALITY))
        except OSError:
            path.unlink(missing_ok=True)
            self.has_room = False
            return None
        return StoredFrame(self._count, to_view @ translation(left, top) @ resizing(shrink, shrink))


def as_jpeg(bgr: np.ndarray, quality: int) -> bytes:
    """Encode a picture as a JPEG."""
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def read_bgr(path: Path, flags: int = cv2.IMREAD_COLOR) -> np.ndarray | None:
    """Read a picture that a run wrote. None if it was deleted or damaged since."""
    data = np.fromfile(path, np.uint8) if path.is_file() else np.empty(0, np.uint8)
    return cv2.imdecode(data, flags) if data.size else None
