"""Serves a page from a thread, for as long as a command runs."""

import ipaddress
import logging
import os
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from flask import Flask, Response, abort, request
from werkzeug.serving import make_server

from uavpipe.errors import InputError

LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def closed_app(host: str = LOOPBACK) -> Flask:
    """Make an app that refuses other sites. On loopback that includes one whose name was pointed at this machine."""
    app = Flask("uavpipe", static_folder=None)
    app.config.update(TRUSTED_HOSTS=_get_trusted_hosts(host), MAX_CONTENT_LENGTH=10_000)

    @app.before_request
    def refuse_other_sites() -> None:
        is_visit = request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"
        is_own = request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        if request.origin not in (None, f"{request.scheme}://{request.host}") or not (is_own or is_visit):
            abort(403)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return app


def _get_trusted_hosts(host: str) -> list[str] | None:
    """Return the Host headers that a server on `host` accepts: its own if `host` resolves to loopback, else any."""
    try:
        address = socket.gethostbyname(host)
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot listen on --host {host}: no such IPv4 address.") from error
    return [LOOPBACK, "localhost", host.lower(), address] if ipaddress.ip_address(address).is_loopback else None


@contextmanager
def serving(app: Flask, ports: Sequence[int], host: str = LOOPBACK) -> Iterator[str]:
    """Serve an app on the first of the ports that is free, where 0 is any, and give the address."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    listener = _listen(host, ports)  # werkzeug would exit the process if the port is taken
    with listener:
        server = make_server(host, 0, app, threaded=True, fd=listener.fileno())
        thread = threading.Thread(target=server.serve_forever, args=[0.05])
        thread.start()
        try:
            yield f"http://{host}:{listener.getsockname()[1]}"
        finally:
            server.shutdown()
            thread.join()


def _listen(host: str, ports: Sequence[int]) -> socket.socket:
    try:
        return socket.create_server((host, ports[0]))
    except OSError as error:
        if ports[1:]:
            return _listen(host, ports[1:])
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise InputError(f"Cannot listen on {host}:{ports[0]}: {cause}. Choose another with --port.") from error
