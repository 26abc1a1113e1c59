"""Formatting of the shell commands that messages suggest."""

import re
import shlex
import sys
from pathlib import Path


def format_command(*arguments: str | Path) -> str:
    """Return `arguments` as one command line, quoted for the platform's shell.

    A `Path` that starts with a hyphen gets the prefix `./`, so that it is not parsed as an option.
    """
    texts = [f"./{each}" if isinstance(each, Path) and str(each).startswith("-") else str(each) for each in arguments]
    if sys.platform == "win32":  # subprocess.list2cmdline leaves cmd.exe's operators, such as &, unquoted
        return " ".join(text if re.fullmatch(r"[\w.:\\/-]+", text) else f'"{text}"' for text in texts)
    return shlex.join(texts)
