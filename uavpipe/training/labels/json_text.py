"""JSON that remembers its text, so that a bad item can be named by its line."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from uavpipe.errors import InputError
from uavpipe.support.files import read_text
from uavpipe.training.labels.labelled import MAX_FILE_MB

_GAP = re.compile(r"[\s,]*")


class JsonText:
    def __init__(self, path: Path) -> None:
        self.path, self._text = path, read_text(path, "label file", MAX_FILE_MB)
        try:
            self.values: Any = json.loads(self._text)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: this is not valid JSON ({error.msg}).") from error
        except (RecursionError, ValueError) as error:
            raise InputError(f"{path} is not JSON that can be read.") from error

    def has_list(self, key: str) -> bool:
        """Tell whether the top level has a list under this key."""
        return isinstance(self.values, dict) and isinstance(self.values.get(key), list)

    def line(self, key: str, index: int) -> Callable[[], int]:
        """Give a function that finds the line on which an item of the list `key` starts."""

        def find() -> int:
            opening = re.search(rf'"{key}"\s*:\s*\[\s*', self._text)
            offset = opening.end() if opening else 0
            for _ in range(index if opening else 0):
                gap = _GAP.match(self._text, json.JSONDecoder().raw_decode(self._text, offset)[1])
                offset = gap.end() if gap else offset
            return self._text.count("\n", 0, offset) + 1

        return find
