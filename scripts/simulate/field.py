"""A picture of a cane field from straight above, with the outlines of its symptoms."""

import json
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely
from PIL import Image

from simulate import colours
from simulate.leaves import Leaves, TopView, arch_slope, grow, plant_rows, view_from_above
from simulate.light import light_up
from simulate.noise import smooth_noise, value_at
from simulate.patches import USUAL_SYMPTOMS, Patch, Symptoms, blob, discolour, scatter_patches
from uavpipe.geometry.homography import scaling, warp
from uavpipe.geometry.polygons import largest_part

_MARGIN_M = 2
"""The crop goes on beyond the picture, so that its edge looks like its middle."""
_BARE_PER_M2 = 1 / 300
_MIN_SHOWN_M2 = 0.25


@dataclass(frozen=True)
class Field:
    rgb: np.ndarray
    gsd_m: float
    patches: list[Patch]

    def outlines_px(self) -> list[tuple[str, shapely.Polygon]]:
        """Give the class and the outline of each patch, as far as the picture shows it."""
        picture = shapely.box(-0.5, -0.5, self.rgb.shape[1] - 0.5, self.rgb.shape[0] - 0.5)
        to_px = scaling(1 / self.gsd_m, 1 / self.gsd_m)
        shown = [(patch.class_name, largest_part(warp(to_px, patch.outline_m) & picture)) for patch in self.patches]
        return [(name, outline) for name, outline in shown if outline.area * self.gsd_m**2 >= _MIN_SHOWN_M2]

    def resampled(self, gsd_m: float) -> "Field":
        """Give the same field at another scale."""
        zoom = self.gsd_m / gsd_m
        return Field(cv2.resize(self.rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA), gsd_m, self.patches)

    def save(self, image: Path) -> None:
        """Write the picture, with a LabelMe file beside it."""
        image.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(self.rgb).save(image, quality=95)
        shapes = [
            {"label": name, "shape_type": "polygon", "points": np.round(outline.exterior.coords[:-1], 2).tolist()}
            for name, outline in self.outlines_px()
        ]
        size = {"imageHeight": self.rgb.shape[0], "imageWidth": self.rgb.shape[1]}
        labels = {"shapes": shapes, "imagePath": image.name, "imageData": None} | size
        image.with_suffix(".json").write_text(json.dumps(labels))


def cane_field(
    size_m: tuple[float, float],
    gsd_m: float,
    seed: int,
    *,
    symptoms: Symptoms = USUAL_SYMPTOMS,
    leaves: Leaves | None = None,
) -> Field:
    """Simulate a field of cane.

    The seed decides the age of the crop, its rows, the weather and the symptoms. Given `leaves` replace its stand.
    """
    rng, light_rng, ground_rng = np.random.default_rng(seed).spawn(3)
    shape = (round(size_m[1] / gsd_m), round(size_m[0] / gsd_m))
    crop_m = _cropped_ground(size_m, rng)
    leaves = leaves or grow(plant_rows(crop_m, size_m, rng), rng.beta(2, 1), rng)
    patches = scatter_patches(crop_m, crop_m.area, symptoms, rng)
    top = view_from_above(leaves, shape, gsd_m)

    albedo = _ground(shape, gsd_m, ground_rng)
    albedo[top.leaf >= 0] = _leaf_pixels(_leaf_colours(leaves, patches, size_m, rng), top, gsd_m)
    return Field(light_up(albedo, top.height_m, leaf_slopes(leaves, top, rng), gsd_m, light_rng), gsd_m, patches)


def leaf_slopes(leaves: Leaves, top: TopView, rng: np.random.Generator) -> np.ndarray:
    """Give each pixel's uphill gradient, as x + iy. The ground is level."""
    slope, on_leaf = np.zeros(top.leaf.shape, np.complex64), top.leaf >= 0
    leaf = top.leaf[on_leaf]
    roll = rng.normal(0, 0.4, len(leaves.age))[leaf] + 0.3 * np.sign(top.across[on_leaf])
    pitch = arch_slope(top.along[on_leaf]) * (leaves.rise_m / leaves.reach_m)[leaf]
    slope[on_leaf] = (pitch + 1j * roll) * leaves.direction[leaf]
    return slope


