"""Real imagery and real weights, through the command. scripts/reference_flights.py checks all the bars."""

import json
import subprocess
import sys

import av


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_first_reference_flight(shared, tmp_path):
    python(shared / "flights/fly.py", shared / "data/potato-field/test.jpg", tmp_path)
    model = ["--model", shared / "models/potato-yolov8n-seg.pt", "--train-gsd", "0.006"]
    python("-m", "uavpipe", "run", tmp_path / "flight.mp4", "-o", tmp_path / "out", *model)
    score = json.loads(
        python(shared / "flights/score.py", tmp_path / "out/findings.geojson", tmp_path / "truth.geojson")
    )
    assert score["f1"] >= 0.78
    assert score["offset_m"] <= 0.3
    assert 0.8 <= score["area_ratio"] <= 1.2
    with av.open(tmp_path / "out/annotated.mp4") as container:
        stream = container.streams.video[0]
        assert (stream.cctx.width, stream.cctx.height, stream.frames, stream.average_rate) == (1920, 1080, 240, 30)
