#!/usr/bin/env python3
"""Time each command and each kind of source as a user calls it, and check the bars on them.

Needs the developers' data folder, Linux, and an otherwise idle machine.
"""

import json
import shutil
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import av
import numpy as np

from benchmarks.bars import ROOT, Bar, Bench, check_bars
from benchmarks.runs import Cost, timed_floor, timed_python, timed_run
from simulate.field import cane_field
from simulate.photo_survey import write_photo_survey
from uavpipe.device import choose_device
from uavpipe.support.files import sha256_of

CRABS_DEG = (0, 35, 70)
CODECS = {"H.264": ("libx264", "yuv420p"), "10-bit HEVC": ("libx265", "yuv420p10le")}
CANE_GSD_M = 0.0125


def uavpipe(*arguments: str | Path) -> Cost:
    """Time a command. A partial result counts, since some of the footage is rightly not judged."""
    return timed_python("-m", "uavpipe", *arguments, statuses=(0, 3))


def run(bench: Bench, source: Path, *options: str | Path) -> tuple[Cost, dict]:
    """Time a run, and give its run.json too."""
    folder = bench.scratch / "timed"
    shutil.rmtree(folder, ignore_errors=True)
    cost = uavpipe("run", source, "-o", folder, "-q", "--device", "cpu", *options)
    return cost, json.loads((folder / "run.json").read_text())


def cane_ground(bench: Bench) -> Path:
    """Give a picture of a simulated cane field."""
    if not (ground := bench.scratch / "cane1/field.jpg").with_suffix(".json").exists():
        cane_field((50, 75), CANE_GSD_M, 2_000_101).save(ground)
    return ground


def with_i_frames(video: Path, codec: str, apart_s: float) -> Path:
    """Encode a flight again, as another camera would."""
    target = video.parent.with_name(f"{video.parent.name}-{CODECS[codec][0]}-{apart_s}") / video.name
    if not target.with_suffix(".SRT").exists():
        shutil.copytree(
            video.parent, target.parent, ignore=shutil.ignore_patterns("out", "flight.*"), dirs_exist_ok=True
        )
        with av.open(video) as source, av.open(target, "w") as out:
            source.streams.video[0].cctx.thread_type, frames = "AUTO", round(30 * apart_s)
            params = f"keyint={frames}:min-keyint={frames}:scenecut=0:bframes=0:log-level=none"
            options = {
                "preset": "ultrafast" if "HEVC" in codec else "superfast",
                "b": "80M",
                f"{CODECS[codec][0][3:]}-params": params,
            }
            stream = out.add_stream(CODECS[codec][0], 30, options)
            assert isinstance(stream, av.VideoStream)
            stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = 3840, 2160, CODECS[codec][1]
            for frame in source.decode(video=0):
                frame.pict_type = av.video.frame.PictureType.NONE
                out.mux(stream.encode(frame))
            out.mux(stream.encode())
        shutil.copyfile(video.with_suffix(".SRT"), target.with_suffix(".SRT"))
    return target


def potato_bars(bench: Bench) -> Iterator[Bar]:
    """Measure the reference flight with the camera turned from its course."""
    model = ("--model", bench.potato_weights, "--train-gsd", "0.006", "--device", "cpu", "--no-video")
    for crab_deg in CRABS_DEG:
        video = bench.fly(f"crab{crab_deg}", bench.potato_strip, f"--crab {crab_deg}")
        if not crab_deg:
            timed_run(bench, video, *model)  # which converts the model
        done, floor_s = timed_run(bench, video, *model), timed_floor(video).seconds
        label = f"potato weights, {crab_deg} degrees ({done.seconds:.1f} s, F1 {done.score['f1']}), over decoding"
        yield label, done.seconds / floor_s, "at most", 1.8


def cane_bars(bench: Bench, seconds: int, forms: list[tuple[int, str, float]]) -> Iterator[Bar]:
    """Measure the default analyses on 4K, at each angle, codec and time between I-frames."""
    for crab_deg, codec, apart_s in forms:
        flown = bench.fly(
            f"cane-{seconds}-{crab_deg}",
            cane_ground(bench),
            f"--gsd {CANE_GSD_M} --seconds {seconds} --crab {crab_deg}",
        )
        video = flown if (codec, apart_s) == ("H.264", 1) else with_i_frames(flown, codec, apart_s)
        cost, floor_s = run(bench, video, "--no-video")[0], timed_floor(video).seconds
        label = f"{seconds} s, {crab_deg} degrees, {codec}, I-frames {apart_s:g} s apart"
        yield (
            f"{label} ({cost.seconds:.1f} s), over decoding",
            cost.seconds / floor_s,
            "at most",
            0.5 if apart_s <= 2 else 1.1,
        )
        if video == flown and not crab_deg:
            cost, floor_s = run(bench, video)[0], timed_floor(video, encode=True).seconds
            yield (
                f"the same with the video ({cost.seconds:.1f} s), over copying",
                cost.seconds / floor_s,
                "at most",
                0.85,
            )


