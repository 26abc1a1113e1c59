"""The maps of blade and lesions that a leaf model can give besides its boxes.

They are further outputs of its class branch. Each anchor of the finest level, 8 px wide, gives 4 x 4 cells of both.
"""

from typing import Any

_ANCHOR_PX, _CELLS = 8, 4
MAP_CELL_PX = _ANCHOR_PX // _CELLS
MAP_OUTPUTS = 2 * _CELLS**2
MAPS = "maps"
"""Their key in the metadata of `sv.Detections`."""
LESION_FREE_CLASSES = ("healthy", "mosaic")
"""Their lesion map is empty. Mosaic mottles the whole blade, and makes no lesion."""


def as_maps(outputs: Any, tile_px: int) -> Any:
    """Lay a tile's (MAP_OUTPUTS, anchors) array or tensor out as (blade and lesion, y, x)."""
    anchors = tile_px // _ANCHOR_PX
    cells = outputs[:, : anchors**2].reshape(2, _CELLS, _CELLS, anchors, anchors)
    return cells.swapaxes(1, 3).swapaxes(2, 3).swapaxes(3, 4).reshape(2, anchors * _CELLS, anchors * _CELLS)
