"""Counts diseased leaves in clips of real photos sliding past, and in the same photos as stills."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np

import uavpipe
from simulate.passing import Passing, passing_frames
from uavpipe.products.video.writer import VideoWriter
from uavpipe.sources.pictures import read_rgb
from uavpipe.sources.video.reader import VideoFile

CLIPS = {
    "one row": Passing(),
    "touching": Passing(heights=(1, 1), gaps=(0, 0), speed=0.4),
    "two rows": Passing(lanes=2, speed=0.35),
    "fast and far": Passing(heights=(0.45, 0.8), speed=1.2),
}
_PHOTOS = 48


def photos_for(shared: Path, clip_number: int) -> list[Path]:
    """Pick a clip's own photos from the test set."""
    photos = sorted((shared / "data/cane-leaves/test").glob("*/*.jpg"))
    order = np.random.default_rng(0).permutation(len(photos))
    return [photos[index] for index in order[clip_number * _PHOTOS : (clip_number + 1) * _PHOTOS]]


def rendered(photos: Sequence[Path], how: Passing, video: Path) -> Path:
    """Make a clip of the photos, unless it is there from before."""
    if not video.exists():
        video.parent.mkdir(parents=True, exist_ok=True)
        writer = VideoWriter(video, how.size_px, Fraction(how.fps), Fraction(1, how.fps))
        for index, rgb in enumerate(passing_frames([read_rgb(photo) for photo in photos], how)):
            writer.write(rgb, index / how.fps)
        writer.close()
    return video


def times_real_time(photos: Sequence[Path], how: Passing, folder: Path) -> tuple[float, float]:
    """Give the time that a 1080p clip takes over its length, without the annotated video and with it."""
    video = rendered(photos, replace(how, size_px=(1920, 1080)), folder / "1080p.mp4")
    seconds, duration_s = uavpipe.run(video, folder / "1080p-out", overwrite=True).seconds, VideoFile(video).duration_s
    return (seconds["total"] - seconds["video"]) / duration_s, seconds["total"] / duration_s


def counts(photos: Sequence[Path], how: Passing, folder: Path) -> tuple[Counter[str], Counter[str]]:
    """Count the findings by class, in the stills and in a clip made of them."""
    (folder / "stills").mkdir(parents=True, exist_ok=True)
    for photo in photos:
        shutil.copyfile(photo, folder / "stills" / photo.name)
    video = rendered(photos, how, folder / "clip.mp4")
    stills, clip = (
        uavpipe.run(s, folder / f"{s.stem}-out", video=False, overwrite=True) for s in (folder / "stills", video)
    )
    return Counter(f.class_name for f in stills.findings), Counter(f.class_name for f in clip.findings)
