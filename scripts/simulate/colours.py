"""The colours of a cane field, as RGB in daylight.

The leaf colours were measured in real photos by scripts/bundled/leaf_colours.py. Those show diseased leaves,
not deficient ones: no photos of a deficiency are at hand. The soils are chosen by eye.
"""

import numpy as np

HEALTHY = np.array([(125, 146, 79), (113, 144, 78), (105, 138, 83), (100, 132, 89), (90, 128, 97)])
SYMPTOMS = {
    "yellowing": np.array([(186, 164, 76), (173, 159, 79), (160, 151, 71), (159, 154, 66), (165, 166, 64)]),
    "purpling": np.array([(109, 76, 96), (110, 73, 88), (103, 70, 80), (110, 76, 84), (94, 63, 68)]),
}
DRY = np.array([(139, 117, 101), (146, 123, 104), (142, 120, 100), (144, 123, 100), (147, 126, 100)])
SOILS = np.array([(138, 78, 56), (104, 70, 66), (62, 54, 50), (120, 98, 72), (176, 150, 104), (150, 144, 138)])


def pick(palette: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Pick a colour between two neighbours of the palette, from 0 to 1."""
    place = rng.uniform(0, len(palette) - 1)
    return np.array([np.interp(place, range(len(palette)), channel) for channel in palette.T], np.float32) / 255
