"""Helpers for tests that run uavpipe in processes of its own."""

import os
import time
from pathlib import Path

from flying import GSD_M

TESTS = Path(__file__).parent


class Planted:
    """The colour model for other processes: see planted/sitecustomize.py."""

    def __init__(self, folder):
        self.log, self.weights, config = folder / "planted.log", folder / "colours.pt", folder / "settings.yaml"
        self.log.touch()
        self.weights.write_text("colours")
        config.write_text("{looks: {tile_px: 256}, device: cpu, live: {video_delay_s: 0, segment_s: 2}}")
        self.options = ["--model", self.weights, "--train-gsd", GSD_M, "--config", config]
        search_path = os.pathsep.join(map(str, (TESTS / "planted", TESTS, TESTS.parent)))
        self.environment = {"PLANTED_LOG": str(self.log), "PYTHONPATH": search_path}

    def events(self, kind):
        """Each one's name, process and parent process."""
        return [line.split() for line in self.log.read_text().splitlines() if line.startswith(kind)]


def eventually(condition, patience_s=90):
    """Gives the condition's first true value. The limit only ends a test that would never pass."""
    deadline_s = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.03)
    return value
