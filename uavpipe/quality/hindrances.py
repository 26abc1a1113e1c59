"""Why footage can't be judged, and what the user can change."""

from collections.abc import Mapping
from enum import Enum


class Hindrance(Enum):
    DARK = "too dark", "Fly in brighter light, or raise the exposure."
    HAZY = "too hazy or flat", "Fly in clearer air, with a clean lens. For a log colour profile, set video.colour."
    BLOWN_OUT = "overexposed", "Lower the exposure."
    NOT_COLOUR = "not in natural colour", "Use the footage of the ordinary colour camera."
    BLANK = "blank or smeared", "Check the lens and the focus, and turn more slowly."
    LEVEL = (
        "taken from the ground or towards the horizon",
        "Fly 10 m or more above the crop, with the camera pointing down.",
    )
    UNSTEADY = "too unsteady to follow, as from the ground", "Fly steadily, 10 m or more above the crop, looking down."
    TOO_COARSE = "too coarse", "Fly lower, or record at a higher resolution."
    TOO_FINE = "too near", "Fly higher, or give --view closeup for leaves."
    NO_LEAF = (
        "without a cane leaf that is near enough to judge",
        "Film leaves from 15 to 50 cm, or fly 10 m or more above the crop with the camera pointing down.",
    )
    NO_MODEL = "of a view that none of the models is for", "Check --view, --height and --model."

    def __init__(self, words: str, advice: str) -> None:
        self.words, self.advice = words, advice


Hindrances = Mapping[Hindrance, float]
"""The share of a picture that each takes."""


def worst(hindrances: Hindrances) -> Hindrance:
    """Give the hindrance with the greatest share."""
    return max(hindrances, key=lambda cause: hindrances[cause])
