"""The user's rates for one product. uavpipe has none of its own."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from uavpipe.errors import InputError
from uavpipe.store.checks import Text
from uavpipe.support.files import read_text
from uavpipe.support.yaml_files import MAX_FILE_MB, Section, parse_section

Unit = Literal["kg/ha", "t/ha", "L/ha"]
_MAX_TONNES = 1000
_SEPARATED_NUMBER = re.compile(r"(\b(?:none|low|medium|high|not_seen|flat_rate)\s*:\s*)(\d+(?:[.,]\d+)+)")
"""YAML would take a decimal comma in {braces} for the end of an entry, so such numbers are quoted first."""


def _as_number(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+([.,]\d+)?", value):
        raise ValueError(
            f"the rate {value} can be read in two ways: write it with no thousands separator, and two decimals at most"
        )
    return str(value).replace(",", ".") if isinstance(value, bool | str) else value


def _in_hundredths(rate: float) -> float:
    if round(rate, 2) != rate:
        raise ValueError(f"the rate {rate:g} should have two decimals at most")
    return rate


def _as_unit(value: Any) -> Any:
    return {"kg/ha": "kg/ha", "t/ha": "t/ha", "l/ha": "L/ha"}.get(str(value).lower().replace(" ", ""), value)


def _as_names(value: Any) -> Any:
    return [str(name) for name in (value if isinstance(value, list | tuple) else [value])]


# ISOXML holds a rate as a 32-bit count of 0.0001 L/ha, or of 0.01 kg/ha.
Rate = Annotated[float, Field(ge=0, le=200_000), BeforeValidator(_as_number), AfterValidator(_in_hundredths)]


class LevelRates(Section):
    none: Rate = 0
    low: Rate
    medium: Rate
    high: Rate
    not_seen: Rate | None = None
    """Giving it allows a prescription for a field that was seen only in part."""

    def of(self, level: str) -> float:
        """Return the rate of `level`. Ground that was not measured gets 0, unless `not_seen` is given."""
        return getattr(self, level) or 0


class Rates(Section):
    product: Text = Field(min_length=1, max_length=32)
    classes: Annotated[tuple[Text, ...], BeforeValidator(_as_names), Field(min_length=1)]
    """The zones are drawn by the ground that any of these affects."""
    unit: Annotated[Unit, BeforeValidator(_as_unit)]
    rates: LevelRates
    flat_rate: Rate | None = None
    """What the whole field would get without a map. By default, the highest of the rates."""

    @model_validator(mode="after")
    def _fits_a_terminal(self) -> Self:
        if self.unit == "t/ha" and self.highest > _MAX_TONNES:
            raise ValueError(f"a rate of {self.highest:g} t/ha is over the limit of {_MAX_TONNES}")
        return self

    @property
    def highest(self) -> float:
        """Give the highest of the levels' rates."""
        return max(self.rates.of(level) for level in LevelRates.model_fields)

    @property
    def amount_unit(self) -> str:
        """Give the unit of an amount of the product."""
        return self.unit.removesuffix("/ha")


def read_rates(path: Path) -> Rates:
    """Read a rates file, whose numbers may have decimal commas."""
    text = read_text(path, "rates file", MAX_FILE_MB).replace("\N{NO-BREAK SPACE}", " ")
    return parse_section(Rates, _SEPARATED_NUMBER.sub(r'\1"\2"', text), path, scalars_as_text=True)


def check_classes(all_rates: Sequence[Rates], known: Collection[str]) -> None:
    """Refuse rates for a class that is not known, since a misspelt one would prescribe nothing anywhere."""
    for rates in all_rates:
        if unknown := [name for name in rates.classes if name not in known]:
            raise InputError(f"The rates for {rates.product} name '{unknown[0]}'. The classes are {', '.join(known)}.")