def minute_bars(bench: Bench) -> Iterator[Bar]:
    """Measure a minute in the usual form, and in three others."""
    return cane_bars(bench, 60, [(0, "H.264", 1), (70, "H.264", 1), (0, "H.264", 3), (0, "10-bit HEVC", 0.5)])


def all_minute_bars(bench: Bench) -> Iterator[Bar]:
    """Measure a minute in every form. It takes hours."""
    return cane_bars(bench, 60, list(product(CRABS_DEG, CODECS, (0.5, 1, 2, 3))))


def photo_bars(bench: Bench) -> Iterator[Bar]:
    """Measure a real survey, and a simulated one of 300 large photos."""
    real, model = (
        bench.shared / "data/real-checks/survey-photos",
        ("--model", bench.potato_weights, "--train-gsd", "0.4"),
    )
    cost, record = run(bench, real, *model)
    yield f"60 real photos ({record['tiles']} tiles), seconds a photo", cost.seconds / 60, "at most", 0.15
    if not (large := bench.scratch / "300-photos").exists():
        write_photo_survey(cane_ground(bench), large)
    cost, record = run(bench, large)
    label = (
        f"300 photos of 20 megapixels ({cost.seconds:.0f} s, {record['models'][0]['tiles']} tiles of canopy), peak MB"
    )
    yield label, cost.peak_mb, "at most", 2500


def segmenter_bars(bench: Bench) -> Iterator[Bar]:
    """Time a 640 px tile in the stock segmenters, as checkpoints with random weights."""
    device, tiles = choose_device("cpu"), [np.zeros((640, 640, 3), np.uint8)] * 40
    import torch
    from ultralytics.nn.tasks import SegmentationModel

    for name in ("yolov8n-seg", "yolo11n-seg", "yolo26n-seg", "yolov8s-seg", "yolo11s-seg", "yolo26s-seg"):
        if not (weights := bench.scratch / f"{name}.pt").exists():
            network = SegmentationModel(f"{name}.yaml", nc=2, verbose=False)
            torch.save({"model": network, "train_args": {"task": "segment"}}, weights)
        backend = device.open_backend(weights, sha256_of(weights), 640, half=True)
        list(backend.infer(tiles[:4]))
        started_s = time.perf_counter()
        list(backend.infer(tiles))
        yield f"{name} ({backend.method}), ms a tile", 1000 * (time.perf_counter() - started_s) / len(tiles), "", 0


def other_bars(bench: Bench) -> Iterator[Bar]:
    """Measure the other sources and commands."""
    checks, sample = bench.shared / "data/real-checks", ROOT / "sample_videos/flight.mp4"
    run(bench, checks / "leaves")  # which converts the model
    cost, record = run(bench, checks / "clips/maize-from-the-ground.mp4")
    yield "real maize from the ground, over its length", cost.seconds / record["duration_s"], "at most", 1
    for source in (checks / "leaves", checks / "maps/cane.tif", checks / "maps/deficiency-1.tif", sample):
        yield f"run {source.name}, s", run(bench, source)[0].seconds, "", 0
    yield "report, s", uavpipe("report", bench.scratch / "timed").seconds, "", 0
    yield "probe, s", uavpipe("probe", sample).seconds, "", 0
    yield "models, s", uavpipe("models").seconds, "at most", 1
    shutil.rmtree(batch := bench.scratch / "timed-batch", ignore_errors=True)
    for night in ("first", "second"):
        yield (
            f"batch on the sample, {night} night, s",
            uavpipe("batch", sample.parent, "-o", batch, "-q").seconds,
            "",
            0,
        )


if __name__ == "__main__":
    parts = {"potato": potato_bars, "minute": minute_bars, "photos": photo_bars, "others": other_bars}
    check_bars(__doc__, parts, on_request={"segmenters": segmenter_bars, "all-minutes": all_minute_bars})
