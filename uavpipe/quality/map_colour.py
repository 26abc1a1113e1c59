"""Checks that the pixels of a map are natural colour, and balances those of a multispectral camera.

The thresholds of the checks lie 10% beyond the most extreme of 1,918 natural samples: the "calibration samples". These
are real ground and simulated cane (green, yellow, pale, purple and dead, on six soils, at 7.5 cm to 1 m a pixel), each
in neutral, warm, cool, dim, hazy, overexposed and oversaturated rendering. Index maps and band permutations made from
the same images selected the conditions: each one detects at least 4% of them that the others miss.
Chroma is the largest minus the smallest of a pixel's 8-bit levels.
"""

import cv2
import numpy as np
from scipy.spatial import KDTree

_MAX_PIXEL_COUNT = 20_000
"""Bounds the time of the palette search. A fraction of so many pixels has a standard error below 0.4%."""
_INDEX_COLOUR_MAPS = (
    *("RdYlGn", "RdYlBu", "Spectral", "PiYG", "PRGn", "BrBG", "YlGn", "Greens", "terrain"),
    *("viridis", "plasma", "inferno", "magma", "jet", "turbo", "rainbow"),
)
"""Those that WebODM, QGIS and Matplotlib scripts render vegetation indices with."""
_MIN_SPAN_BY_DISTANCE = {10: 0.12, 20: 0.36}
"""By distance from a colour map in 8-bit levels: the minimum fraction of it that the pixels so near must span.
Uniform ground can lie near one of its colours: calibration samples span up to 0.10 and 0.32. Of 10 to 40 in steps of 5,
a distance of 20, which allows for JPEG, detects the most index maps. 10 adds those with a narrow range of values."""
_MIN_COLOUR_MAP_FRACTION = 0.75
"""Minimum fraction of pixels within that distance. The other quartile allows for labels and JPEG's errors at edges."""
_MAX_PEAK_CHROMA = 231
"""Maximum 95th percentile of chroma in natural colour. Calibration samples reach 210."""
_MIN_HUE_FRACTION = 0.02
"""Minimum fraction of pixels in a 10-degree hue bin for it to count. An even spread over all hues gives each 0.028."""
_MIN_RAMP_HUE_COUNT = 10
"""Minimum number of hue bins in a hue ramp: one more than in the samples that set `_MAX_MULTI_HUE_CHROMA`."""
_MAX_MULTI_HUE_CHROMA = 90
"""Maximum median chroma in natural colour of many hues. Calibration samples with 9 or more hue bins reach 82."""

_DARK_OFFSET = 8
"""In 8-bit levels. Added to each band, it keeps noise in dark pixels out of the band ratios."""
_MAX_SHADE_BRIGHTNESS = 0.5
"""As a fraction of sunlit ground's level. The sky gives about a fifth of daylight, which is half in sRGB."""
_MAX_BLUE_TO_RED = 1.37
"""Maximum upper quartile of blue / red, which BGR and BRG raise. Calibration samples reach 1.25, in cool light."""
_MAX_BLUE_TO_GREEN = 1.52
"""Maximum upper quartile of blue / green, which RBG and GBR raise. Calibration samples reach 1.38, in purple cane."""
_MAX_CRIMSON_RED_TO_GREEN = 1.91
"""Maximum upper quartile of red / green, which colour infrared raises. Pixels with no more blue than green, such as
red soil, count as 0. Calibration samples reach 1.74, in purple cane."""

_MAX_SOIL_NDVI = 0.4
"""The mean plus two standard deviations of 2,906 soils: 0.2 and 0.1 (Montandon and Small 2008, Remote Sensing of
Environment 112(4))."""
_MIN_PLANT_TO_SOIL_RATIO = 2
"""Minimum of NIR / red in plants over that in soil, which is independent of the bands' gains. It is 3 / 1.5 for the
NDVI thresholds of vegetation and soil, 0.5 and 0.2 (Sobrino et al. 2008, as the R package LSTtools gives them)."""
_MAX_SOIL_GREEN_RATIO = 1.12
"""Maximum of green over the mean of red and blue in soil. It is the mean plus two standard deviations, 0.96 and 0.08,
at 560, 668 and 475 nm, of the seven Sentinel-2 ATBD soil spectra in the R package prosail."""
_OUTLIER_FRACTION = 0.02
"""Soil or plants on a smaller fraction of the pixels count as absent. A convention, and not a measured value."""


