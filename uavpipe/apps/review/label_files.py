"""Writes labelled tiles for LabelMe, whose files `uavpipe train` reads too, and as a COCO archive for CVAT."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from uavpipe.apps.review.tiles import TrainingTile
from uavpipe.geometry.patchwork import without_holes
from uavpipe.store.frames import as_jpeg

TILES, CVAT_ZIP = "tiles", "cvat.zip"
_QUALITY = 95
_ORIGIN = "model-labelled outline, decided in review"


class LabelFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._images: list[dict[str, Any]] = []
        self._annotations: list[dict[str, Any]] = []
        self._class_ids: dict[str, int] = {}
        (folder / TILES).mkdir(parents=True)

    def add(self, stem: str, tile: TrainingTile) -> None:
        """Add a tile's labels."""
        name, (height, width) = f"{stem}.jpg", tile.bgr.shape[:2]
        self._images.append({"id": len(self._images) + 1, "file_name": name, "width": width, "height": height})
        shapes: list[dict[str, Any]] = []
        for group, (class_name, pieces_px) in enumerate(tile.labels, 1):
            rings_px = [ring for piece_px in pieces_px for ring in _rings(piece_px, (width, height))]
            self._annotate(class_name, rings_px)
            shared = {"label": class_name, "group_id": group if len(rings_px) > 1 else None, "description": _ORIGIN}
            shapes += [shared | {"shape_type": "polygon", "points": ring.tolist(), "flags": {}} for ring in rings_px]
        document: dict[str, Any] = {
            "version": "5.0.1",
            "flags": {},
            "shapes": shapes,
            "imagePath": name,
            "imageData": None,
        }
        (self._folder / TILES / name).write_bytes(as_jpeg(tile.bgr, _QUALITY))
        text = json.dumps(document | {"imageHeight": height, "imageWidth": width})
        (self._folder / TILES / f"{stem}.json").write_text(text, encoding="ascii")

    def write_archive(self) -> None:
        """Write the COCO archive that CVAT imports."""
        categories = [{"id": number, "name": name, "supercategory": ""} for name, number in self._class_ids.items()]
        coco = {"info": {"description": _ORIGIN}, "licenses": [], "categories": categories, "images": self._images}
        with zipfile.ZipFile(self._folder / CVAT_ZIP, "w") as archive:
            archive.writestr(
                "annotations/instances_default.json", json.dumps(coco | {"annotations": self._annotations})
            )
            for image in self._images:
                archive.write(self._folder / TILES / image["file_name"], f"images/default/{image['file_name']}")

    def _annotate(self, class_name: str, rings_px: list[np.ndarray]) -> None:
        points_px = np.concatenate(rings_px)
        self._annotations.append(
            {
                "id": len(self._annotations) + 1,
                "image_id": len(self._images),
                "category_id": self._class_ids.setdefault(class_name, len(self._class_ids) + 1),
                "segmentation": [ring.ravel().tolist() for ring in rings_px],
                "bbox": [*points_px.min(0).tolist(), *np.ptp(points_px, axis=0).tolist()],
                "area": sum(shapely.Polygon(ring).area for ring in rings_px),
                "iscrowd": 0,
            }
        )


def _rings(piece_px: shapely.Polygon, size_px: tuple[int, int]) -> Iterator[np.ndarray]:
    """Neither format has holes, and both count from the picture's outer corner."""
    for part in without_holes(piece_px.simplify(0.3)):
        if part.area >= 1:
            yield (shapely.get_coordinates(part)[:-1] + 0.5).clip(0, size_px).round(2)
