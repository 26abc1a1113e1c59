"""A quick part of the checks on real imagery, through the developers' own script and against its bars."""

import json
import subprocess
import sys

import pytest

import uavpipe

QUIET = ("cane-emerging_24mm.jpg", "rows-9_30mm.jpg", "soy-0213_20mm.jpg", "village-12_60mm.jpg")
"""Young cane, young rows, red soil with straw, and roofs. The script flies each in two of its five lights."""


def python(*arguments):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_real_ground_with_no_symptom_is_quiet(shared, tmp_path):
    (tmp_path / "no-symptom").mkdir()
    for name in QUIET:
        (tmp_path / "no-symptom" / name).symlink_to(shared / "data/real-checks/no-symptom" / name)
    assert "quiet: holds" in python(shared / "flights/real_checks.py", "quiet", "--data", tmp_path, "--work", tmp_path)


def test_recoloured_real_cane_is_found_in_haze(shared, tmp_path):
    flight = "--gsd 0.024 --size 1920 1080 --height 40 --seconds 12 --course 85 --fps 5 --speed 8 --light haze"
    python(
        shared / "flights/fly.py", shared / "data/real-checks/symptoms/cane-painted_24mm.jpg", tmp_path, *flight.split()
    )
    folder = uavpipe.run(tmp_path / "flight.mp4", tmp_path / "out", video=False).folder
    assert (
        json.loads(python(shared / "flights/score.py", folder / "findings.geojson", tmp_path / "truth.geojson"))["f1"]
        >= 0.7
    )


@pytest.mark.parametrize("name", ["forest-level.MP4", "maize-from-the-ground.mp4"])
def test_real_video_from_the_side_is_not_judged(shared, tmp_path, name):
    result = uavpipe.run(shared / "data/real-checks/clips" / name, tmp_path, models="canopy", video=False)
    assert (result.status, result.findings, result.tiles) == ("partial", [], 0)