def is_colour_mapped(pixels: np.ndarray) -> bool:
    """Return whether the (n, 3) 8-bit RGB `pixels` are one value rendered through a palette, such as an NDVI."""
    pixels = pixels[:: len(pixels) // _MAX_PIXEL_COUNT + 1].astype(np.float32)
    return _exceeds_natural_chroma(pixels) or any(_fits_colour_map(pixels, name) for name in _INDEX_COLOUR_MAPS)


def has_swapped_bands(pixels: np.ndarray) -> bool:
    """Return whether the (n, 3) 8-bit RGB `pixels` look like another band order, such as BGR or colour infrared.

    False does not confirm the order: GRB, and any order of greyish ground, have the band ratios of natural colour.
    Shade, which the blue sky lights, counts as ratios of 0. So do leaves, which absorb red and blue in any ratio.
    """
    red, green, blue = pixels.astype(np.float32).T + _DARK_OFFSET
    brightness = pixels.max(1)
    is_evidence = (blue > green) & (brightness > _MAX_SHADE_BRIGHTNESS * np.percentile(brightness, 90))
    quartiles = np.percentile(np.where(is_evidence, [blue / red, blue / green, red / green], 0), 75, axis=1)
    return bool((quartiles > (_MAX_BLUE_TO_RED, _MAX_BLUE_TO_GREEN, _MAX_CRIMSON_RED_TO_GREEN)).any())


def estimate_green_gain(pixels: np.ndarray) -> float:
    """Return the gain for the green band that keeps soil from looking green, from (n, 4) red, green, blue and NIR.

    A multispectral camera has a sensor for each band, and no white balance. The gain is 1 unless NIR shows both soil
    and plants, and that soil is green.
    """
    red, green, blue, nir = pixels[(pixels > 0).all(1)].astype(np.float32).T
    ratio = nir / red
    is_soil = (nir - red) / (nir + red) <= _MAX_SOIL_NDVI
    if not is_soil.any() or is_soil.mean() < _OUTLIER_FRACTION:
        return 1
    if np.quantile(ratio, 1 - _OUTLIER_FRACTION) < _MIN_PLANT_TO_SOIL_RATIO * np.median(ratio[is_soil]):
        return 1
    green_ratio = float(np.median((2 * green / (red + blue))[is_soil]))
    return 1 / green_ratio if green_ratio > _MAX_SOIL_GREEN_RATIO else 1


def _fits_colour_map(pixels: np.ndarray, name: str) -> bool:
    from matplotlib import colormaps  # slow to import, and only maps need it

    palette = colormaps[name](np.linspace(0, 1, 256), bytes=True)[:, :3]
    distances, indexes = KDTree(palette).query(pixels, distance_upper_bound=max(_MIN_SPAN_BY_DISTANCE))
    for max_distance, min_span in _MIN_SPAN_BY_DISTANCE.items():
        near_indexes = indexes[distances < max_distance]
        is_near = len(near_indexes) >= _MIN_COLOUR_MAP_FRACTION * len(pixels)
        if is_near and np.ptp(np.percentile(near_indexes, (5, 95))) >= 255 * min_span:
            return True
    return False


def _exceeds_natural_chroma(pixels: np.ndarray) -> bool:
    """Detect any other palette: it has nearly pure colours, or a high chroma over many hues."""
    median_chroma, peak_chroma = np.percentile(np.ptp(pixels, axis=1), (50, 95))
    hue_deg = cv2.cvtColor(pixels[None], cv2.COLOR_RGB2HSV)[0, :, 0]
    hue_count = np.sum(np.bincount((hue_deg // 10).astype(int)) >= _MIN_HUE_FRACTION * len(pixels))
    is_hue_ramp = hue_count >= _MIN_RAMP_HUE_COUNT and median_chroma > _MAX_MULTI_HUE_CHROMA
    return bool(is_hue_ramp or peak_chroma > _MAX_PEAK_CHROMA)
