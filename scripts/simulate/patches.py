"""Where the symptoms are. Coordinates are metres right and down from the picture's top-left pixel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.special import expit

from simulate import colours
from uavpipe.geometry.polygons import polygonal

_MIN_AREA_M2, _MIN_GAP_M, _MIN_WIDTH_M = 0.8, 1.2, 0.6


@dataclass(frozen=True, kw_only=True)
class Symptoms:
    patches_per_ha: float = 200
    """Some of them find no room."""
    radii_m: tuple[float, float] = (0.6, 3.0)
    wide_radii_m: tuple[float, float] = (3.0, 9.0)
    wide_share: float = 0.07
    max_fade_m: float = 0.22
    """A patch's edge takes about four times its fade to go from healthy to affected."""


USUAL_SYMPTOMS = Symptoms()


@dataclass(frozen=True)
class Patch:
    class_name: str
    outline_m: shapely.Polygon
    colour: np.ndarray
    severity: float
    """How far its leaves have turned from their own colour to `colour`."""
    fade_m: float

    def strength(self, points_m: np.ndarray) -> np.ndarray:
        """Give the symptom's strength at points. It falls to half on the outline."""
        strength = np.zeros(len(points_m), np.float32)
        near = shapely.contains_xy(self.outline_m.buffer(5 * self.fade_m), points_m)
        depth_m = shapely.distance(self.outline_m.boundary, shapely.points(points_m[near]))
        inside = shapely.contains_xy(self.outline_m, points_m[near])
        strength[near] = self.severity * expit(np.where(inside, depth_m, -depth_m) / self.fade_m)
        return strength


def blob(centre_m: np.ndarray, radius_m: float, rng: np.random.Generator) -> shapely.Polygon:
    """Draw a rounded, irregular outline."""
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    waves = sum(rng.normal(0, 0.25 / n) * np.cos(n * angles + rng.uniform(0, 2 * np.pi)) for n in range(2, 7))
    stretch, turn = np.exp(rng.uniform(0, 0.4)), np.exp(1j * rng.uniform(0, np.pi))
    ring = radius_m * np.exp(waves) * (stretch * np.cos(angles) + 1j * np.sin(angles) / stretch) * turn
    return shapely.Polygon(np.column_stack([ring.real, ring.imag]) + centre_m)


def scatter_patches(
    crop_m: shapely.Geometry, area_m2: float, symptoms: Symptoms, rng: np.random.Generator
) -> list[Patch]:
    """Place patches that lie on the crop, each well apart from the others."""
    patches: list[Patch] = []
    for _ in range(0 if crop_m.is_empty else rng.poisson(symptoms.patches_per_ha * area_m2 / 1e4)):
        radius_m = np.exp(
            rng.uniform(*np.log(symptoms.wide_radii_m if rng.random() < symptoms.wide_share else symptoms.radii_m))
        )
        on_crop = blob(rng.uniform(crop_m.bounds[:2], crop_m.bounds[2:]), radius_m, rng) & crop_m
        parts = shapely.get_parts(polygonal(on_crop.buffer(-_MIN_WIDTH_M / 2).buffer(_MIN_WIDTH_M / 2)))
        outline_m = max(parts, key=lambda part: part.area, default=shapely.Polygon()).simplify(0.02)
        if outline_m.area < _MIN_AREA_M2 or any(p.outline_m.dwithin(outline_m, _MIN_GAP_M) for p in patches):
            continue
        name = str(rng.choice(list(colours.SYMPTOMS)))
        colour = colours.pick(colours.SYMPTOMS[name], rng) * rng.uniform(0.95, 1.2)
        severity, fade_m = rng.uniform(0.55, 1), rng.uniform(0.05, min(symptoms.max_fade_m, radius_m / 2.5))
        patches.append(Patch(name, outline_m, colour, severity, fade_m))
    return patches


def discolour(rgb: np.ndarray, points_m: np.ndarray, uptake: np.ndarray, patches: Sequence[Patch]) -> np.ndarray:
    """Turn (n, 3) leaf colours at these points by the patches. `uptake` scales each one's change."""
    for patch in patches:
        rgb = rgb + np.minimum(patch.strength(points_m) * uptake, 1)[:, None] * (patch.colour - rgb)
    return rgb
