"""The findings' pictures, made small enough to share the room that the report has left."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2

from uavpipe.store.frames import read_bgr
from uavpipe.support.pages import data_url

_MIN_BYTES, _MIN_SIDE_PX = 900, 32
"""A smaller picture shows nothing."""
_QUALITY, _BYTES_PER_PIXEL = 55, 0.25
"""The second is about what WebP takes at the first."""
_URL_PER_BYTE, _URL_BYTES = 4 / 3, 32
"""Base64, and the URL's head."""


def thumbnails(paths: Sequence[Path], room_bytes: float) -> list[str | None]:
    """Shrink pictures into data URLs. If there is no room for a useful picture of each, the last ones get none."""
    sizes = [path.stat().st_size if path.is_file() else 0 for path in paths]
    room_bytes = (room_bytes - _URL_BYTES * len(paths)) / _URL_PER_BYTE
    count = max(int(room_bytes / _MIN_BYTES), 0)
    with ThreadPoolExecutor(4) as pool:
        fitted = partial(_fitted, max_bytes=_fair_share(sizes[:count], room_bytes))
        return [*pool.map(fitted, paths[:count], sizes), *[None] * len(paths[count:])]


def _fair_share(sizes: Sequence[int], room_bytes: float) -> float:
    """Give the most that one picture may take, when those that need less leave the rest to the others."""
    for number, size in enumerate(sorted(sizes)):
        if size > (share := room_bytes / (len(sizes) - number)):
            return share
        room_bytes -= size
    return math.inf


def _fitted(path: Path, size_bytes: int, max_bytes: float) -> str | None:
    if size_bytes <= max_bytes:
        return data_url("jpeg", path.read_bytes()) if size_bytes else None
    if (bgr := read_bgr(path)) is None:
        return None
    zoom = min(math.sqrt(max_bytes / _BYTES_PER_PIXEL / bgr[..., 0].size), 1)
    while True:
        size_px = [math.ceil(side * zoom) for side in bgr.shape[1::-1]]
        shrunk = cv2.resize(bgr, size_px, interpolation=cv2.INTER_AREA)
        webp = cv2.imencode(".webp", shrunk, [cv2.IMWRITE_WEBP_QUALITY, _QUALITY])[1].tobytes()
        if len(webp) <= max_bytes or max(size_px) <= _MIN_SIDE_PX:
            return data_url("webp", webp)
        zoom *= 0.95 * math.sqrt(max_bytes / len(webp))
