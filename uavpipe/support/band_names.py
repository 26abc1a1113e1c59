"""The names of a map's bands, and the spellings that files and users have for them."""

import re
from collections.abc import Sequence

RGB_BANDS = ("red", "green", "blue")
INDEX_BANDS = ("ndvi", "ndre", "gndvi")
ALPHA_BAND, OTHER_BAND = "alpha", "other"

# The first match wins, so "red edge" and "near infrared" come before "red".
_PATTERNS = {
    "red_edge": r"red ?edge|reg?",
    "nir": r"nir|near ?(infra ?red|ir)",
    "thermal": r"thermal|lwir|tir",
    OTHER_BAND: r"other|infra ?red",
    "pan": r"pan|panchro|panchromatic",
    "red": r"red|^r$|vermelho|rojo",
    "green": r"green|^g$|verde",
    "blue": r"blue|^b$|azul",
    ALPHA_BAND: r"alpha|alfa|mask|transparency",
} | {name: name for name in INDEX_BANDS}


def parse_band_name(text: str) -> str | None:
    """Return the band name in `text`, such as "red_edge" for "RedEdge (717 nm)", or None if it has none."""
    words = " ".join(re.findall(r"[a-z]+|\d+", text.casefold()))
    return next((name for name, pattern in _PATTERNS.items() if re.search(rf"\b({pattern})\b", words)), None)


def parse_band_list(bands: str | Sequence[str]) -> tuple[str, ...]:
    """Return the band names in `bands`, which is a sequence or a comma-separated string.

    Raises:
        ValueError: A name is unknown or repeated.
    """
    names: list[str] = []
    for text in re.split(r"[,;]", bands.strip(" ,;")) if isinstance(bands, str) else bands:
        name = parse_band_name(str(text))
        if name is None:
            raise ValueError(f"bands: each name must be one of {', '.join(_PATTERNS)} (got {text!r})")
        if name in names and name != OTHER_BAND:
            raise ValueError(f"bands: {name!r} is named twice")
        names.append(name)
    return tuple(names)