def _cropped_ground(size_m: tuple[float, float], rng: np.random.Generator) -> shapely.Geometry:
    """All but the failed spots and, in some fields, a track or a harvested strip."""
    crop_m = shapely.box(0, 0, *size_m).buffer(_MARGIN_M, join_style="mitre")
    for _ in range(rng.poisson(_BARE_PER_M2 * crop_m.area)):
        crop_m -= blob(rng.uniform(0, size_m), rng.uniform(0.8, 2.5), rng)
    if rng.random() < 0.25:
        point_m, heading = rng.uniform(0, size_m), rng.normal(size=2)
        reach_m = 2 * max(size_m) * heading / np.linalg.norm(heading)
        crop_m -= shapely.LineString([point_m - reach_m, point_m + reach_m]).buffer(1.5 + rng.exponential(2))
    return crop_m


def _ground(shape: tuple[int, int], gsd_m: float, rng: np.random.Generator) -> np.ndarray:
    """Soil, with drifts of dry trash and of weeds."""
    grain = sum(smooth_noise(shape, cell_m / gsd_m, rng) for cell_m in (0.03, 0.12, 1.5))
    ground = colours.pick(colours.SOILS, rng) * (1 + 0.07 * np.asarray(grain))[..., None]
    straw = colours.pick(colours.DRY, rng) * rng.uniform(1, 1.45) * np.array([1, 1.04, 0.9], np.float32)
    for colour, spread in ((straw, rng.uniform(-2.5, 1.5)), (colours.pick(colours.HEALTHY, rng), rng.uniform(-4, -1))):
        covered = smooth_noise(shape, 2 / gsd_m, rng) + smooth_noise(shape, 0.04 / gsd_m, rng) + spread > 0
        ground[covered] = colour * (1 + 0.15 * smooth_noise(shape, 0.03 / gsd_m, rng)[covered, None])
    return ground.clip(0, 1)


def _leaf_colours(
    leaves: Leaves, patches: list[Patch], size_m: tuple[float, float], rng: np.random.Generator
) -> np.ndarray:
    """Healthy green drifts across a field too, and old leaves die: neither is a symptom."""
    count, middles_m = len(leaves.age), leaves.middles_m
    drift = value_at(smooth_noise((int(4 * size_m[1]), int(4 * size_m[0])), rng.uniform(8, 30), rng), 4 * middles_m)
    one, other = (colours.pick(colours.HEALTHY, rng) for _ in range(2))
    green = one + (0.5 + 0.35 * drift + rng.normal(0, 0.2, count)).clip(0, 1)[:, None] * (other - one)
    green[:, 2] *= rng.uniform(0.65, 1.05)  # from afar, light that came through leaves deepens the green
    rgb = discolour(green, middles_m, rng.uniform(0.7, 1.3, count), patches)
    dead = rng.random(count) < rng.uniform(0, 0.35) * leaves.age**3
    rgb[dead] = colours.pick(colours.DRY, rng) * 1.25
    return rgb * rng.normal(1, 0.06, (count, 1))


def _leaf_pixels(leaf_rgb: np.ndarray, top: TopView, gsd_m: float) -> np.ndarray:
    """Tint the midrib's pixels.

    The pale midrib is a few millimetres wide, so in a coarse picture it only tints its pixel.
    """
    on_leaf = top.leaf >= 0
    midrib = (np.abs(top.across[on_leaf]) < 0.22) * (1 - top.along[on_leaf]) * min(0.006 / gsd_m, 0.7)
    rgb = leaf_rgb[top.leaf[on_leaf]]
    return (rgb + midrib[:, None] * (0.8 - rgb)).clip(0, 1)
