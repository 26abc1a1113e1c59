import json
import os
import shutil
from pathlib import Path

import pytest
from cards import NORTH, record
from colour_model import ColourBackend
from flying import GSD_M, Flight, Ground, scattered_plants
from hypothesis import settings
from stored import command
from unattended import Planted

import uavpipe
from uavpipe.support.offline import isolate_libraries

isolate_libraries()  # before a test module imports Ultralytics
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def lacking(what):
    (pytest.fail if os.environ.get("UAVPIPE_REQUIRE_ALL") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["UAVPIPE_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    isolate_libraries()


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "flights" / "fly.py").exists():
        lacking("the data in ../shared")
    return folder


@pytest.fixture(scope="session")
def plants():
    return Ground(scattered_plants())


@pytest.fixture(scope="session")
def line(plants, tmp_path_factory):
    """A plain flight, and its video. Tests must not change the files."""
    flight = Flight(plants, [(0, 0, -10, 16, 20, -90), (4, 6, 9, 16, 20, -90)])
    return flight, flight.write(tmp_path_factory.mktemp("line"))


@pytest.fixture
def colour_weights(tmp_path, monkeypatch):
    """A weights file. While this fixture is in use, any weights load as the colour model."""
    monkeypatch.setattr("uavpipe.device.Device.open_backend", lambda *arguments: ColourBackend())
    path = tmp_path / "colours.pt"
    path.write_text("colours")
    return path


@pytest.fixture
def run_colours(tmp_path, colour_weights):
    def run(source, output=tmp_path / "out", camera=None, looks=None, **options):
        source = source.write(tmp_path) if isinstance(source, Flight) else source
        config = uavpipe.Settings(looks={"tile_px": 256} | (looks or {}), camera=camera or {}, device="cpu")
        defaults = {"models": colour_weights, "train_gsd": GSD_M, "video": False, "config": config}
        return uavpipe.run(source, output, **defaults | options)

    return run


@pytest.fixture(scope="session")
def first_run(line, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    (folder / "colours.pt").write_text("colours")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("uavpipe.device.Device.open_backend", lambda *arguments: ColourBackend())
        config = uavpipe.Settings(looks={"tile_px": 256}, device="cpu")
        return uavpipe.run(line[1], folder / "out", models=folder / "colours.pt", train_gsd=GSD_M, config=config)


@pytest.fixture
def finished(first_run, tmp_path):
    """The folder of a run on `line`, with its video, that a test may change."""
    return shutil.copytree(first_run.folder, tmp_path / "run")


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        lacking("Chromium")
    from playwright.sync_api import sync_playwright  # GPU hosts run the GPU tests without it

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a file or an address. The test fails on any error in the page, or a request beyond the page's folder."""
    faults, pages = [], []

    def open_page(where, width_px=1200, allowed_errors=(), **context):
        address = where.as_uri() if isinstance(where, Path) else where
        inside = ("data:", address.rpartition("/")[0])
        page = browser.new_page(viewport={"width": width_px, "height": 800}, **context)
        page.on(
            "console", lambda m: m.type == "error" and not m.text.endswith(allowed_errors) and faults.append(m.text)
        )
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(inside) or faults.append(request.url))
        page.goto(address)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture(scope="session")
def two_cards(plants, tmp_path_factory):
    """Two flights of one morning, side by side with some overlap. The second receiver is 2 m off."""
    folder = tmp_path_factory.mktemp("cards")
    first = Flight(plants, NORTH)
    second = Flight(plants, [(0, 12, 5, 16, 180, -90), (2, 12, -5, 16, 180, -90)], gps_error_m=lambda _: (1.6, -1.2))
    record(first, folder / "a/DCIM/DJI_0001.MP4", "2027-01-01T12:00:00Z")
    record(second, folder / "b/DCIM/DJI_0001.MP4", "2027-01-01T13:00:00Z")
    return folder, first, second


@pytest.fixture
def cards(two_cards, tmp_path):
    return shutil.copytree(two_cards[0], tmp_path / "cards")


@pytest.fixture
def planted(tmp_path, monkeypatch):
    planted = Planted(tmp_path)
    for name, value in planted.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("uavpipe.apps.batch.inventory._SETTLE_S", 0)
    return planted


@pytest.fixture
def batch(planted, tmp_path):
    """Runs a batch on cards/ into out/, and gives batch.json with its videos by name."""

    def run(*options, status=0, output=tmp_path / "out"):
        command("batch", tmp_path / "cards", "-o", output, "--no-video", *planted.options, *options, status=status)
        summary = json.loads((output / "batch.json").read_text())
        return summary | {"videos": {video["files"][0]: video for video in summary["videos"]}}

    return run
