"""Names that fit a terminal's screen, and that an operator can tell apart."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from anyascii import anyascii

from uavpipe.products.fields.prescription import Prescription

MAX_NAME, MAX_FILE_NAME = 32, 30
"""ISO 11783-10 allows a designator 32 characters."""
_MIN_PRODUCT = 6
_CUT = "~"


@dataclass(frozen=True)
class Named:
    """A prescription with its names. Its number keeps them distinct whatever the shortening leaves."""

    prescription: Prescription
    task: str
    field: str
    file: str
    """In ASCII, with no ending."""


def named(prescriptions: Sequence[Prescription], field_names: Collection[str]) -> list[Named]:
    """Name each prescription. A field's name is shortened so that it differs from all the user's `field_names`."""
    products, all_named = {each.rates.product for each in prescriptions}, []
    for number, each in enumerate(prescriptions, 1):
        field, draft = each.field.name if each.field else "", "DRAFT" if each.is_draft else ""
        task = _title([str(number), draft], (field, field_names), (each.rates.product, products), " ", MAX_NAME)
        plain_field = _plain(field), set(map(_plain, field_names))
        plain_product = _plain(each.rates.product), set(map(_plain, products))
        file = _title([f"rx{number}", draft], plain_field, plain_product, "_", MAX_FILE_NAME).replace(_CUT, "-")
        all_named.append(Named(each, task, shortened(field, field_names, MAX_NAME) or "Flight", file))
    return all_named


def shortened(name: str, others: Collection[str], limit: int) -> str:
    """Cut a name to a limit, and keep the part in which it differs from the others."""

    def cut(text: str, head: int, start: int) -> str:
        """Keep the head and, after a mark, what fits from `start` on. A negative `start` counts from the end."""
        room = limit - head - len(_CUT)
        return text if len(text) <= limit else text[:head] + _CUT + text[start:][:room]

    heads = sorted(range(limit - 1), key=lambda head: abs(head - limit // 2))
    cuts = [(head, head + len(_CUT) - limit) for head in heads] + [(0, start) for start in range(len(name))]
    rivals = [other for other in others if other != name]
    distinct = (each for each in cuts if all(cut(other, *each) != cut(name, *each) for other in rivals))
    return cut(name, *next(distinct, cuts[0]))


def _title(
    marks: list[str], field: tuple[str, Collection[str]], product: tuple[str, Collection[str]], space: str, limit: int
) -> str:
    """Join the marks, the field and the product, each given with its rivals. The field has first call on the room."""
    marks = [mark for mark in marks if mark]
    room = limit - len(space.join(marks)) - 2 * len(space)
    field_name = shortened(*field, room - min(len(product[0]), _MIN_PRODUCT))
    room -= len(field_name)
    is_alone = all(other[:room] != product[0][:room] for other in product[1] if other != product[0])
    product_name = product[0][:room] if is_alone else shortened(*product, room)
    return space.join(filter(None, [*marks, field_name, product_name.strip(space)]))


def _plain(name: str) -> str:
    return "_".join(re.findall("[a-z0-9]+", anyascii(name).lower()))
