"""`uavpipe review`."""

import signal
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from uavpipe.api import require_opencv
from uavpipe.apps.cli.shared import PATH, errors_as_messages, say
from uavpipe.store.names import REPORT
from uavpipe.support.browser import open_in_browser
from uavpipe.support.stopping import stop_on_signals

_ENDINGS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]
"""Ctrl-C, a service's stop and a closed terminal, as far as the system has them."""


@click.command("review")
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1. [default: any free one]")
@click.option("--browser/--no-browser", default=True, help="Open the page. [default: browser]")
def review_command(folder: Path, port: int, browser: bool) -> None:
    """Check the findings of the run in DIR, and record what the field showed, on a local page. Ctrl-C ends it."""
    with errors_as_messages():
        require_opencv()
        from uavpipe.apps.review.server import serving_review
        from uavpipe.apps.review.session import open_session

        with open_session(folder, say) as session:
            with stop_on_signals(*_ENDINGS) as stop, serving_review(session, port) as address, ExitStack() as stack:
                say(f"Review at {address}\nEach decision is saved at once. End with Ctrl-C.")
                if browser:
                    try:
                        stack.enter_context(open_in_browser(address))
                    except OSError as error:
                        say(f"Cannot write {error.filename}: {error.strerror}. Open the address above in a browser.")
                while not stop.wait(0.2):  # on Windows, an endless wait hears no Ctrl-C
                    pass
            with suppress(OSError):  # the terminal may be gone
                say("Bringing the report and the exports up to date.")
    say(f"{len(session.decided())} of {len(session.run.findings)} findings are reviewed.")
    say(f"The report is up to date: {(session.run.folder / REPORT).absolute().as_uri()}")
