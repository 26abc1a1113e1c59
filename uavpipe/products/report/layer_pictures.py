"""The crop layers as pictures for the report's map."""

from typing import Any

import cv2
import numpy as np

from uavpipe.models.catalogue import COVER, GREENNESS
from uavpipe.products.colours import as_rgb
from uavpipe.store.layers import GAP_SHARE, Layer
from uavpipe.support.pages import data_url

_MAX_SIDE_PX, _QUALITY = 1600, 75
"""Each then takes a few hundred kilobytes at most."""
_LOOKS = {
    COVER: ("Cover", (0, 1), ("#8c510a", "#f6e8c3", "#01665e"), ("bare", "closed")),
    GREENNESS: ("Greenness", (-0.3, 0.3), ("#e6b800", "#f7f7f7", "#1b5e20"), ("paler", "darker")),
    GAP_SHARE: ("Gap share", (0, 0.5), ("#f7f7f7", "#fc8d59", "#7f0000"), ("0%", "50% of the row")),
}
"""By layer: its title, the values at the ends of its scale, the scale's colours, and the words for its ends."""


def layer_picture(name: str, layer: Layer) -> dict[str, Any]:
    """Colour a layer, and give it with its place and its key."""
    title, ends, colours, words = _LOOKS[name]
    stops_bgr = np.array([as_rgb(colour)[::-1] for colour in colours])
    ramp_bgr = np.column_stack(
        [np.interp(np.arange(256), np.linspace(0, 255, len(colours)), each) for each in stops_bgr.T]
    )
    levels = np.interp(np.nan_to_num(layer.values), ends, (0, 255)).astype(np.uint8)
    bgra = np.dstack([ramp_bgr.astype(np.uint8)[levels], 255 * np.isfinite(layer.values).astype(np.uint8)])
    zoom = _MAX_SIDE_PX / max(levels.shape)
    size_px = np.maximum(np.rint(np.array(levels.shape[::-1]) * min(zoom, 4)), 1).astype(int).tolist()
    bgra = cv2.resize(bgra, size_px, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_NEAREST)
    west, south, east, north = layer.grid.outline_m.bounds
    return {
        "title": title,
        "url": data_url("webp", cv2.imencode(".webp", bgra, [cv2.IMWRITE_WEBP_QUALITY, _QUALITY])[1].tobytes()),
        "bounds": [[south, west], [north, east]],
        "colours": colours,
        "words": words,
    }
