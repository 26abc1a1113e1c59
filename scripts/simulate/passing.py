"""Photos of leaves that slide past a camera at several depths, as a robot's camera sees a row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from simulate import colours
from simulate.noise import smooth_noise

_EXPOSURE_FRAMES = 0.3
_SWAY_HEIGHTS, _SWAY_DEG = 0.03, 4


@dataclass(frozen=True, kw_only=True)
class Passing:
    size_px: tuple[int, int] = (1280, 720)
    fps: int = 30
    lanes: int = 1
    """Rows of photos, one above the other."""
    heights: tuple[float, float] = (0.7, 1.0)
    """Of a photo, in heights of its lane. A larger one is nearer, and so faster."""
    gaps: tuple[float, float] = (0.1, 0.6)
    """Between photos, in heights of their lane, as they pass the middle of the frame."""
    speed: float = 0.5
    """Of the nearest, in frame widths a second."""


@dataclass(frozen=True)
class _Card:
    rgb: np.ndarray
    middle_s: float
    """When it passes the middle of the frame."""
    speed_px_s: float
    y_px: float
    phase: float

    def x_px(self, time_s: float, width_px: int) -> float:
        return width_px / 2 - self.speed_px_s * (time_s - self.middle_s)


def passing_frames(photos: Sequence[np.ndarray], how: Passing, seed: int = 0) -> Iterator[np.ndarray]:
    """Yield the frames of a camera that passes photos laid out along a row."""
    rng, (width, height) = np.random.default_rng(seed), how.size_px
    cards = sorted(_lay_out(photos, how, rng), key=lambda card: card.speed_px_s)
    grain = sum(smooth_noise((height, 4 * width), cell_px, rng) for cell_px in (6, 25, 90))
    soil = (
        (255 * colours.pick(colours.SOILS, rng) * (1 + 0.1 * np.asarray(grain))[..., None])
        .clip(0, 255)
        .astype(np.uint8)
    )
    end_s = max(card.middle_s + (width + card.rgb.shape[1]) / 2 / card.speed_px_s for card in cards)
    for time_s in np.arange(0, end_s, 1 / how.fps):
        behind = np.array([[1, 0, -0.25 * how.speed * width * time_s], [0, 1, 0]])
        frame = cv2.warpAffine(soil, behind, how.size_px, borderMode=cv2.BORDER_REFLECT)
        for card in cards:
            x_px = card.x_px(time_s, width)
            if abs(x_px - width / 2) < width / 2 + max(card.rgb.shape):
                sway = np.sin(2 * np.pi * time_s * np.array([0.9, 1.3, 0.7]) + card.phase)
                centre_px = np.array(card.rgb.shape[1::-1]) / 2
                to_frame = cv2.getRotationMatrix2D(centre_px.tolist(), _SWAY_DEG * sway[2], 1)
                to_frame[:, 2] += np.array([x_px, card.y_px]) + _SWAY_HEIGHTS * height * sway[:2] - centre_px
                cv2.warpAffine(card.rgb, to_frame, how.size_px, frame, borderMode=cv2.BORDER_TRANSPARENT)
        yield frame


def photo_centres_px(photos: Sequence[np.ndarray], how: Passing, frames: int, seed: int = 0) -> np.ndarray:
    """Give the (frames, photos, 2) places of the photos in `passing_frames`, without their sway."""
    cards = list(_lay_out(photos, how, np.random.default_rng(seed)))
    return np.array([[(c.x_px(frame / how.fps, how.size_px[0]), c.y_px) for c in cards] for frame in range(frames)])


def _lay_out(photos: Sequence[np.ndarray], how: Passing, rng: np.random.Generator) -> Iterator[_Card]:
    lane_px = how.size_px[1] / how.lanes
    free_s = np.full(how.lanes, 0.5 / how.speed / how.heights[0])
    for photo in photos:
        lane, nearness = int(free_s.argmin()), rng.uniform(*how.heights)
        zoom, speed_px_s = nearness * lane_px / len(photo), nearness * how.speed * how.size_px[0]
        rgb = cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
        rgb = cv2.blur(rgb, (round(_EXPOSURE_FRAMES * speed_px_s / how.fps) + 1, 1))
        passes_s = rgb.shape[1] / speed_px_s
        yield _Card(rgb, free_s[lane] + passes_s / 2, speed_px_s, (lane + 0.5) * lane_px, rng.uniform(0, 2 * np.pi))
        free_s[lane] += passes_s + rng.uniform(*how.gaps) * lane_px / speed_px_s
