"""Puts lesions on real blades: real ones from other blades, and drawn ones.

Shapes, sizes and colours follow the diseases' botanical descriptions. Rust and red rot are drawn too, and so are marks
that are no disease, so that being drawn tells nothing.
"""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from bundled.leaf.blades import Blade
from simulate.noise import smooth_noise
from uavpipe.training.leaves.labels import BLADE, LESION

Rgb = tuple[int, int, int]
_STRAW: tuple[Rgb, ...] = ((215, 195, 150), (200, 170, 120), (225, 215, 185), (185, 160, 125), (205, 190, 130))
_TAN: tuple[Rgb, ...] = ((175, 135, 90), (165, 150, 130), (190, 150, 115), (195, 170, 95))
_MARGIN: tuple[Rgb, ...] = ((115, 50, 40), (90, 45, 45), (140, 75, 45), (75, 45, 35), (135, 55, 55))
_RUST: tuple[Rgb, ...] = ((150, 80, 35), (180, 105, 40), (120, 65, 35), (85, 50, 35), (195, 130, 55), (135, 90, 55))
_RED: tuple[Rgb, ...] = ((165, 35, 35), (130, 30, 35), (190, 65, 50), (105, 35, 35), (170, 75, 60))
_YELLOW: tuple[Rgb, ...] = ((205, 195, 70), (190, 190, 90), (215, 185, 75))
_DEEP_YELLOW: tuple[Rgb, ...] = ((230, 195, 60), (225, 175, 75), (225, 210, 110))
_WHITE: tuple[Rgb, ...] = ((235, 235, 215), (225, 225, 170), (220, 225, 205))
_PALE: tuple[Rgb, ...] = ((190, 210, 130), (200, 215, 165), (205, 210, 115), (215, 220, 175))
_DARK: tuple[Rgb, ...] = ((45, 35, 30), (70, 45, 35), (100, 65, 40), (125, 85, 50))
_REFERENCE_ASPECT_RATIO = 3
"""Length over width of the blade to which a count of spots refers. A shorter blade gets fewer."""


