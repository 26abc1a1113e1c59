"""What lies under and beside a crop, in the colours that a symptom could be mistaken for. All is RGB from 0 to 1."""

import cv2
import numpy as np
import shapely

from bundled.canopy import palette
from bundled.real_ground import RealGround
from simulate.noise import smooth_noise
from simulate.patches import blob
from uavpipe.quality.light import greenness


def luminance(rgb: np.ndarray) -> np.ndarray:
    """Give each pixel's brightness."""
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def mixed(under: np.ndarray, over: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Lay a colour or a picture over a picture, as far as the (y, x) `share` says."""
    return under + share[..., None] * (over - under)


def filled(shape_px: shapely.Polygon, side_px: int) -> np.ndarray:
    """Draw a polygon without holes as 1 on 0."""
    ring = np.rint(shapely.get_coordinates(shape_px)).astype(np.int32)
    return cv2.fillPoly(np.zeros((side_px, side_px), np.float32), [ring], (1,))


def spots(side_px: int, rng: np.random.Generator) -> np.ndarray:
    """Draw, from 0 to 1, either drifts or a few spots of the shape that symptoms have."""
    if rng.random() < 0.5:
        drifts = smooth_noise((side_px, side_px), rng.uniform(15, 120), rng)
        return ((drifts - rng.uniform(0, 1.3)) * rng.uniform(1, 5)).clip(0, 1)
    radii_px = np.exp(rng.uniform(np.log(8), np.log(70), rng.integers(1, 5)))
    marks = np.maximum.reduce([filled(blob(rng.uniform(0, side_px, 2), each, rng), side_px) for each in radii_px])
    return cv2.blur(marks, (int(rng.integers(2, 14)),) * 2)


def across(side_px: int, rng: np.random.Generator) -> np.ndarray:
    """Give each pixel's signed distance from a random line."""
    angle, (x, y) = rng.uniform(0, 2 * np.pi), np.arange(side_px, dtype=np.float32) - rng.uniform(0, side_px, (2, 1))
    return (np.cos(angle) * x + np.sin(angle) * y[:, None]).astype(np.float32)


def stripes(side_px: int, period_px: float, rng: np.random.Generator) -> np.ndarray:
    """Draw slightly wavy rows, from -1 to 1."""
    waves = smooth_noise((side_px, side_px), 150, rng) * np.float32(rng.uniform(0, 4))
    return np.sin((across(side_px, rng) + waves) * np.float32(2 * np.pi / period_px))


def bare_ground(real: RealGround, side_px: int, rng: np.random.Generator) -> np.ndarray:
    """Make soil with a real texture and any colour, with furrows, straw, and spots of another soil."""
    kind = str(rng.choice(["seedlings", "seedlings", "scrub", "potatoes"]))
    texture = luminance(real.view(kind, side_px, rng, (0.3, 1.0))).astype(np.float32)
    texture /= cv2.blur(texture, (61, 61)) + 1
    texture = (1 + (texture - 1) * np.float32(rng.uniform(0.3, 1.3))).clip(0.1, 2)
    colour = palette.soil(rng)
    ground = np.broadcast_to(colour, (side_px, side_px, 3))
    for _ in range(rng.integers(3)):
        other = palette.straw(rng) if rng.random() < 0.4 else palette.soil(rng)
        ground = mixed(ground, other, spots(side_px, rng) * np.float32(rng.uniform(0.4, 1)))
    if rng.random() < 0.4:
        rows = stripes(side_px, rng.uniform(8, 60), rng)
        ground = mixed(
            ground, palette.straw(rng) if rng.random() < 0.5 else 0.6 * colour, (rows + 3 * texture - 3).clip(0, 1)
        )
    return ground * texture[..., None]


def landscape(real: RealGround, side_px: int, rng: np.random.Generator) -> np.ndarray:
    """Take real ground as it is, or with other colours on all but its plants, dry spots on its grass, or more roofs."""
    kind = str(rng.choice(["village", "park", "scrub", "seedlings", "potatoes"], p=[0.36, 0.24, 0.12, 0.2, 0.08]))
    rgb = real.view(kind, side_px, rng, (0.45, 2.2) if kind == "village" else (0.3, 1.3)).astype(np.float32)
    plants = ((greenness(*cv2.split(rgb)) - 0.04) * 10).clip(0, 1)
    rgb /= 255
    if rng.random() < 0.45:
        tint = palette.soil(rng) if rng.random() < 0.7 else palette.roof(rng)
        where = spots(side_px, rng) if rng.random() < 0.5 else 1
        rgb = mixed(rgb, luminance(rgb)[..., None] * (tint / tint.mean()), (1 - plants) * where)
    if kind == "village" and rng.random() < 0.3:
        dry = palette.from_hsv((25, 62), (0.25, 0.55), (0.5, 0.8), rng)
        rgb = mixed(rgb, luminance(rgb)[..., None] * (1.15 * dry / dry.mean()), plants * spots(side_px, rng))
    for _ in range(rng.poisson(0.9 if kind == "village" else 0.2)):
        rgb = with_roof(rgb, rng)
    return rgb


def with_roof(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add a tiled or corrugated roof, a tarpaulin or a vehicle, with its shadow."""
    side_px = len(rgb)
    size_px = np.exp(rng.uniform(np.log(15), np.log(170))) * np.array([1, rng.uniform(0.35, 1)])
    corners = cv2.boxPoints((tuple(rng.uniform(0, side_px, 2)), tuple(size_px), rng.uniform(0, 180)))
    shadow = filled(shapely.Polygon(corners + rng.normal(0, 0.08 * size_px[0], 2)), side_px)
    ribs = np.float32(rng.uniform(0, 0.2)) * stripes(side_px, rng.uniform(3, 9), rng)
    stains = np.float32(rng.uniform(0, 0.1)) * smooth_noise((side_px, side_px), rng.uniform(2, 20), rng)
    sunny = filled(shapely.Polygon([*corners[:2], *(corners[[1, 0]] + corners[2:]) / 2]), side_px)
    roof = (0.8 + np.float32(rng.uniform(0, 0.3)) * sunny + ribs + stains)[..., None] * palette.roof(rng)
    return mixed(rgb * (1 - 0.6 * shadow)[..., None], roof, filled(shapely.Polygon(corners), side_px))
