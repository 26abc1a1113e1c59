#!/usr/bin/env python3
"""Measure what ByteTrack alone adds on each path: the same run with it, and with its matching taken out.

Without it, each sure detection starts a track, and the overlap rule is left to link them. Needs the developers' data.
"""

import itertools
import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import shapely
from reference_flights import LOW_SURVEY

import uavpipe
from benchmarks import robot
from benchmarks.bars import Bench, bench_from_arguments
from benchmarks.steadiness import switches_and_flickers
from simulate.feed import play_feed
from simulate.passing import photo_centres_px
from uavpipe.analyses.yolo.model import load_models
from uavpipe.api import choose_settings
from uavpipe.device import choose_device
from uavpipe.fusion.bytetrack import ByteTracker
from uavpipe.geometry.camera import px_to_view
from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.homography import project
from uavpipe.products.video.annotator import Annotator
from uavpipe.products.video.overlay import Outlines, mapped
from uavpipe.sources.pictures import read_rgb
from uavpipe.sources.video.reader import VideoFile

OBLIQUE = "--size 1280 720 --height 3.5 --pitch -50 --speed 1.5 --seconds 20 --fps 15"
ROBOT_CLIPS = (2, 3)
"""The two hardest: two rows, and fast and far."""
FLY_ORIGIN = (25.13, 102.75)
LIVE_FPS, LIVE_LOOK_EVERY = 15, 3


@dataclass(frozen=True)
class Case:
    """A video with its truth."""

    name: str
    video: Path
    settings: uavpipe.Settings
    centres: np.ndarray
    """(frames, objects, 2) in the view."""
    wanted: int
    """The objects to find."""


def potato_case(bench: Bench, name: str, folder: str, options: str, camera: dict[str, object]) -> Case:
    """Fly over the labelled potatoes."""
    video = bench.fly(folder, bench.potato_strip, options)
    truth = json.loads(video.with_name("truth.geojson").read_text())["features"]
    outlines_m = LocalGround(*FLY_ORIGIN).from_lonlat(np.array([shapely.geometry.shape(f["geometry"]) for f in truth]))
    to_view = px_to_view(VideoFile(video).size_px) @ np.load(video.with_name("ground_to_frame.npy"))
    centres = project(to_view, shapely.get_coordinates(shapely.centroid(outlines_m)))
    settings = choose_settings(None, bench.potato_weights, 0.006, None, {"camera": camera})
    return Case(name, video, settings, centres, sum(not feature["properties"]["ignore"] for feature in truth))


def robot_case(bench: Bench, number: int) -> Case:
    """Slide real photos of leaves past a camera. The count to reach is that of the same photos as stills."""
    (name, how), photos = list(robot.CLIPS.items())[number], robot.photos_for(bench.shared, number)
    stills, _ = robot.counts(photos, how, bench.scratch / f"robot{number}")
    video = bench.scratch / f"robot{number}/clip.mp4"
    centres_px = photo_centres_px(list(map(read_rgb, photos)), how, sum(1 for _ in VideoFile(video).frames()))
    settings = choose_settings(None, "leaf", (), None, {"camera": {"view": "closeup"}})
    return Case(f"Robot, {name}", video, settings, project(px_to_view(how.size_px), centres_px), stills.total())


def from_file(case: Case) -> tuple[int, Mapping[int, Outlines]]:
    """Run a video, and give its count and what is drawn on each frame."""
    drawn: list[Outlines] = []
    with patch.object(Annotator, "draw", lambda self, canvas, outlines, size_px: drawn.append(outlines)):
        result = uavpipe.run(case.video, case.video.with_name("tracked"), config=case.settings, overwrite=True)
    return len(result.findings), dict(enumerate(drawn))


def from_feed(case: Case) -> tuple[int, Mapping[int, Outlines]]:
    """Watch a video as a feed with no position, and give its count and what is drawn on each frame."""
    folder, video = case.video.with_name("watched"), VideoFile(case.video)
    shutil.rmtree(folder, ignore_errors=True)
    step = round(len(case.centres) / video.duration_s / LIVE_FPS)
    pictures = ((frame.time_s, frame.rgb()) for frame in itertools.islice(video.frames(), 0, None, step))
    models = load_models(case.settings, choose_device("auto").open_backend)
    in_picture = case.settings.camera.view == "closeup"
    marks = play_feed(folder, pictures, models, case.settings, in_picture=in_picture, look_every=LIVE_LOOK_EVERY)
    if in_picture:  # these marks move only at a look, and are first drawn on the frame after it
        drawn = {step * (n - 1): marks[n].outlines for n in range(1, len(marks), LIVE_LOOK_EVERY)}
    else:
        drawn = {step * n: mapped(each.outlines, partial(project, each.to_view)) for n, each in enumerate(marks)}
    return len((folder / "events.jsonl").read_text().splitlines()), drawn


def without_matching() -> Callable[..., np.ndarray]:
    """Make a stand-in for `ByteTracker.update` that gives each sure box a new id."""
    ids = itertools.count(1)

    def update(self: ByteTracker, boxes_xyxy: np.ndarray, confidences: np.ndarray, expected: object) -> np.ndarray:
        return np.array([next(ids) if each >= self._min_confidence else -1 for each in confidences], int)

    return update


def rows(case: Case) -> Iterator[str]:
    """Measure a case as a file and as a feed."""
    for path, play in (("file", from_file), ("live", from_feed)):
        figures = []
        for tracker in (patch.object(ByteTracker, "update", without_matching()), nullcontext()):
            with tracker:
                count, drawn = play(case)
            figures.append((count, *switches_and_flickers((own, case.centres[frame]) for frame, own in drawn.items())))
        cells = [f"{without} to {with_it}" for without, with_it in zip(*figures, strict=True)]
        yield f"| {case.name}, {path} | {case.wanted} | {' | '.join(cells)} |"


def main() -> None:
    """Print the table. Each cell goes from without ByteTrack to with it."""
    bench, _ = bench_from_arguments(__doc__)
    print("| Footage | To find | Findings | Id switches | Flickers |\n|---|---|---|---|---|")
    cases = (
        potato_case(bench, "From above", "flat", LOW_SURVEY, {"height_m": 8}),
        potato_case(bench, "Oblique", "oblique", OBLIQUE, {"view": "closeup", "height_m": 4.5}),
        *(robot_case(bench, number) for number in ROBOT_CLIPS),
    )
    for row in itertools.chain.from_iterable(map(rows, cases)):
        print(row, flush=True)


if __name__ == "__main__":
    main()