class _Canvas:
    """A blade being painted. Lengths are in millimetres, for a blade about 45 mm wide."""

    def __init__(self, blade: Blade, rng: np.random.Generator) -> None:
        self.blade, self.rng = blade, rng
        self.px_per_mm = float(blade.width_px) / rng.uniform(30, 55)
        self.rgb: np.ndarray = blade.planes[..., :3].astype(np.float32)
        self.lesions: np.ndarray = blade.planes[..., LESION].astype(np.float32) / 255
        green = self.rgb[..., 1]
        usual = float(np.median(green[::4, ::4][blade.planes[::4, ::4, BLADE] > 127])) + 1
        self._shading = (green / usual).clip(0.2, 1.25) ** 0.7 * (usual / 160) ** 0.6

    def between(self, low: float, high: float) -> float:
        """Draw a size, with each doubling as likely as any other."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def noise(self, across_mm: float, along_mm: float) -> np.ndarray:
        """Draw smooth noise, which can be drawn out along the veins."""
        height, width = self.lesions.shape
        squat = smooth_noise((int(height * across_mm / along_mm) + 2, width), across_mm * self.px_per_mm, self.rng)
        return cv2.resize(squat, (width, height))

    def spots(
        self, count: float, width_mm: float, length_mm: float, ragged: float, on_midrib: bool = False
    ) -> np.ndarray:
        """Draw ovals along the veins, in clusters, and give the mask."""
        rng, mask = self.rng, np.zeros(self.lesions.shape, np.uint8)
        count = int(count * min(len(mask) / self.blade.width_px / _REFERENCE_ASPECT_RATIO, 1)) + 1
        rows, across = rng.integers(len(mask), size=3 * count), rng.uniform(0.04, 0.96, 3 * count)
        left, midrib, right = self.blade.lines_px[rows].T
        columns = midrib if on_midrib else left + across * (right - left)
        liking = self.noise(14, 45)[rows, columns.astype(int).clip(0, len(mask[0]) - 1)] + rng.normal(0, 0.6, 3 * count)
        for index in np.argsort(-liking)[:count]:
            half_px = np.array([width_mm, length_mm]) * self.px_per_mm / 2 * rng.uniform(0.45, 1.35)
            half_px *= (1, rng.uniform(0.7, 1.4))
            centre = (round(16 * columns[index]), 16 * int(rows[index]))
            cv2.ellipse(mask, centre, np.rint(16 * half_px).astype(int).tolist(), 0, 0, 360, 255, -1, cv2.LINE_AA, 4)
        return self._ragged(mask, ragged * width_mm, width_mm)

    def paint(
        self, mask: np.ndarray, colours: tuple[Rgb, ...], soft_mm: float, strength: float = 1, harms: bool = True
    ) -> None:
        """Colour a mask, keeping the blade's shading and veins."""
        colour = self.rng.dirichlet(np.full(len(colours), 0.4)) @ np.array(colours) * self.rng.uniform(0.85, 1.12)
        alpha = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), max(soft_mm * self.px_per_mm, 0.5))
        shade = (1 + 0.11 * self.noise(0.8, 3)) * self._shading
        alpha = alpha * np.float32(strength * self.rng.uniform(0.8, 1))
        self.rgb = cv2.blendLinear(cv2.merge([shade * float(level) for level in colour]), self.rgb, alpha, 1 - alpha)
        if harms:
            self.lesions = np.maximum(self.lesions, mask)

    def get_midrib_distance(self) -> np.ndarray:
        """Return each pixel's distance from the midrib: 0 on the midrib and 1 on the blade's edge."""
        left, midrib, right = self.blade.lines_px.T[..., None]
        offset_px = np.arange(self.lesions.shape[1], dtype=np.float32) - midrib
        return np.abs(offset_px) / np.maximum(np.where(offset_px < 0, midrib - left, right - midrib), 1)

    def inner(self, mask: np.ndarray, margin_mm: float) -> np.ndarray:
        """Give the part of a mask that is within a margin of uneven width."""
        depth_px = cv2.distanceTransform((mask > 0.5).astype(np.uint8), cv2.DIST_L2, 3)
        return depth_px > (margin_mm * self.px_per_mm * (1 + 0.3 * self.noise(2, 3))).clip(1)

    def halo(self, mask: np.ndarray, chance: float) -> None:
        """Yellow the blade around a mask, at times."""
        if self.rng.random() < chance:
            around = cv2.GaussianBlur(mask, (0, 0), self.between(0.4, 1.6) * self.px_per_mm) > 0.12
            self.paint(around, _YELLOW, 0.7, self.rng.uniform(0.3, 0.85), harms=False)

    def finished(self, class_name: str) -> Blade:
        """Give the painted blade."""
        mask = self.blade.planes[..., BLADE]
        planes = np.dstack([self.rgb.clip(0, 255), mask, self.lesions * mask]).astype(np.uint8)
        return replace(self.blade, planes=planes, class_name=class_name)

    def _ragged(self, mask: np.ndarray, reach_mm: float, grain_mm: float) -> np.ndarray:
        rows, columns = np.indices(mask.shape, np.float32)
        x, y = (reach_mm * self.px_per_mm * self.noise(0.7 * grain_mm, grain_mm) for _ in range(2))
        return cv2.remap(mask, columns + x, rows + 2 * y, cv2.INTER_LINEAR).astype(np.float32) / 255


def _ring_spots(canvas: _Canvas) -> None:
    """Oval or irregular spots of 2.5 to 5 by 10 to 18 mm, straw in a narrow red-brown margin, among young dark ones."""
    rng, width_mm = canvas.rng, canvas.between(1.8, 6.5)
    count = canvas.between(15, 260) / width_mm
    mask = canvas.spots(count, width_mm, width_mm * canvas.between(1.3, 4), canvas.between(0.04, 0.2))
    canvas.halo(mask, 0.45)
    if rng.random() < 0.75:
        young_mm = canvas.between(0.8, 2.2)
        canvas.paint(
            canvas.spots(canvas.between(8, 260) / young_mm, young_mm, 2.3 * young_mm, 0.1), _MARGIN + _RUST, 0.2
        )
    canvas.paint(mask, _MARGIN + _RUST[:4], canvas.between(0.1, 0.45), canvas.between(0.6, 1))
    centres = canvas.inner(mask, width_mm * canvas.between(0.08, 0.28))
    canvas.paint(centres, _STRAW if rng.random() < 0.55 else _TAN, canvas.between(0.1, 0.5), canvas.between(0.55, 1))


def _rust(canvas: _Canvas) -> None:
    """Pustules of 1 to 3 by 2 to 10 mm, orange to dark brown, along the veins and often very many."""
    width_mm = canvas.between(0.45, 1.6)
    mask = canvas.spots(canvas.between(35, 1100) / width_mm**1.5, width_mm, width_mm * canvas.between(1.5, 7), 0.1)
    canvas.halo(mask, 0.4)
    canvas.paint(mask, _RUST, 0.13)
    if canvas.rng.random() < 0.4:
        canvas.paint(canvas.spots(canvas.between(40, 400), width_mm, 4 * width_mm, 0.1), _RUST, 0.13)


