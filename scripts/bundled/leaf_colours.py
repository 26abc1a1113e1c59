"""Measures the leaf colours that the simulator uses: python -m bundled.leaf_colours PHOTOS, from scripts/."""

import sys
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

_MIN_SHARE = 0.02
_KINDS = {
    # name: folders, hue from and to in degrees, least saturation
    "healthy": (["healthy"], 65, 160, 0.2),
    "yellowing": (["yellow_leaf"], 42, 66, 0.4),
    "purpling": (["red_rot", "yellow_leaf"], 290, 355, 0.25),
    "dry": (["red_rot", "rust"], 18, 42, 0.15),
}


def measure(photos: Iterable[Path], low_deg: float, high_deg: float, min_saturation: float) -> list[list[int]]:
    """Measure each photo's median colour among its lit pixels of a hue, and average each fifth in order of hue."""
    colours = []
    for photo in photos:
        rgb = np.asarray(cv2.imread(str(photo), cv2.IMREAD_COLOR_RGB))
        hue_deg, saturation, value = cv2.split(cv2.cvtColor(rgb.astype(np.float32) / 255, cv2.COLOR_RGB2HSV))
        chosen = (hue_deg >= low_deg) & (hue_deg <= high_deg) & (saturation >= min_saturation) & (value > 0.3)
        if chosen.mean() >= _MIN_SHARE:
            colours.append([np.median(hue_deg[chosen]), *np.median(rgb[chosen], axis=0)])
    return [fifth.mean(0)[1:].round().astype(int).tolist() for fifth in np.array_split(np.array(sorted(colours)), 5)]


if __name__ == "__main__":
    for name, (folders, *limits) in _KINDS.items():
        print(name, measure([photo for f in folders for photo in Path(sys.argv[1], f).glob("*.jpg")], *limits))
