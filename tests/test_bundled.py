"""The bundled models, through the commands that a new user runs. scripts/bundled_models.py has the full measure."""

import json
import platform
import shutil
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import safetensors.numpy
import shapely
from click.testing import CliRunner
from flying import TO_LONLAT, write_video
from labelling import save
from stored import table

import uavpipe
from simulate.field import cane_field
from simulate.flight import Flight, write_flight, write_truth
from simulate.passing import Passing, passing_frames
from uavpipe.analyses.yolo.model import load_models
from uavpipe.analyses.yolo.torch_backend import TorchBackend
from uavpipe.apps.cli import main
from uavpipe.device import Device
from uavpipe.errors import InputError
from uavpipe.models.card import read_card
from uavpipe.models.catalogue import BUNDLED, CROP_ANALYSES
from uavpipe.models.input_ranges import read_input_ranges
from uavpipe.models.weights import load_model
from uavpipe.sources.pictures import read_rgb

SAMPLE = Path(__file__).parents[1] / "sample_videos/flight.mp4"


def test_sizes_and_listing():
    assert sum(file.stat().st_size for folder in BUNDLED.values() for file in folder.iterdir()) <= 32e6
    assert SAMPLE.stat().st_size <= 6e6
    listed = json.loads(CliRunner().invoke(main, ["models", "--json"]).stdout)
    assert {each["name"]: each["parameters"] for each in listed["architectures"]}["ef-yolov8s"] == 11_191_743
    canopy, leaf = listed["models"]
    assert ("simulated" in canopy["trained_on"], "model-labelled" in leaf["trained_on"]) == (True, True)


def test_a_bare_run_on_the_sample(tmp_path):
    told = CliRunner().invoke(main, ["probe", str(SAMPLE)]).stdout
    assert all(
        words in told for words in ("3840 x 2160", "Missing: heading", "7.44 mm", "will run", "will be left out")
    )
    result = uavpipe.run(SAMPLE, tmp_path, video=False)
    assert {(finding.model, finding.class_name, finding.causes_to_check) for finding in result.findings} == {
        ("canopy", "yellowing", "sulfur or nitrogen deficiency"),
        ("canopy", "purpling", "phosphorus deficiency"),
        ("cover", "thin", read_card(CROP_ANALYSES["cover"]).causes_to_check["thin"]),
    }
    assert len(json.loads((tmp_path / "row-gaps.geojson").read_text())["features"]) > 10
    assert list(result.provenance) == ["canopy"]
    assert not [note for note in result.notes if "leaf" in note or "mm a pixel" in note or "--" in note]


def test_patches_on_an_uneven_canopy_in_the_wind_with_a_log_and_without(tmp_path):
    flight = Flight(seconds=8, height_m=24, size_px=(960, 540), fps=8, relief_m=0.5, sway_m=0.1, distortion=-0.03)
    field = cane_field(flight.field_size_m, 0.025, 4_000_000)
    write_flight(field, flight, tmp_path / "a.mp4", {"preset": "ultrafast", "crf": "20"})
    write_truth(field, flight, tmp_path / "truth.geojson")
    truth = json.loads((tmp_path / "truth.geojson").read_text())["features"]
    findings = uavpipe.run(tmp_path / "a.mp4", tmp_path / "out", video=False).findings
    hits = np.array(
        [
            [
                f.class_name == t["properties"]["class"]
                and f.geometry.intersects(shapely.geometry.shape(t["geometry"]))
                for t in truth
            ]
            for f in findings
        ]
    )
    wanted = [not each["properties"]["ignore"] for each in truth]
    assert sum(wanted) >= 10
    assert min(hits.any(1).mean(), (hits.sum(0) == 1)[wanted].mean()) >= 0.85

    (tmp_path / "a.SRT").unlink()
    blind = uavpipe.run(tmp_path / "a.mp4", tmp_path / "blind", video=False)
    assert any("taken as aerial" in note for note in blind.notes)
    assert len(blind.findings) == pytest.approx(len(findings), rel=0.2)