def _red_rot(canvas: _Canvas) -> None:
    """Long red lesions in the midrib, whose middles turn straw with age."""
    width_mm = canvas.between(2.5, 7)
    mask = canvas.spots(canvas.between(1, 9), width_mm, canvas.between(12, 130), 0.07, on_midrib=True)
    canvas.paint(mask, _RED, canvas.between(0.2, 0.7))
    if canvas.rng.random() < 0.5:
        canvas.paint(canvas.inner(mask, 0.3 * width_mm) & (canvas.noise(3, 14) > 0), _STRAW, 0.4)


def _draw_small_midrib_lesions(canvas: _Canvas) -> None:
    """Draw one to three red lesions of 3 to 25 mm in the midrib, as red rot begins."""
    width_mm = canvas.between(1.6, 4.5)
    mask = canvas.spots(canvas.between(0.3, 3), width_mm, width_mm * canvas.between(1.8, 6), 0.08, on_midrib=True)
    canvas.paint(mask, _RED + _MARGIN[:2], canvas.between(0.15, 0.6), canvas.between(0.7, 1))
    if canvas.rng.random() < 0.3:
        canvas.paint(canvas.inner(mask, 0.3 * width_mm), _STRAW + _DARK, 0.3)


def _draw_yellowing(canvas: _Canvas) -> None:
    """Draw yellow tissue that spreads from the midrib or from the margins."""
    level = canvas.get_midrib_distance() * canvas.rng.choice([-1, 1]) + 0.12 * canvas.noise(4, 120)
    level += canvas.rng.uniform(0, 0.3) * canvas.noise(40, 150)
    on_blade = level[::4, ::4][canvas.blade.planes[::4, ::4, BLADE] > 127]
    mask = (level > np.quantile(on_blade, canvas.rng.uniform(0.1, 0.7))).astype(np.float32)
    canvas.paint(mask, _YELLOW + _DEEP_YELLOW, canvas.between(1, 4), canvas.between(0.8, 1))


def _draw_mottle(canvas: _Canvas) -> None:
    """Draw the islands of paler green between the veins that mosaic makes."""
    level = canvas.noise(width_mm := canvas.between(0.7, 1.8), width_mm * canvas.between(4, 10))
    mask = (level > canvas.rng.uniform(-0.2, 0.8)) & (canvas.get_midrib_distance() > 0.15)
    canvas.paint(mask, _PALE, 0.2, canvas.between(0.3, 0.6), harms=False)


def _blotches(canvas: _Canvas) -> None:
    """Large spots of one colour."""
    width_mm = canvas.between(3.5, 15)
    mask = canvas.spots(canvas.between(8, 110) / width_mm, width_mm, width_mm * canvas.between(1, 3.5), 0.13)
    canvas.halo(mask, 0.5)
    canvas.paint(mask, _DARK + _MARGIN if canvas.rng.random() < 0.75 else _WHITE + _YELLOW, canvas.between(0.2, 0.9))


def _streaks(canvas: _Canvas) -> None:
    """White, yellow or brown stripes that run far along the veins."""
    width_mm = canvas.between(0.9, 6)
    mask = canvas.spots(canvas.between(5, 40) / width_mm + 1, width_mm, canvas.between(35, 400), 0.1)
    colours = (_WHITE, _WHITE + _YELLOW, _STRAW, _DARK, _PALE)[canvas.rng.integers(5)]
    canvas.paint(mask, colours, canvas.between(0.1, 0.5), canvas.between(0.7, 1))


def _pale_bands(canvas: _Canvas) -> None:
    """Bleached bands, dashes or patches between the veins, as of leaf scald, white leaf or feeding insects."""
    level = canvas.noise(canvas.between(1.2, 9), canvas.between(14, 250)) + 0.35 * canvas.noise(0.8, 14)
    level += canvas.rng.uniform(0, 0.8) * canvas.noise(20, 70)
    mask = (level > np.quantile(level[::4, ::4], canvas.rng.uniform(0.45, 0.92))).astype(np.float32)
    colours = (_WHITE, _WHITE + _PALE, _PALE + _STRAW)[canvas.rng.integers(3)]
    canvas.paint(mask, colours, canvas.between(0.1, 0.6), canvas.between(0.65, 1))


def _mosaic(canvas: _Canvas) -> None:
    """Very many short flecks of paler green, along the veins."""
    width_mm = canvas.between(0.5, 1.2)
    mask = canvas.spots(canvas.between(350, 1500) / width_mm, width_mm, width_mm * canvas.between(3, 9), 0.15)
    canvas.paint(mask, _PALE, 0.15, canvas.between(0.4, 0.8), harms=False)


