"""The kept pictures of a run, each with its place on the ground and the findings that it shows."""

from collections.abc import Iterable, Iterator
from operator import not_
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import shapely
from pydantic import BaseModel, Field, PlainSerializer, PlainValidator

from uavpipe.store import names
from uavpipe.store.checks import damage_as_error
from uavpipe.store.frames import stored_frame_path
from uavpipe.support.files import replacing

GROUND = "(ground)"
"""In place of a model's name, for a frame that is stored for the mosaic and the crop analyses."""


def _as_shape(value: Any) -> shapely.Geometry:
    return value if isinstance(value, shapely.Geometry) else shapely.from_wkt(value)


Matrix = Annotated[
    np.ndarray, PlainValidator(lambda rows: np.array(rows, float).reshape(3, 3)), PlainSerializer(np.ndarray.tolist)
]
Shape = Annotated[Any, PlainValidator(_as_shape), PlainSerializer(lambda shape: shapely.to_wkt(shape, 1))]


class StoredView(BaseModel, frozen=True):
    """Shapes are in the kept picture's pixels. They are stored rounded, so one may touch itself."""

    number: int
    model: str
    window_px: Shape
    """What the model looked at."""
    to_model: Matrix
    """To the pixels that the model saw."""
    to_ground: Matrix | None = None
    """None where the picture can't be put on the map."""
    to_view: Matrix | None = None
    """To the view of the frame that it was cut from. Release 0.1.0 stored none."""
    outlines_px: dict[int, Shape]
    """By finding."""
    best_for: list[int]
    """The findings that no other stored frame shows better."""
    lesions_px: dict[int, Shape] = Field(default_factory=dict, exclude_if=not_)
    """Of those findings, where their model maps lesions."""

    def picture(self, run_folder: Path) -> Path:
        """Give the file of its stored frame."""
        return stored_frame_path(run_folder / names.STORED_FRAMES, self.number)


def write_stored_views(run_folder: Path, views: Iterable[StoredView]) -> None:
    """Write the views, and delete the stored frames that none of them uses."""
    used = set()
    with (
        replacing(run_folder / names.STORED_VIEWS) as draft,
        draft.open("w", encoding="utf-8", errors="replace") as file,
    ):
        for view in views:
            if view.best_for or view.to_ground is not None:
                used.add(view.picture(run_folder))
                file.write(view.model_dump_json() + "\n")
    for path in set((run_folder / names.STORED_FRAMES).glob("[0-9]*.jpg")) - used:
        path.unlink()


def read_stored_views(run_folder: Path) -> Iterator[StoredView]:
    """Yield a run's stored views."""
    path = run_folder / names.STORED_VIEWS
    if path.exists():
        with damage_as_error(path), path.open("rb") as file:
            yield from map(StoredView.model_validate_json, file)
