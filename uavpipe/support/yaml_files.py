"""YAML files that people edit, checked against a schema, with errors that name the key."""

import difflib
import math
import re
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from uavpipe.errors import InputError
from uavpipe.support.files import read_text

MAX_FILE_MB = 1
_MAX_ALIASED_SIZE = 100_000
"""Characters and nodes that all aliases of a file may add. Nested aliases expand exponentially."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class _TextLoader(yaml.SafeLoader):
    """Loads each scalar but null as the text that was written. Refuses duplicate keys, and limits alias expansion."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012  # PyYAML's per-class table

    def __init__(self, stream: str) -> None:
        super().__init__(stream)
        self._expanded_size = self._aliased_size = 0.0
        self._node_sizes: dict[yaml.Node, float] = {}

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event, start_size, mark = self.peek_event(), self._expanded_size, self.get_mark()
        node = super().compose_node(parent, index)
        if isinstance(event, yaml.AliasEvent):
            size = self._node_sizes.get(node, math.inf)  # an alias inside its own anchor expands without end
            self._expanded_size += size
            self._aliased_size += size
            if self._aliased_size > _MAX_ALIASED_SIZE:
                problem = f"its aliases expand to over {_MAX_ALIASED_SIZE:,} characters, which is the limit"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
        else:
            self._expanded_size += 1 + len(getattr(event, "value", ""))
            self._node_sizes[node] = self._expanded_size - start_size
        return node

    def compose_mapping_node(self, anchor: str | None) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is set twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return node


class _TypedLoader(_TextLoader):
    """Also loads true, false and plain decimal numbers.

    YAML 1.1's other forms, such as `no`, `050`, `10:26:26` and `2026-04-10`, stay text, which a schema converts where
    it expects a Boolean or a number. These patterns are subsets of YAML 1.1's, so what PyYAML dumps loads unchanged.
    """


_TextLoader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"(~|null|Null|NULL|)$"), None)
_TextLoader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"<<$"), None)
_TypedLoader.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile(r"([Tt]rue|TRUE|[Ff]alse|FALSE)$"), None)
_TypedLoader.add_implicit_resolver("tag:yaml.org,2002:int", re.compile(r"[-+]?(0|[1-9][0-9]*)$"), None)
_TypedLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"(([-+]?[0-9]+\.[0-9]*|\.[0-9]+)([eE][-+][0-9]+)?|[-+]?\.inf|\.nan)$"), None
)


def read_yaml(path: Path, what: str, *, scalars_as_text: bool = False) -> Any:
    """Read a YAML file, with errors that name the line. With `scalars_as_text`, numbers stay as they were written."""
    return _parse_yaml(read_text(path, what, MAX_FILE_MB), path, scalars_as_text)


def _parse_yaml(text: str, path: Path, scalars_as_text: bool) -> Any:
    try:
        return yaml.load(text, _TextLoader if scalars_as_text else _TypedLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: {error.problem}.") from error
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {str(error).splitlines()[0]}.") from error


def read_section[S: Section](schema: type[S], path: Path, what: str) -> S:
    """Read a YAML file, and check it against a schema."""
    return parse_section(schema, read_text(path, what, MAX_FILE_MB), path)


def parse_section[S: Section](schema: type[S], text: str, path: Path, *, scalars_as_text: bool = False) -> S:
    """Check the YAML text of a file against a schema. `scalars_as_text` is as for `read_yaml`."""
    values = _parse_yaml(text, path, scalars_as_text)
    if isinstance(values, dict):  # a section whose lines are all commented out reads as None
        values = {key: value for key, value in values.items() if value is not None or key not in schema.model_fields}
    return check_section(schema, {} if values is None else values, str(path))


def check_section[S: Section](schema: type[S], values: Any, origin: str) -> S:
    """Check values against a schema, with errors that name the setting."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        described = schema.model_json_schema()
        known = [
            key for part in (described, *described.get("$defs", {}).values()) for key in part.get("properties", ())
        ]
        raise InputError(f"{origin}: " + "; ".join(_explain(each, known) for each in error.errors()) + ".") from error


def as_yaml(section: Section) -> str:
    """Write settings or a card as YAML."""
    return yaml.safe_dump(section.model_dump(mode="json"), sort_keys=False, allow_unicode=True, width=110)


def _explain(problem: Any, known: list[str]) -> str:
    key = ".".join(map(str, problem["loc"])) or "the file"
    if problem["type"] == "extra_forbidden":
        written = str(problem["loc"][-1])
        if written in known:
            return f"'{key}' belongs in another section"
        close = difflib.get_close_matches(written.lower(), known, n=1)
        return f"unknown key '{key}'" + (f" (did you mean '{close[0]}'?)" if close else "")
    if problem["type"] == "model_type":
        return f"{key} should hold 'key: value' lines"
    if problem["type"] == "tuple_type":
        return f"{key} should be a list, with '- ' before each entry"
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    given = f", not {problem['input']!r}" if isinstance(problem["input"], str | int | float) else ""
    return f"{key}: {problem['msg'][0].lower()}{problem['msg'][1:]}{given}"
