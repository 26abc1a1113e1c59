"""Signs in a picture that the camera looks out over the land, and not down at it."""

import cv2
import numpy as np

_SIZE_PX, _TOP_ROWS = (64, 36), 4
"""At this size a crop is still rough, and the sky is smooth."""
_MIN_SHARE, _MAX_STEP, _MIN_BLUE = 0.85, 10, 110
"""A tree or a mast may break the sky. Its blue changes little from pixel to pixel, and is bright."""
_MIN_SKY_OF_TOP, _MIN_SKY_OF_ALL = {"blue": 0.2, "pale": 0.5}, 0.03
"""Roofs and roads are pale too, so a pale sky must span more of the top."""
_LINES_PX, _LINE_CELL_PX = 320, 20
"""A cell then holds a few rows, and single leaves are blurred away."""
_MIN_COHERENCE, _MAX_MISS_SINE = 0.25, 0.17
"""A cell with less has no direction. Its lines must aim at the point to within 10 degrees."""
_MIN_LEAN = 0.25
"""A sine. Lines that are nearly upright or level aim at any point."""
_HIGHEST_POINT_WIDTHS = 1.2
"""Rows that meet further up are nearly parallel."""
_MIN_SHARE_EACH_SIDE = 0.07
"""Of the picture: rows that lean in from the left, and as many from the right. Parallel rows give only one kind."""


def is_topped_by_sky(rgb: np.ndarray) -> bool:
    """Tell whether all along the top the picture is smooth, and blue or pale, and bluer than the bottom."""
    rgb = cv2.resize(rgb, _SIZE_PX, interpolation=cv2.INTER_AREA).astype(int)
    top = rgb[:_TOP_ROWS]
    smooth = np.abs(np.diff(top[..., 2], axis=1, prepend=top[:, :1, 2])) < _MAX_STEP
    pale = (top[..., 2] > _MIN_BLUE) & (top[..., 2] >= top[..., :2].max(-1) - _MAX_STEP)
    return bool((smooth & pale).mean() > _MIN_SHARE and top[..., 2].mean() > rgb[-_TOP_ROWS:, :, 2].mean() + _MAX_STEP)


def shows_some_sky(rgb: np.ndarray) -> bool:
    """Tell whether sky shows between hills or trees: bright, blue or pale, smooth, at the top and not lower down."""
    small = cv2.resize(rgb, (160, 90), interpolation=cv2.INTER_AREA)
    red, green, blue = small.astype(int).transpose(2, 0, 1)
    is_smooth = cv2.morphologyEx(small[..., 2].copy(), cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) < _MAX_STEP
    is_bright = blue > max(np.median(blue[len(blue) // 2 :]) + 50, 150)
    colours = {"blue": (blue > red + 25) & (blue >= green), "pale": blue >= np.maximum(red, green) - _MAX_STEP}
    for kind, has_colour in colours.items():
        _, regions = cv2.connectedComponents((has_colour & is_bright & is_smooth).astype(np.uint8))
        sky = np.isin(regions, np.setdiff1d(regions[0], [0, *regions[-len(regions) // 3]]))
        if sky[0].mean() >= _MIN_SKY_OF_TOP[kind] and sky.mean() >= _MIN_SKY_OF_ALL:
            return True
    return False


def rows_converge(rgb: np.ndarray, within_widths: float) -> bool:
    """Tell whether rows or roads run together at a point that is at most this far above the picture's middle."""
    zoom = _LINES_PX / rgb.shape[1]
    small = cv2.GaussianBlur(cv2.resize(rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA), (0, 0), 1)
    places, directions, is_lined = _lines(small)
    x, y = np.meshgrid(np.linspace(-0.5, 0.5, 21), np.arange(-_HIGHEST_POINT_WIDTHS, 0, 0.04))
    rays = places - (x + 1j * y).reshape(-1, 1)  # from each trial point to each cell
    rays /= np.abs(rays) + 1e-9
    aims = is_lined & (np.abs((rays * directions.conj()).imag) < _MAX_MISS_SINE) & (rays.imag > _MIN_LEAN)
    left, right = ((aims & (side * rays.real > _MIN_LEAN)).mean(1) for side in (-1, 1))
    best = (left * right).argmax()
    return bool(min(left[best], right[best]) >= _MIN_SHARE_EACH_SIDE and -y.flat[best] <= within_widths)


def _lines(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each cell's place in widths from the middle and its lines' direction, as x + iy, and if it has lines."""
    red, green, blue = cv2.split(rgb.astype(np.float32))
    cells = np.maximum(np.array(green.shape[::-1]) // _LINE_CELL_PX, 1)
    products = np.zeros((*green.shape, 3), np.float32)
    for channel in (green, 2 * (2 * green - red - blue)):  # rows differ from soil more in colour than in brightness
        dx, dy = cv2.Sobel(channel, -1, 1, 0), cv2.Sobel(channel, -1, 0, 1)
        products += cv2.merge([dx * dx - dy * dy, 2 * dx * dy, dx * dx + dy * dy])
    cosine, sine, energy = cv2.blur(cv2.resize(products, cells, interpolation=cv2.INTER_AREA), (2, 2)).reshape(-1, 3).T
    x, y = np.meshgrid(*(np.arange(count) / count - 0.5 for count in cells))
    places = (x + 1j * y * green.shape[0] / green.shape[1]).ravel()
    return places, 1j * np.exp(0.5j * np.arctan2(sine, cosine)), np.hypot(cosine, sine) > _MIN_COHERENCE * energy
