"""Reads what a shape's attributes and layer say about its kind."""

import re
from collections.abc import Mapping
from typing import Literal

from uavpipe.products.fields.shape_names import NameClass, classify_name

DeclaredKind = Literal["field", "farm", "obstacle", "unknown"]
"""`unknown`: the attribute `kind` has a value that names no kind."""
_OWN_NAME_KEYS = ("name", "nome", "nombre", "label", "名称", "名稱")
_TYPE_KEYS = (
    *("type", "category", "class", "use", "landuse", "land_use", "feature", "tipo", "categoria", "categoría"),
    *("classe", "clase", "uso", "类型", "類型", "类别", "地类"),
)
_COMMENT_KEYS = (
    *("description", "desc", "note", "notes", "comment", "comments", "remarks", "obs", "observação", "observacao"),
    *("descrição", "descricao", "descripción", "descripcion", "nota", "备注", "描述"),
)
_KIND_IN_COMMENT = re.compile(r"\bkind ?[=:] ?(\w+)", re.IGNORECASE)
"""Google Earth has no editor for attributes, but it has one for the description."""


def get_declared_kind(attributes: Mapping[str, str]) -> DeclaredKind | None:
    """Return the kind in the attribute `kind`, or in a description with `kind=VALUE`. Keys are in lower case."""
    in_comment = _KIND_IN_COMMENT.search(" ".join(attributes.get(key, "") for key in _COMMENT_KEYS))
    match classify_name(attributes.get("kind") or (in_comment[1] if in_comment else "")):
        case "unnamed":
            return None
        case "field" | "farm" | "obstacle" as kind:
            return kind
        case _:
            return "unknown"


def classify_attributes(attributes: Mapping[str, str], name: str, layer_class: NameClass = "unnamed") -> NameClass:
    """Combine the classes of a shape's `name`, its other `attributes` and its layer's name.

    Evidence for both a field and an obstacle, or an obstacle in a comment alone, gives `possible_obstacle`.
    """
    texts = {name, *(attributes.get(key, "") for key in _OWN_NAME_KEYS)}
    classes = {*map(classify_name, texts)}
    # A type such as "Field boundary" is often the same for all shapes of a file, so it is no evidence for a field.
    other_classes = {layer_class, *(classify_name(attributes.get(key, "")) for key in _TYPE_KEYS)}
    classes |= other_classes & {"obstacle", "possible_obstacle"}
    if "obstacle" in classes:
        return "possible_obstacle" if "field" in classes else "obstacle"
    if any(classify_name(attributes.get(key, "")) == "obstacle" for key in _COMMENT_KEYS):
        return "possible_obstacle"
    priority: tuple[NameClass, ...] = ("possible_obstacle", "field", "farm", "neutral", "unnamed")
    return next(each for each in priority if each in classes)
