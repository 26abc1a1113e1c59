"""The one rule for whether two outlines are the same object."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import ArrayLike

MIN_IOU = 0.3
"""Two views of one plant overlap by more, even when registered a quarter of its width apart. Neighbours don't."""
_MIN_NESTED_SHARE = 0.6
"""Of the smaller outline. One view may show a piece of what another shows whole."""
_MAX_AREA_RATIO = 3
"""Two outlines of one object seldom differ by more."""


@dataclass(frozen=True)
class Overlap:
    """The areas of pairs of outlines, and of what each pair shares."""

    shared: np.ndarray
    area_a: np.ndarray
    area_b: np.ndarray

    @classmethod
    def of(cls, outlines_a: np.ndarray, outlines_b: np.ndarray) -> "Overlap":
        """Measure outlines pair by pair."""
        shared = shapely.intersection(outlines_a, outlines_b)
        return cls(shapely.area(shared), shapely.area(outlines_a), shapely.area(outlines_b))

    @property
    def iou(self) -> np.ndarray:
        """Give the intersection over the union."""
        return self.shared / np.maximum(self.area_a + self.area_b - self.shared, 1e-12)

    @property
    def is_nested(self) -> np.ndarray:
        """Tell whether the smaller lies mostly inside the larger."""
        return self.shared > _MIN_NESTED_SHARE * np.minimum(self.area_a, self.area_b)

    def is_same_object(self, same_class: ArrayLike = True) -> np.ndarray:
        """Tell whether they are one object. A spot of another class inside a patch is not."""
        return (self.iou >= MIN_IOU) | (self.is_nested & np.asarray(same_class))


def are_alike_in_size(areas_a: np.ndarray, areas_b: np.ndarray) -> np.ndarray:
    """Tell which pairs of areas could be one object's."""
    return np.maximum(areas_a, areas_b) < _MAX_AREA_RATIO * np.minimum(areas_a, areas_b)
