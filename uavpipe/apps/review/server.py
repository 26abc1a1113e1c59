"""The review's page and calls. They lie under a secret path, so other users of the machine can't reach them."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Annotated, Any, Literal

from flask import Blueprint, Response, abort, request, send_from_directory
from pydantic import BaseModel, Field, ValidationError

from uavpipe.apps.review import noting
from uavpipe.apps.review.approvals import ApprovalRequest, list_approvals, set_approval
from uavpipe.apps.review.noting import draw_patch, import_observations, write_note
from uavpipe.apps.review.page import review_page, review_state, review_status
from uavpipe.apps.review.session import ReviewSession
from uavpipe.errors import InputError
from uavpipe.products.pictures import cut_out
from uavpipe.products.publish import publish, render_imagery
from uavpipe.store.decisions import Decision
from uavpipe.store.frames import as_jpeg, read_bgr
from uavpipe.store.names import REPORT, picture_name
from uavpipe.store.outdated import is_outdated
from uavpipe.store.views import read_stored_views
from uavpipe.support.serving import closed_app, serving

_PLAIN_PX, _QUALITY = 1000, 92
_MAX_UPLOAD_MB = 50


@contextmanager
def serving_review(session: ReviewSession, port: int) -> Iterator[str]:
    """Serve the review page, and give its address."""
    app, secret = closed_app(), secrets.token_urlsafe(16)
    app.config["MAX_CONTENT_LENGTH"] = _MAX_UPLOAD_MB * 10**6
    for routes in (_showing(session), _deciding(session), _pictures(session)):
        app.register_blueprint(routes, url_prefix=f"/{secret}")
    with serving(app, [port]) as address:
        yield f"{address}/{secret}/"


class _AllDecided(BaseModel):
    ids: list[int]
    verdict: Literal["accepted", "rejected"]


class _Patch(BaseModel, allow_inf_nan=False):
    class_name: str
    corners_m: Annotated[list[tuple[float, float]], Field(max_length=10_000)]


class _Numbered(BaseModel):
    id: int


def _showing(session: ReviewSession) -> Blueprint:
    routes = Blueprint("showing", __name__)

    @routes.get("/")
    def page() -> bytes:
        return review_page(session).encode(errors="replace")

    @routes.get("/state")
    def state() -> dict[str, Any]:
        return review_state(session)

    @routes.get("/status")
    def status() -> dict[str, Any]:
        return review_status(session)

    @routes.get("/approvals")
    def get_approvals() -> dict[str, Any]:
        return {"approvals": list_approvals(session.run)}

    @routes.get("/files/<path:name>")
    def file(name: str) -> Response:
        if name == REPORT and is_outdated(session.run.folder):
            publish(session.run)
        return send_from_directory(session.run.folder.absolute(), name)

    return routes


def _deciding(session: ReviewSession) -> Blueprint:
    routes, run = Blueprint("deciding", __name__), session.run

    def changing(action: Callable[[], dict[str, Any] | None]) -> None:
        """Offer a change, which a page that is behind is refused. The answer holds the new state."""

        def route() -> dict[str, Any] | Response:
            with session.lock:
                if request.headers.get("Review-Version", session.changes, int) != session.changes:
                    return _plain("the review was changed in another tab. Look at it again as it stands now.", 409)
                answer = action() or {}
                session.changes += 1
                return answer | {"state": review_state(session)}

        routes.add_url_rule(f"/{action.__name__.replace('_', '-')}", action.__name__, route, methods=["POST"])

    @changing
    def decide() -> None:
        session.decide(Decision.model_validate(request.get_json()))

    @changing
    def decide_all() -> None:
        wanted = _AllDecided.model_validate(request.get_json())
        session.decide_all(wanted.ids, wanted.verdict)

    @changing
    def approve() -> None:
        set_approval(run, ApprovalRequest.model_validate(request.get_json()))

    @changing
    def undo() -> dict[str, Any]:
        request.get_json()  # a form on another site can't send JSON
        return {"undone": [each.id for each in session.undo()]}

    @changing
    def note() -> None:
        photo = request.files["photo"].read() if "photo" in request.files else None
        finding_id = _Numbered.model_validate(request.form.to_dict()).id
        write_note(run, finding_id, request.form["note"], request.form["lab_result"], photo)

    @changing
    def draw() -> dict[str, Any]:
        patch = _Patch.model_validate(request.get_json())
        finding_id = draw_patch(run, patch.class_name, patch.corners_m)
        render_imagery(run, threading.Event())
        return {"id": finding_id}

    @changing
    def remove_patch() -> None:
        noting.remove_patch(run, _Numbered.model_validate(request.get_json()).id)

    @changing
    def observations() -> dict[str, Any]:
        upload = request.files["file"]
        return {"added": import_observations(run, upload.filename or "The file", upload.read())}

    routes.register_error_handler(413, lambda _: _plain(f"The file is over {_MAX_UPLOAD_MB} MB.", 413))
    routes.register_error_handler(InputError, lambda error: _plain(str(error), 400))
    routes.register_error_handler(ValidationError, lambda _: _plain("That is nothing that a review takes.", 400))
    routes.register_error_handler(OSError, lambda error: _plain(f"{error.strerror}.", 507))
    return routes


def _pictures(session: ReviewSession) -> Blueprint:
    routes, folder = Blueprint("pictures", __name__), session.run.folder
    best = {n: (view.picture(folder), view.outlines_px[n]) for view in read_stored_views(folder) for n in view.best_for}
    read_frame = lru_cache(2)(read_bgr)

    @routes.get("/outlined/<int:finding_id>")
    def outlined(finding_id: int) -> Response:
        path = folder / picture_name(finding_id)
        return _jpeg(path.read_bytes()) if path.is_file() else abort(404)

    @routes.get("/plain/<int:finding_id>")
    def plain(finding_id: int) -> Response:
        if finding_id not in best or (bgr := read_frame(best[finding_id][0])) is None:
            return outlined(finding_id)
        return _jpeg(as_jpeg(cut_out(bgr, best[finding_id][1], _PLAIN_PX)[0], _QUALITY))

    return routes


def _plain(text: str, status: int) -> Response:
    return Response(text, status, mimetype="text/plain")


def _jpeg(data: bytes) -> Response:
    return Response(data, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})
