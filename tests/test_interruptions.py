"""Ctrl-C and a full disk, at each stage."""

import json
import signal
from contextlib import ExitStack, contextmanager

import av
import pytest
from click.testing import CliRunner
from flying import Flight

from uavpipe import OutputError
from uavpipe.apps.cli import main
from uavpipe.fusion.ground import GroundFuser
from uavpipe.products.video.writer import VideoWriter


@pytest.fixture(scope="module")
def video(plants, tmp_path_factory):
    return Flight(plants, [(0, 0, -30, 16, 0, -90), (12, 0, 30, 16, 0, -90)]).write(tmp_path_factory.mktemp("long"))


def on_call(monkeypatch, owner, method, number, action):
    original, calls = getattr(owner, method), []

    def counted(*arguments, **keywords):
        calls.append(None)
        if len(calls) == number:
            action()
        return original(*arguments, **keywords)

    monkeypatch.setattr(owner, method, counted)


@contextmanager
def file_size_limit(size_bytes):
    """Writes past the limit fail, part of the way through, as they do on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def partial_result(folder):
    """The record and the number of frames that play, once the folder has been checked."""
    record = json.loads((folder / "run.json").read_text())
    assert record["status"] == "partial"
    assert len(json.loads((folder / "findings.geojson").read_text())["features"]) == record["findings"] > 0
    assert list(folder.rglob("*.part")) == []
    if not (folder / "annotated.mp4").exists():
        return record, 0
    with av.open(folder / "annotated.mp4") as container:
        return record, sum(not frame.is_corrupt for frame in container.decode(video=0))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_looking(video, colour_weights, tmp_path, monkeypatch, number):
    on_call(monkeypatch, GroundFuser, "add", 6, lambda: signal.raise_signal(number))
    arguments = ["run", video, "-o", tmp_path / "out", "--model", colour_weights, "--train-gsd", "0.024"]
    assert CliRunner().invoke(main, list(map(str, arguments))).exit_code == 3
    record, played = partial_result(tmp_path / "out")
    assert 0 < played <= record["frames"] < 60
    assert "was stopped at" in record["notes"][0]


def test_ctrl_c_while_drawing_saves_and_then_reaches_a_python_caller(run_colours, video, tmp_path, monkeypatch):
    on_call(monkeypatch, VideoWriter, "write", 30, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        run_colours(video, video=True)
    record, played = partial_result(tmp_path / "out")
    assert (record["frames"], played) == (120, 30)


def test_the_disk_fills_while_drawing(run_colours, video, tmp_path):
    with file_size_limit(1_000_000):
        run_colours(video, video=True)
    record, played = partial_result(tmp_path / "out")
    assert 0 < played < record["frames"] == 120


def test_the_disk_fills_while_looking(run_colours, video, tmp_path):
    with file_size_limit(150_000):
        run_colours(video, video=True)
    record, _ = partial_result(tmp_path / "out")
    assert "disk filled up" in record["notes"][0]
    assert record["frames"] < 120


def test_if_findings_cannot_be_saved_nothing_looks_complete(run_colours, video, tmp_path, monkeypatch):
    with ExitStack() as limits, pytest.raises(OutputError, match="Could not write"):
        on_call(monkeypatch, GroundFuser, "finish", 1, lambda: limits.enter_context(file_size_limit(3_000)))
        run_colours(video)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"run.json", "store"}
    assert json.loads((tmp_path / "out/run.json").read_text())["status"] == "partial"
