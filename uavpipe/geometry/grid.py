"""A raster's place on the ground, with north at the top."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from rasterio.features import rasterize
from rasterio.transform import Affine

from uavpipe.geometry.homography import scaling, translation


@dataclass(frozen=True)
class Grid:
    """Square cells. The centre of the top-left one is at (0, 0) of its pixels."""

    west_m: float
    north_m: float
    cell_m: float
    shape: tuple[int, int]
    """Rows and columns."""

    @classmethod
    def around(cls, bounds_m: Sequence[float] | np.ndarray, cell_m: float) -> "Grid":
        """Cover some bounds with cells whose edges lie on whole multiples of their size."""
        west, south, east, north = np.divide(bounds_m, cell_m)
        left, top = math.floor(west), math.ceil(north)
        shape = max(top - math.floor(south), 1), max(math.ceil(east) - left, 1)
        return cls(left * cell_m, top * cell_m, cell_m, shape)

    @property
    def to_px(self) -> np.ndarray:
        """Give the matrix from the ground to its pixels."""
        zoom = scaling(1 / self.cell_m, -1 / self.cell_m)
        return translation(-0.5, -0.5) @ zoom @ translation(-self.west_m, -self.north_m)

    @property
    def to_ground(self) -> np.ndarray:
        """Give the matrix from its pixels to the ground."""
        return np.linalg.inv(self.to_px)

    @property
    def transform(self) -> Affine:
        """Give its place as GDAL takes it."""
        return Affine(self.cell_m, 0, self.west_m, 0, -self.cell_m, self.north_m)

    @property
    def outline_m(self) -> shapely.Polygon:
        """Give the ground that it covers."""
        height_m, width_m = np.multiply(self.shape, self.cell_m)
        return shapely.box(self.west_m, self.north_m - height_m, self.west_m + width_m, self.north_m)

    def part(self, rows: slice, columns: slice) -> "Grid":
        """Give the grid of some of its cells. The slices may reach beyond it."""
        shape = rows.stop - rows.start, columns.stop - columns.start
        return Grid(
            self.west_m + columns.start * self.cell_m, self.north_m - rows.start * self.cell_m, self.cell_m, shape
        )

    def finer(self, times: int) -> "Grid":
        """Give the same ground with each cell cut into `times` a side."""
        return Grid(self.west_m, self.north_m, self.cell_m / times, (self.shape[0] * times, self.shape[1] * times))

    def blocks(self, side: int) -> Iterator[tuple[slice, slice]]:
        """Yield the rows and columns of square blocks that cover it."""
        for top in range(0, self.shape[0], side):
            for left in range(0, self.shape[1], side):
                yield slice(top, min(top + side, self.shape[0])), slice(left, min(left + side, self.shape[1]))

    def mask_of(self, shape_m: shapely.Geometry) -> np.ndarray:
        """Tell which cells have their centre in a shape."""
        if shape_m.is_empty:
            return np.zeros(self.shape, bool)
        return rasterize([shape_m], self.shape, transform=self.transform, dtype=np.uint8) > 0