def test_leaf_names_the_disease_in_real_photos(shared, tmp_path):
    photos = sorted((shared / "data/cane-leaves/test").glob("*/*.jpg"))[::2]
    (tmp_path / "in").mkdir()
    for photo in photos:
        shutil.copyfile(photo, tmp_path / "in" / photo.name)
    strip = read_rgb(shared / "data/potato-field/test.jpg")
    for side_px in (200, 700, 3000):
        save(strip[:side_px, :side_px], tmp_path / f"in/soil{side_px}.jpg")
    findings = uavpipe.run(tmp_path / "in", tmp_path / "out", models="leaf").findings
    verdicts = {finding.source: finding.class_name for finding in sorted(findings, key=lambda f: f.confidence)}
    assert np.mean([verdicts.get(photo.name, "healthy") == photo.parent.name for photo in photos]) >= 0.8
    soil = [row["verdict"] for row in table(tmp_path / "out/photos.csv") if row["photo"].startswith("soil")]
    assert soil == ["no cane leaf"] * 3
    assert 1 < np.median([each.lesion_percent or 0 for each in findings if each.class_name == "red_rot"]) < 30


@pytest.mark.skipif(platform.machine() != "x86_64", reason="8 bits are for x86")
def test_leaf_scores_alike_in_8_bits_and_in_32(shared):
    photos = sorted((shared / "data/cane-leaves/test").glob("*/*.jpg"))[::40]
    tiles = [cv2.resize(read_rgb(photo), (256, 256), interpolation=cv2.INTER_AREA) for photo in photos]
    rounded = load_models(uavpipe.Settings(models=[{"weights": BUNDLED["leaf"]}]), Device().open_backend)[0].backend()
    exact = TorchBackend(load_model(BUNDLED["leaf"]), "cpu")
    scores = [[outputs[0][4:11].max(1) for outputs in each.infer(tiles)] for each in (rounded, exact)]
    assert rounded.method == "openvino, 8-bit"
    assert np.max(scores) > 0.5 > 0.05 > np.abs(np.subtract(*scores)).max()


@pytest.mark.parametrize("text", ["[]", '{"a": [1, 2]}', '{"a": [0, 0]}', '{"a": [0, NaN]}', "{"])
def test_damaged_ranges_are_refused(tmp_path, text):
    safetensors.numpy.save_file({}, tmp_path / "weights.safetensors", {"input_ranges": text})
    with pytest.raises(InputError, match="damaged"):
        read_input_ranges(tmp_path)


def test_leaf_is_exported_without_its_maps(tmp_path):
    told = CliRunner().invoke(main, ["export", "leaf", "-o", str(tmp_path / "out"), "--format", "onnx"]).output
    assert "agrees with torch" in told
    (output,) = onnx.load(tmp_path / "out/model.onnx").graph.output
    assert output.type.tensor_type.shape.dim[1].dim_value == 4 + len(read_card(BUNDLED["leaf"]).classes)


def test_robot_video_is_told_from_aerial_and_each_sick_leaf_counts_once(shared, tmp_path):
    photos = sorted((shared / "data/cane-leaves/test").glob("*/*.jpg"))[10::30]
    for photo in photos:
        save(read_rgb(photo), tmp_path / "stills" / f"{photo.stem}.png")
    frames = passing_frames(list(map(read_rgb, photos)), Passing(size_px=(640, 360), fps=15, speed=0.6))
    write_video(tmp_path / "row.mp4", ((index / 15, rgb) for index, rgb in enumerate(frames)))
    lon, lat = TO_LONLAT.transform(np.zeros(60), np.arange(60) / 2)
    (tmp_path / "gps.csv").write_text("time,lat,lon\n" + "".join(f"{n},{lat[n]},{lon[n]}\n" for n in range(60)))
    stills = uavpipe.run(tmp_path / "stills", tmp_path / "a")
    clip = uavpipe.run(tmp_path / "row.mp4", tmp_path / "b", telemetry=tmp_path / "gps.csv", video=False)
    assert all(any("taken as close-ups" in note for note in result.notes) for result in (stills, clip))
    sick = sum(photo.parent.name != "healthy" for photo in photos)
    assert len(clip.findings) == pytest.approx(sick, abs=1)
    assert sick - 2 <= len(stills.findings) <= sick  # a still has one look, where the clip has several
    assert {finding.geometry.geom_type for finding in clip.findings} == {"Point"}
