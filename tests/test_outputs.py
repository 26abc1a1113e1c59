import csv
import json
import shutil

import av
import cv2
import numpy as np
import pytest
import shapely
from flying import Flight, Ground

FIELDS = [
    "id",
    "class",
    "confidence",
    "looks",
    "area_m2",
    "position_error_m",
    "source",
    "first_seen_s",
    "last_seen_s",
    "model",
    "causes_to_check",
    "picture",
    "best_seen_s",
    "along_m",
    "field",
    "review",
    "renamed_from",
    "symptom",
    "seen_as",
    "note",
    "lab_result",
    "photo",
    "lesion_percent",
]


def test_the_files_agree_and_hold_the_documented_fields(run_colours, line):
    result = run_colours(line[1])
    assert {path.name for path in result.folder.iterdir()} == {
        "findings.geojson",
        "findings.csv",
        "coverage.geojson",
        "run.json",
        *("report.html", "mosaic.tif", "summary.csv", "zones.geojson", "exports", "finding-pictures", "store"),
    }
    features = json.loads((result.folder / "findings.geojson").read_text())["features"]
    rows = list(csv.DictReader((result.folder / "findings.csv").read_text().splitlines()))
    record = json.loads((result.folder / "run.json").read_text())
    assert (record["format_version"], record["status"], record["frames"]) == (1, "complete", 40)
    assert record["findings"] == len(features) == len(rows) > 20
    assert len(record["models"][0]["sha256"]) == 64
    assert {"decode", "motion", "inference", "tracking", "total"} <= record["seconds"].keys()
    for feature, row in zip(features, rows, strict=True):
        assert list(feature["properties"]) == FIELDS == [name for name in row if name not in ("lat", "lon")]
        assert all(("" if value is None else str(value)) == row[name] for name, value in feature["properties"].items())
        outline = shapely.geometry.shape(feature["geometry"])
        assert outline.is_valid
        assert outline.exterior.is_ccw
        assert outline.contains(shapely.Point(float(row["lon"]), float(row["lat"])))


def test_a_file_name_stays_text_in_a_spreadsheet(run_colours, line, tmp_path):
    result = run_colours(shutil.copy(line[1], tmp_path / "=SUM(1,2).mp4"))
    row = next(csv.DictReader((result.folder / "findings.csv").read_text().splitlines()))
    assert (row["source"], result.findings[0].source) == ("'=SUM(1,2).mp4", "=SUM(1,2).mp4")


def test_ground_with_nothing_on_it_is_covered_and_has_no_findings(run_colours):
    result = run_colours(Flight(Ground([], 60), [(0, 0, -5, 16, 0, -90), (2, 0, 5, 16, 0, -90)]), video=True)
    assert (result.status, result.findings, result.notes) == ("complete", [], [])
    assert result.looked_at_m2["colours"] > 400


@pytest.mark.parametrize("frames", [1, 12])
def test_a_black_video_is_not_taken_for_healthy_ground(run_colours, line, frames):
    flight = Flight(line[0].ground, line[0].waypoints, spoil=lambda t, rgb: 0 * rgb, times_s=np.arange(frames) / 10)
    result = run_colours(flight, video=True)
    assert (result.frames, result.tiles, result.looked_at_m2) == (frames, 0, {"colours": 0})


def test_the_video_keeps_the_timing_and_its_outline_sticks_on_every_frame(run_colours):
    patch = shapely.Point(1, 2).buffer(1.2)
    times_s = np.cumsum(np.tile([0.1, 0.05, 0.15], 14)) - 0.1
    route = [(0, -4, 0, 16, 0, -90), (2, 3, 3, 18, 30, -85), (4.2, 4, -2, 15, -10, -80)]
    flight = Flight(Ground([("blue", patch)], 60), route, times_s=times_s)
    result = run_colours(flight, video=True)
    with av.open(result.folder / "annotated.mp4") as container:
        codec = container.streams.video[0].cctx
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        frames = [(frame.time, frame.to_ndarray(format="rgb24").astype(int)) for frame in container.decode(video=0)]
    assert [time_s for time_s, _ in frames] == pytest.approx(times_s, abs=1e-3)
    for time_s, rgb in frames:
        edge_px = cv2.perspectiveTransform(np.array([patch.exterior.coords]), flight.metres_to_frame(time_s))[0]
        drawn = ((rgb[..., 2] - rgb[..., 0] > 30) & (rgb[..., 1] > 140)).astype(np.uint8)
        to_drawn_px = cv2.distanceTransform(1 - drawn, cv2.DIST_L2, 3)[tuple(np.rint(edge_px).astype(int).T[::-1])]
        assert (np.median(to_drawn_px) <= 1, to_drawn_px.max() <= 4) == (True, True), time_s  # a frame late is 7 px
