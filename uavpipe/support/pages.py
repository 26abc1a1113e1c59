"""Fills the HTML templates. Every value is escaped, and a page may run no script but its own."""

import base64
import hashlib
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

ASSETS = Path(__file__).parents[1] / "assets"
UNKNOWN = "\N{EN DASH}"


def significant(value: float, digits: int = 3) -> str:
    """Write a number to so many significant digits. Spaces part the thousands, since a comma may be read as a point."""
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0) if value else 0
    text = f"{value:,.{decimals}f}".replace(",", "\N{NARROW NO-BREAK SPACE}")
    return text.rstrip("0").rstrip(".") if decimals else text


def hectares(area_m2: float | None) -> str:
    """Write an area in hectares."""
    return UNKNOWN if area_m2 is None else f"{significant(area_m2 / 1e4)}\N{NO-BREAK SPACE}ha"


def area(area_m2: float | None) -> str:
    """Write an area in square metres or, if large, in hectares."""
    return hectares(area_m2) if area_m2 is None or area_m2 >= 5000 else f"{significant(area_m2)}\N{NO-BREAK SPACE}m²"


def percent(value: float | None) -> str:
    """Write a percentage, so that a small one doesn't read as 0."""
    return UNKNOWN if value is None else "<0.01%" if 0 < value < 0.01 else f"{significant(value, 2)}%"


def counted(number: int, noun: str) -> str:
    """Write a number with its noun."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def spoken(class_name: str) -> str:
    """Write a class's name as words."""
    return class_name.replace("_", " ")


_TEMPLATES = Environment(
    loader=PackageLoader("uavpipe", ASSETS.name), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_TEMPLATES.filters |= {each.__name__: each for each in (significant, hectares, area, percent, counted, spoken)}
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def render(template: str, styles: Sequence[Path] = (), scripts: Sequence[Path] = (), **values: Any) -> str:
    """Fill a template. Styles and scripts go into the page, which then needs no other file."""
    css = "\n".join(path.read_text("utf-8") for path in (ASSETS / "page.css", *styles))
    scripts = [ASSETS / "numbers.js", *scripts]
    code = "\n".join(path.read_text("utf-8").replace("//# sourceMappingURL=", "// ") for path in scripts)
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    return _TEMPLATES.get_template(template).render(css=Markup(css), code=Markup(code), code_sha256=digest, **values)


def data_url(kind: str, data: bytes) -> str:
    """Write a picture as a data URL."""
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
