"""Puts the colour model, and faults that a video's name asks for, into the uavpipe processes that tests start."""

import os
import sys
import time
from pathlib import Path


def note(event):
    with Path(os.environ["PLANTED_LOG"]).open("a") as file:
        file.write(f"{event} {os.getpid()} {os.getppid()}\n")


def plant():
    from colour_model import ColourBackend

    from uavpipe.device import Device
    from uavpipe.sources.video.recording import Recording

    class Planted(ColourBackend):
        def infer(self, tiles):
            time.sleep(float(os.environ.get("PLANTED_LOOK_S", 0)))
            return super().infer(tiles)

    def open_backend(*arguments):
        note("load")
        return Planted()

    def frames(self, policy=None, real=Recording.frames):
        name = self.parts[0].path.stem
        note(f"read:{name}")
        if name == "hang":
            time.sleep(600)
        if name == "crash":
            os.abort()
        if name == "bug":
            raise ZeroDivisionError("planted")
        return real(self, policy)

    Device.open_backend, Recording.frames = open_backend, frames


if {"run", "watch"} & set(sys.orig_argv) or "uavpipe.support.worker" in sys.orig_argv[-1]:
    plant()
