"""Text in any script, as a mask to stamp on a frame."""

from functools import cache
from pathlib import Path

import numpy as np
from anyascii import anyascii
from PIL import Image, ImageDraw, ImageFont


@cache
def text_mask(text: str, height_px: int) -> np.ndarray:
    """Give the opacity of a line of text. A script that no font on this machine has is spelt in Latin letters."""
    path = None if text.isascii() else _font_with(text)
    font = ImageFont.truetype(path, height_px) if path else ImageFont.load_default(height_px)
    text = text if path else anyascii(text)
    left, top, right, bottom = map(int, font.getbbox(text))
    image = Image.new("L", (max(right - left, 1), max(bottom - top, 1)))
    ImageDraw.Draw(image).text((-left, -top), text, 255, font)
    return np.asarray(image)


def _font_with(text: str) -> Path | None:
    """Find a font that has all of a text's letters: Matplotlib's own DejaVu Sans, or else one of the system's."""
    import matplotlib
    from matplotlib import font_manager, ft2font

    own = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    for path in (own, *map(Path, sorted(font_manager.findSystemFonts()))):
        try:
            font = ft2font.FT2Font(str(path))
        except (OSError, RuntimeError):
            continue
        if font.scalable and all(font.get_char_index(ord(letter)) for letter in text):
            return path
    return None
