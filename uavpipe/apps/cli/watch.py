"""`uavpipe watch`."""

import signal
from pathlib import Path
from typing import Any

import click

from uavpipe.api import require_opencv
from uavpipe.apps.cli.shared import errors_as_messages, say, settings_from, unattended_options
from uavpipe.sources.addresses import read_addresses, split_url
from uavpipe.support.stopping import stop_on_signals


@click.command("watch")
@click.argument("urls", metavar="URL...", nargs=-1, required=True, envvar="UAVPIPE_FEEDS")
@unattended_options
@click.option(
    "--mavlink",
    multiple=True,
    metavar="ADDRESS",
    help="Positions from udp:HOST:PORT (listen) or tcp:HOST:PORT. Once for all feeds, or once each with - for none.",
)
@click.option("--mavlink-system", multiple=True, metavar="ID", help="Among several vehicles. Given like --mavlink.")
@click.option("--location", multiple=True, metavar="LAT,LON", help="Of a fixed camera. Given like --mavlink.")
@click.option("--webhook", metavar="URL", envvar="UAVPIPE_WEBHOOK", help="Each event is posted to it as JSON.")
@click.option("--max-video-gb", type=float, metavar="GB", help="The cap on the annotated video. [default: 5]")
@click.option("--host", default="127.0.0.1", help="Of the status page, which has no password. [default: 127.0.0.1]")
@click.option("--port", type=click.IntRange(0, 65535), help="0 is any free one. [default: 8765 if it is free]")
def watch_command(urls: tuple[str, ...], output: Path, webhook: str | None, **options: Any) -> None:
    """Watch live feeds, and announce each finding once. Ctrl-C or SIGTERM ends it.

    A URL is rtsp://..., rtmp://... or camera:0, and NAME=URL names it. To keep passwords off the command line,
    set UAVPIPE_FEEDS.
    """
    with errors_as_messages(), stop_on_signals(signal.SIGINT, signal.SIGTERM) as stop:
        addresses = read_addresses(urls)
        if webhook:
            split_url(webhook, "--webhook", ("http", "https"))
        settings = settings_from(options, live={"max_video_gb": options["max_video_gb"]})
        require_opencv()
        from uavpipe.apps.live.positions import choose_positions
        from uavpipe.apps.live.watch import WatchConfig, watch
        from uavpipe.products.fields.report_options import ReportOptions

        config = WatchConfig(
            addresses=addresses,
            positions=choose_positions(
                len(addresses), options["mavlink"], options["location"], options["mavlink_system"]
            ),
            folder=output,
            settings=settings,
            report_options=ReportOptions.from_files(options["fields"], (), settings.zones),
            webhook_url=webhook,
            host=options["host"],
            port=options["port"],
        )
        watch(config, stop, say)
