"""Hemispheres that a table states in a coordinate column's title, or in a column of their own."""

import re
import unicodedata
from collections.abc import Collection

_HEMISPHERES = {
    word: words[0]
    for words in (
        ("n", "north", "norte"),
        ("s", "south", "sul", "sur"),
        ("e", "east", "leste", "este"),
        ("w", "west", "oeste"),
    )
    for word in words
}
_UNIT_WORDS = {"deg", "degree", "degrees", "dec", "decimal", "dd", "graus", "grados", "wgs", "positive"}
COLUMN_SUFFIXES = ("ref", "hemisphere", "hem", "dir", "direction")
"""After a coordinate column's name, as in EXIF's GPSLatitudeRef."""


def parse_hemisphere(text: str) -> str:
    """Return n, s, e or w if `text` names that hemisphere, else "". "O" is oeste, but "o" is a degree sign."""
    return "w" if text == "O" else _HEMISPHERES.get(text.lower(), "")


def split_hemisphere(title: str, coordinate_names: Collection[str]) -> tuple[str, str] | None:
    """Return the name and the hemisphere of a `title` such as `Latitude (°S)` or `lon_w`, else None.

    `Latitude (N/S)` and `Latitude (-S)` describe signed values, and name no hemisphere.
    """
    text = unicodedata.normalize("NFKC", title.replace("º", "°"))
    words = [word for word in re.findall(r"[^\W\d_]+", text) if word.lower() not in _UNIT_WORDS]
    name, hemisphere = "".join(words[:-1]).lower(), parse_hemisphere(words[-1]) if words else ""
    return (name, hemisphere) if hemisphere and name in coordinate_names and not re.search(r"[(\[] ?-", text) else None
