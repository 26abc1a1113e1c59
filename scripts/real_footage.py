"""Check the bars on footage with no log, drone photos, robot video, and depth and wind. Needs the developers' data."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

import uavpipe
from benchmarks import robot
from benchmarks.bars import Bar, Bench, check_bars
from benchmarks.cane_flights import canopy_f1, rendered
from benchmarks.photo_agreement import gaps_m
from simulate.field import cane_field
from simulate.flight import Flight
from uavpipe.settings import LookSettings

NO_LOG_FLIGHTS = {"line": "", "low": "--height 9 --speed 3 --fps 10", "high": "--height 28 --fps 10"}
STILL = Flight(seconds=14, size_px=(1920, 1080), fps=15)
ROUGH = replace(STILL, relief_m=0.5, sway_m=0.1, distortion=-0.03)
FIELD_SEEDS = range(3_000_000, 3_000_003)


def no_log_bars(bench: Bench) -> Iterator[Bar]:
    """Measure how much the count changes when a flight has no log."""
    for name, options in NO_LOG_FLIGHTS.items():
        video = bench.fly(name, bench.potato_strip, options)
        (bare := video.with_name("bare")).mkdir(exist_ok=True)
        with_log, without = (
            len(
                uavpipe.run(
                    each, bare / "out", models=bench.potato_weights, train_gsd=0.006, video=False, overwrite=True
                ).findings
            )
            for each in (video, shutil.copyfile(video, bare / video.name))
        )
        label = f"{name}: change in the count without the SRT ({with_log} to {without}), %"
        yield label, 100 * abs(without / with_log - 1), "at most" if name == "line" else "", 15


def photo_bars(bench: Bench) -> Iterator[Bar]:
    """Measure how well real drone photos agree on the ground."""
    gaps = gaps_m(bench.shared / "data/dji-photos")
    across = [each for (a, b), each in gaps.items() if a < "DJI_0025" <= b]
    for name, chosen in (("all pairs", list(gaps.values())), ("across the legs", across)):
        label = f"photos: median gap between matched features, {name} ({sum(map(len, chosen))}), m"
        yield label, float(np.median(np.concatenate(chosen))), "at most", 2


def robot_bars(bench: Bench) -> Iterator[Bar]:
    """Measure the counts of robot clips against those of their stills."""
    for number, (name, how) in enumerate(robot.CLIPS.items()):
        chosen = robot.photos_for(bench.shared, number)
        stills, clip = (each.total() for each in robot.counts(chosen, how, bench.scratch / f"robot{number}"))
        yield (
            f"robot, {name}: count against the stills' ({clip} to {stills}), %",
            100 * abs(clip / stills - 1),
            "at most",
            15,
        )


def robot_speed_bars(bench: Bench) -> Iterator[Bar]:
    """Time the robot clips with one row and with two, in 1080p."""
    for number, (name, how) in list(enumerate(robot.CLIPS.items()))[::2]:
        bare, drawn = robot.times_real_time(
            robot.photos_for(bench.shared, number), how, bench.scratch / f"robot{number}"
        )
        yield f"robot, {name}, 1080p: time over the clip's length ({drawn:.2f} with the video)", bare, "at most", 1


def depth_bars(bench: Bench) -> Iterator[Bar]:
    """Measure what relief, sway and distortion cost `canopy`."""
    x264 = {"preset": "superfast", "crf": "23", "g": str(STILL.fps)}
    for skips, frames in ((False, "every frame"), (True, "key frames")):
        config, f1s = uavpipe.Settings(looks=LookSettings(key_frames=skips)), []
        for name, flight in (("still", STILL), ("rough", ROUGH)):
            fields = {seed: partial(cane_field, flight.field_size_m, 0.0125, seed) for seed in FIELD_SEEDS}
            videos = [rendered(bench.scratch / f"{name}{seed}", make, flight, x264) for seed, make in fields.items()]
            f1s.append(canopy_f1(bench, videos, config)[0])
        still, rough = f1s
        label = f"canopy, {frames}: drop in F1 with relief, sway and distortion ({still:.3f} to {rough:.3f})"
        yield label, still - rough, "at most", 0.05


if __name__ == "__main__":
    check_bars(
        __doc__,
        {
            "no-log": no_log_bars,
            "photos": photo_bars,
            "robot": robot_bars,
            "robot-speed": robot_speed_bars,
            "depth": depth_bars,
        },
    )
