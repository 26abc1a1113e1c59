"""Secrets stay on the machine, and suggested commands are safe to paste."""

import queue
import shlex
import stat
import threading
from pathlib import Path
from unittest.mock import Mock

import pytest
from flask import Flask, request

from uavpipe import InputError
from uavpipe.apps.live.webhook import Webhook
from uavpipe.support.browser import open_in_browser
from uavpipe.support.serving import closed_app, serving
from uavpipe.support.shell import format_command


@pytest.mark.parametrize(
    ("userinfo", "expected", "has_proxy"),
    [("", None, False), ("scout:a%2Fb@", ("scout", "a/b"), False), ("", None, True)],
)
def test_the_webhook_gets_no_netrc_password(tmp_path, monkeypatch, userinfo, expected, has_proxy):
    (tmp_path / "netrc").write_text("default login me password secret\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    stop, received, receiver, proxy = threading.Event(), [], Flask("receiver"), Flask("proxy")

    def record_request(name):
        login = request.authorization
        received.append((name, login and (login.username, login.password)))
        stop.set()
        return ""

    receiver.before_request(lambda: record_request("receiver"))
    proxy.before_request(lambda: record_request("proxy"))
    state = Mock(rows=lambda query, *_: [("{}",)] if "SELECT line" in query else [(1,)])
    with serving(receiver, [0]) as url, serving(proxy, [0]) as proxy_url:
        monkeypatch.setenv("http_proxy", proxy_url)
        monkeypatch.setenv("no_proxy", "other" if has_proxy else "127.0.0.1")
        Webhook(url.replace("//", f"//{userinfo}"), state, pytest.fail).deliver(stop)
    assert received == [("proxy" if has_proxy else "receiver", expected)]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "LOCALHOST", "127.0.0.2"])
def test_every_loopback_host_checks_the_host_header(host):
    app = closed_app(host)
    app.add_url_rule("/", "index", lambda: "")
    statuses = [app.test_client().get(headers={"Host": name}).status_code for name in (host.lower(), "other.example")]
    assert statuses == [200, 400]


def test_an_invalid_host_gets_a_message():
    with pytest.raises(InputError, match="--host"):
        closed_app("ü..")


def test_the_browser_gets_the_secret_through_a_private_file(tmp_path, monkeypatch, browser):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    monkeypatch.setattr("webbrowser.open", (arguments := queue.Queue()).put)
    app = closed_app()
    app.add_url_rule("/s3cr3t/", "index", lambda: "<h1>Review</h1>")
    with serving(app, [0]) as url, open_in_browser(f"{url}/s3cr3t/"), browser.new_page() as page:
        argument = arguments.get(timeout=30)
        assert "s3cr3t" not in argument
        (path,) = tmp_path.glob("*/*")
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        page.goto(argument, wait_until="commit")
        assert page.locator("h1").inner_text() == "Review"
    assert not list(tmp_path.iterdir())


def test_a_suggested_command_keeps_its_directory_whole(monkeypatch):
    directory = Path("-Tom's field; $(date) & co")
    assert shlex.split(format_command("uavpipe", "report", directory)) == ["uavpipe", "report", f"./{directory}"]
    monkeypatch.setattr("sys.platform", "win32")
    assert format_command("uavpipe", "report", r"C:\R&D") == r'uavpipe report "C:\R&D"'