def _dead_tissue(canvas: _Canvas) -> None:
    """Wide scorched or sooty parts."""
    level = canvas.noise(canvas.between(7, 22), canvas.between(30, 120)) + 0.2 * canvas.noise(1.5, 12)
    mask = (level > np.quantile(level[::4, ::4], canvas.rng.uniform(0.55, 0.9))).astype(np.float32)
    canvas.halo(mask, 0.5)
    canvas.paint(mask, _DARK, 0.5)
    if canvas.rng.random() < 0.7:
        canvas.paint(canvas.inner(mask, canvas.between(0.3, 1.5)), _STRAW + _WHITE, 0.5)


def _harmless_marks(canvas: _Canvas) -> None:
    """Draw some of: dust, a few specks, a few pale flecks or scratches, faint bands along the veins, a dry edge."""
    has_dust, has_specks, has_flecks, has_bands, has_dry_edge = canvas.rng.random(5) < (0.4, 0.5, 0.5, 0.3, 0.2)
    if has_dust:
        canvas.paint(canvas.spots(canvas.between(2, 80), 0.7, 0.8, 0.1), _WHITE + _STRAW, 0.2, 0.6, harms=False)
    if has_specks:
        canvas.paint(canvas.spots(canvas.between(0.5, 7), 0.7, 1.2, 0.1), _DARK + _YELLOW, 0.2, 0.7, harms=False)
    if has_flecks:
        mask = canvas.spots(canvas.between(1, 14), canvas.between(0.4, 1.1), canvas.between(1.2, 7), 0.15)
        canvas.paint(mask, _PALE + _WHITE, 0.2, canvas.between(0.35, 0.8), harms=False)
    if has_bands:
        mask = canvas.noise(canvas.between(0.6, 5), 600) > 0.4
        canvas.paint(mask, _PALE, 0.3, canvas.between(0.08, 0.25), harms=False)
    if has_dry_edge:
        mask = ~canvas.inner(canvas.blade.planes[..., BLADE], canvas.between(0.3, 0.8))
        canvas.paint(mask, _STRAW + _TAN + _MARGIN[2:3], 0.15, 0.8, harms=False)


_PAINTERS: dict[str, tuple[Callable[[_Canvas], None], ...]] = {
    "ring_spot": (_ring_spots,),
    "rust": (_rust,),
    "red_rot": (_red_rot, _draw_small_midrib_lesions, _draw_small_midrib_lesions),
    "yellow_leaf": (_draw_yellowing,),
    "other_damage": (_blotches, _blotches, _blotches, _streaks, _streaks, _pale_bands, _pale_bands, _dead_tissue),
    "mosaic": (_mosaic, _draw_mottle),
    "healthy": (_harmless_marks,),
}


def with_drawn(blade: Blade, class_name: str, rng: np.random.Generator) -> Blade:
    """Draw a class's marks on a blade."""
    canvas, painters = _Canvas(blade, rng), _PAINTERS[class_name]
    painters[rng.integers(len(painters))](canvas)
    return canvas.finished(class_name)


def with_grafted(healthy: Blade, donor: Blade, rng: np.random.Generator) -> Blade:
    """Move a diseased blade's real lesions to a healthy one, midrib on midrib."""
    height, width = healthy.planes.shape[:2]
    along = np.arange(height) * donor.width_px / healthy.width_px + rng.uniform(0, len(donor.planes))
    rows = np.abs(along % (2 * len(donor.planes) - 2) - len(donor.planes) + 1).astype(np.float32)
    (left, midrib, right), theirs = healthy.lines_px.T[..., None], donor.lines_px[rows.astype(int)].T[..., None]
    off_px = np.arange(width, dtype=np.float32) - midrib
    stretch = np.where(
        off_px < 0, (theirs[1] - theirs[0]) / (midrib - left), (theirs[2] - theirs[1]) / (right - midrib)
    )
    places = (theirs[1] + off_px * stretch, np.repeat(rows[:, None], width, 1), cv2.INTER_LINEAR)
    graft = cv2.remap(np.ascontiguousarray(donor.planes[..., [0, 1, 2, LESION]]), *places).astype(np.float32)
    alpha = (2 * cv2.GaussianBlur(graft[..., 3] / 255, (0, 0), healthy.width_px / 130)).clip(0, 1)[..., None]
    own, other = (np.median(b.planes[::4, ::4, 1][b.planes[::4, ::4, BLADE] > 127]) + 1 for b in (healthy, donor))
    rgb = healthy.planes[..., :3] * (1 - alpha) + alpha * graft[..., :3] * own / other
    mask = healthy.planes[..., BLADE]
    planes = np.dstack([rgb.clip(0, 255), mask, graft[..., 3] * (mask > 127)]).astype(np.uint8)
    return replace(healthy, planes=planes, class_name=donor.class_name)
