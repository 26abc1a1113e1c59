"""Opens a secret URL in the user's browser."""

import html
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def open_in_browser(url: str) -> Iterator[None]:
    """Open `url` through a redirect page that only this user can read, and delete that page on exit.

    Any user of the machine can read a browser's arguments. The page is in the home directory, since a sandboxed
    browser, such as Ubuntu's Firefox, can read neither /tmp nor hidden directories.
    """
    with tempfile.TemporaryDirectory(prefix="uavpipe-", dir=Path.home(), ignore_cleanup_errors=True) as directory:
        path, href = Path(directory, "open.html"), html.escape(url)
        path.touch(0o600)
        page = f'<!doctype html><meta http-equiv="refresh" content="0;url={href}"><a href="{href}">Open uavpipe</a>'
        path.write_text(page, encoding="utf-8")
        threading.Thread(target=webbrowser.open, args=[path.as_uri()], daemon=True).start()  # a text browser blocks
        yield
