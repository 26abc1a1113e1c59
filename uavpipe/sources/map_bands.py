"""Identifies a map's bands from --bands, their descriptions or their colour tags. A band order is never guessed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from uavpipe.errors import InputError
from uavpipe.support.band_names import ALPHA_BAND, OTHER_BAND, RGB_BANDS, parse_band_name

_GENERIC_DESCRIPTION = re.compile(r"((.*(banda?|layer|channel)|b)[\W_]*)?\d{1,2}|", re.IGNORECASE)
"""A description such as "Band 1" or "ortho_Layer_2", which says nothing about the band."""
_MIN_OPAQUE_FRACTION = 0.5
"""Minimum fraction of an alpha band's non-zero pixels that are at its maximum. The rest is a feathered edge."""
_EXAMPLES = {3: "red,green,blue", 4: "green,red,red_edge,nir", 5: "blue,green,red,red_edge,nir"}


class UnknownBandsError(InputError):
    """The map's bands can't be identified without --bands."""


@dataclass(frozen=True)
class BandMetadata:
    """What a file says about one band."""

    description: str
    colour_tag: str
    """GDAL's colour interpretation, such as "red" or "undefined"."""
    sample: np.ndarray
    """Some of its pixel values, outside the background of the map."""


@dataclass(frozen=True)
class BandLayout:
    """The name of each band of a map, in the file's order."""

    names: tuple[str, ...]
    is_from_option: bool = False

    def get_indexes(self, names: Sequence[str]) -> list[int]:
        """Return the 1-based indexes of the bands called `names`, in that order. A name may match several, or none."""
        return [index for name in names for index, own in enumerate(self.names, 1) if own == name]

    @property
    def data_names(self) -> list[str]:
        """The names of the bands other than alpha."""
        return [name for name in self.names if name != ALPHA_BAND]


def identify_bands(path: Path, bands: Sequence[BandMetadata], option_names: Sequence[str]) -> BandLayout:
    """Name the `bands` of the map `path`.

    `option_names` apply if they name every band, or every band but alpha. Otherwise the file must name its bands.
    So the names of four spectral bands don't apply to an RGBA map.

    Raises:
        UnknownBandsError: Neither does.
    """
    is_alpha = [_is_alpha_band(band) and len(bands) > 1 for band in bands]
    if len(option_names) == len(bands) and {*compress(option_names, is_alpha)} <= {ALPHA_BAND, OTHER_BAND}:
        all_names = (ALPHA_BAND if skip else name for name, skip in zip(option_names, is_alpha, strict=True))
        return BandLayout(tuple(all_names), is_from_option=True)
    data_bands = [band for band, skip in zip(bands, is_alpha, strict=True) if not skip]
    is_from_option = len(option_names) == len(data_bands) and ALPHA_BAND not in option_names
    names = list(option_names) if is_from_option else _read_band_names(data_bands)
    if names is None:
        count = len(data_bands)
        example = _EXAMPLES.get(count) or ",".join([_EXAMPLES[5], *[OTHER_BAND] * (count - 5)])
        mismatch = f", and --bands names {len(option_names)}" if option_names else ""
        raise UnknownBandsError(
            f"The map {path} does not say what its {count} bands are{mismatch}. "
            f"Name them in the file's order with --bands, in the form {example}."
        )
    return BandLayout(tuple(ALPHA_BAND if skip else names.pop(0) for skip in is_alpha), is_from_option)


def _is_alpha_band(band: BandMetadata) -> bool:
    """Check the pixels as well as the tag: GDAL tags the fourth of any four 8-bit bands as alpha."""
    if name := parse_band_name(band.description):
        return name == ALPHA_BAND
    opaque = band.sample[band.sample > 0]
    is_binary = not opaque.size or bool(np.mean(opaque == opaque.max()) >= _MIN_OPAQUE_FRACTION)
    if band.colour_tag == ALPHA_BAND:
        return is_binary
    is_untagged = parse_band_name(band.colour_tag) is None
    return is_untagged and is_binary and bool(opaque.size) and opaque.max() in (1, 255, 65535)


def _read_band_names(bands: Sequence[BandMetadata]) -> list[str] | None:
    """Return the names that the file gives to `bands`, or None if red, green and blue may be among unnamed ones."""
    is_described = not all(_GENERIC_DESCRIPTION.fullmatch(band.description.strip()) for band in bands)
    names = [parse_band_name(band.description if is_described else band.colour_tag) for band in bands]
    names = [None if name == ALPHA_BAND else name for name in names]
    has_rgb = all(name in names for name in RGB_BANDS)
    # Many programs tag the first three bands of any TIFF as red, green and blue.
    has_default_tags = not is_described and tuple(names[:3]) == RGB_BANDS
    is_incomplete = None in names and len(bands) >= len(RGB_BANDS) and (has_default_tags or not has_rgb)
    if is_incomplete or any(names.count(name) > 1 for name in RGB_BANDS):
        return None
    return [name or OTHER_BAND for name in names]
