"""One colour a class, in the video, the pictures, the report and the KML alike."""

import zlib
from collections.abc import Iterable

YELLOW, PURPLE, ORANGE, WHITE, RED, BLUE, PINK, TEAL = (
    *("#ffe62e", "#b877ff", "#ff9a1f", "#ffffff"),
    *("#f0322c", "#56c8f5", "#ffb3d1", "#00a58c"),
)
CLASS_COLOURS = (BLUE, ORANGE, WHITE, PURPLE, YELLOW, RED, PINK, TEAL)
"""They stand out on a green crop."""
_BUNDLED = {
    **{"yellowing": YELLOW, "purpling": PURPLE, "pale": WHITE, "thin": ORANGE, "row_gap": RED},
    **{
        "yellow_leaf": YELLOW,
        "ring_spot": PURPLE,
        "other_damage": WHITE,
        "rust": ORANGE,
        "red_rot": RED,
        "mosaic": BLUE,
    },
}
"""The classes of one view all differ."""
_BY_WORD = {
    "yellow": YELLOW,
    "purple": PURPLE,
    "white": WHITE,
    "orange": ORANGE,
    "red": RED,
    "blue": BLUE,
    "pink": PINK,
}
NOT_SEEN_COLOUR = "#777777"
LEVEL_OPACITIES = {"high": 0.42, "medium": 0.26, "low": 0.1, "none": 0, "not_seen": 0.4}
"""A zone has its class's colour. Even the worst leaves the crop visible."""


def class_colours(looked_for: Iterable[str], others: Iterable[str] = ()) -> dict[str, str]:
    """Give each class the colour that its name suggests, or else one that follows from its letters.

    Where that one is taken, the next free one stands in. The models' classes keep theirs whatever a review adds.
    """
    colours = dict[str, str]()
    for names in (set(looked_for), set(others)):
        colours |= {name: _BUNDLED[name] for name in sorted(names & _BUNDLED.keys())}
        for name in sorted(names - colours.keys(), key=lambda name: (not _suggested(name), name)):
            start = zlib.crc32(name.encode(errors="replace")) % len(CLASS_COLOURS)
            wanted = [*_suggested(name), *CLASS_COLOURS[start:], *CLASS_COLOURS[:start]]
            colours[name] = next((colour for colour in wanted if colour not in colours.values()), wanted[0])
    return colours


def _suggested(name: str) -> list[str]:
    return [_BY_WORD[word] for word in name.casefold().replace("_", " ").split() if word in _BY_WORD]


def as_rgb(colour: str) -> tuple[int, ...]:
    """Give a colour's red, green and blue."""
    return tuple(bytes.fromhex(colour[1:]))
