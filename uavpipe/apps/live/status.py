"""The status page, the health check and the metrics."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, send_file
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from uavpipe.apps.live.context import WatchContext
from uavpipe.apps.live.feed import Feed
from uavpipe.apps.live.positions import Location, Vehicle
from uavpipe.apps.live.webhook import Webhook
from uavpipe.store.names import REPORT
from uavpipe.support.pages import ASSETS, counted, render
from uavpipe.support.serving import closed_app

_MAX_LISTED = 100


def status_app(host: str, folder: Path, shared: WatchContext, feeds: Sequence[Feed], webhook: Webhook | None) -> Flask:
    """Make the app that serves the status page, the metrics and the health check."""
    app = closed_app(host)

    def state() -> dict[str, Any]:
        are_feeds_well = all(feed.is_live and not feed.position_problem for feed in feeds)
        set_aside = webhook.set_aside() if webhook else []
        refused = f"keeps refusing {counted(len(set_aside), 'event')}" if set_aside else None
        return {
            "healthy": are_feeds_well and (not webhook or webhook.is_healthy),
            "findings": shared.event_log.last_id,
            "feeds": [_describe(feed) for feed in feeds],
            "webhook": webhook and {"problem": webhook.problem or refused, "waiting": webhook.waiting()},
            "events_set_aside": set_aside[:_MAX_LISTED],
        }

    @app.get("/")
    def page() -> str:
        return render("status.html", scripts=[ASSETS / "dom.js", ASSETS / "status.js"], data=state())

    app.add_url_rule("/state", view_func=state)

    @app.get("/health")
    def health() -> tuple[dict[str, Any], int]:
        return (now := state()), 200 if now["healthy"] else 503

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(shared.metrics.registry), content_type=CONTENT_TYPE_LATEST)

    @app.get("/picture/<int:number>.jpg")
    def picture(number: int) -> Response:
        jpeg = feeds[number].picture() if number < len(feeds) else None
        return Response(jpeg, mimetype="image/jpeg") if jpeg else abort(404)

    @app.get(f"/{REPORT}")
    def report() -> Response:
        path = (folder / REPORT).absolute()
        return send_file(path) if path.exists() else Response("The first report is not written yet.", 404)

    return app


def _describe(feed: Feed) -> dict[str, Any]:
    position = feed.context.position
    place = "fixed" if isinstance(position, Location) else "none"
    if isinstance(position, Vehicle):
        place = "MAVLink" if position.is_placed else position.problem or "waiting for MAVLink"
    return {
        "name": feed.name,
        "live": feed.is_live,
        "problem": None if feed.is_live else feed.problem or "no picture is arriving",
        "usable": feed.context.unusable_since_s is None,
        "size_px": feed.size_px,
        "position": place,
        "video_delay_s": round(feed.context.delay.seconds, 1) if feed.context.delay.is_learnt else None,
        "findings": feed.context.findings,
    }
