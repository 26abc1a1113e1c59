"""The commands, as a user runs them, on small pictures of coloured shapes."""

import json
import shutil

import labelling
import numpy as np
import onnxruntime
import pytest
import safetensors.numpy
import torch
import yaml
from click.testing import CliRunner
from test_models import watched

from uavpipe.apps.cli import main
from uavpipe.models.blocks.ema import MultiScaleAttention
from uavpipe.models.weights import load_model
from uavpipe.training import train
from uavpipe.training.grad_cam import heat_map

STEMS = [f"IMG_{number}" for number in range(20)]
SMALL = "--tile-px 96 --batch 8 --device cpu -q"


def cli(arguments):
    return CliRunner().invoke(main, arguments.split(), catch_exceptions=False)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Holds data/, and the segmenter trained on it in shapes/."""
    folder = tmp_path_factory.mktemp("training")
    labelling.labelme(folder / "data", STEMS)
    done = cli(f"train {folder}/data -o {folder}/shapes --gsd 0.01 --epochs 20 --licence CC0 {SMALL}")
    assert done.exit_code == 0, done.stderr
    return folder


def test_the_card_says_what_was_learned(home):
    card = yaml.safe_load((home / "shapes/card.yaml").read_text())
    assert (card["architecture"], card["classes"], card["train_gsd_m"]) == ("yolov8n-seg", labelling.CLASSES, 0.01)
    assert card["gsd_range_m"][0] < 0.01 < card["gsd_range_m"][1]
    assert card["data"] == [{"source": "data", "licence": "CC0"}]
    assert card["trained_on"].startswith("14 pictures")
    assert card["results"]["mask"]["all"]["map50"] > 0.7
    assert not (home / "shapes/work").exists()


def test_the_folder_goes_straight_into_a_run(home, tmp_path):
    rgb, objects = labelling.scene(99)
    labelling.save(rgb, tmp_path / "photos/new.png")
    done = cli(f"run {tmp_path}/photos -o {tmp_path}/out --model {home}/shapes")
    features = json.loads((tmp_path / "out/findings.geojson").read_text())["features"]
    assert {(f["properties"]["class"], f["properties"]["source"]) for f in features} == {
        (labelling.CLASSES[class_id], "new.png") for class_id, _ in objects
    }
    assert "shapes was trained on 14 pictures" in done.stderr


def test_eval_leaves_out_what_the_model_was_trained_on(home, tmp_path):
    done = cli(f"eval {home}/shapes {home}/data -o {tmp_path}/a")
    report = json.loads((tmp_path / "a/metrics.json").read_text())
    card = yaml.safe_load((home / "shapes/card.yaml").read_text())
    assert report["pictures"] == 2
    assert report["results"]["mask"]["all"] == pytest.approx(card["results"]["mask"]["all"], abs=0.02)
    assert all(word in done.stdout for word in ("precision", "mAP50-95", "red_rot"))
    assert {path.name for path in (tmp_path / "a").iterdir()} == {
        "metrics.json",
        "confusion.png",
        "curves.png",
        "grad-cam",
    }
    assert "neither model was trained on" in cli(f"eval {home}/shapes {home}/data --against {home}/shapes").stderr
    assert "same classes" in cli(f"eval {home}/shapes {home}/data --against canopy").stderr
    done = cli(f"eval {home}/shapes {home}/data -o {tmp_path}/b --all --against {home}/shapes")
    assert "Scored 20 pictures" in done.stderr
    assert "mask mAP50 against shapes: +0.000 (+0.000 to +0.000, p 1): no clear difference" in done.stdout


def test_grad_cam_lights_up_the_objects(home):
    rgb, objects = labelling.scene(99)
    heat = heat_map(load_model(home / "shapes"), rgb, 0.25)
    near = np.zeros(heat.shape, bool)
    for _, corners in objects:
        (left, top), (right, bottom) = corners.min(0), corners.max(0)
        near[top:bottom, left:right] = True
    assert heat[near].mean() > 2 * heat[~near].mean()


def test_fine_tuning_starts_where_the_model_is(home, tmp_path):
    cli(f"train {home}/data -o {tmp_path}/more --gsd 0.01 --from {home}/shapes --epochs 1 --batch 8 -q")
    card = yaml.safe_load((tmp_path / "more/card.yaml").read_text())
    assert (card["tile_px"], len(card["data"])) == (96, 2)
    assert "the model shapes. That was trained on 14 pictures" in card["trained_on"]
    assert "too small to mean anything" in card["tested_on"]
    assert card["results"]["mask"]["all"]["map50"] > 0.6


def test_attention_survives_resume_load_and_export(tmp_path, monkeypatch):
    data = labelling.voc(tmp_path / "data", STEMS[:10])
    arguments = f"train {data} --closeup --architecture ef-yolov8n --epochs 2 {SMALL} -o {tmp_path}/"
    assert cli(arguments + "whole").exit_code == 0
    with monkeypatch.context() as patch:
        add = train.History.add
        patch.setattr(train.History, "add", lambda self, epoch, *row: add(self, epoch, *row) if epoch < 2 else stop())
        assert "--resume" in cli(arguments + "broken").stderr
    assert "unfinished training" in cli(arguments + "broken").stderr
    assert "resume it" in cli(f"run {data} --model {tmp_path}/broken").stderr
    assert "Epoch 1 of" not in cli(f"train --resume {tmp_path}/broken --device cpu -q").stderr
    whole, resumed = (
        safetensors.numpy.load_file(tmp_path / name / "weights.safetensors") for name in ("whole", "broken")
    )
    assert "model.24.local.weight" in resumed
    assert all(np.array_equal(whole[name], resumed[name]) for name in whole)

    assert cli(f"export {tmp_path}/broken -o {tmp_path}/out").stderr.count("agrees with torch") == 2
    network, tile = load_model(tmp_path / "broken"), torch.rand(1, 3, 96, 96)
    (exported,) = onnxruntime.InferenceSession(tmp_path / "out/model.onnx").run(None, {"images": tile.numpy()})
    with torch.no_grad():
        np.testing.assert_allclose(exported, network(tile)[0], atol=0.3)
        monkeypatch.setattr(MultiScaleAttention, "forward", lambda self, features: features)
        assert np.abs(exported - network(tile)[0].numpy()).max() > 3


def stop():
    raise KeyboardInterrupt


def test_an_export_that_differs_is_not_kept(home, tmp_path, monkeypatch):
    monkeypatch.setattr("uavpipe.training.export._as_list", lambda outputs: [1.1 * each.numpy() for each in outputs])
    done = cli(f"export {home}/shapes -o {tmp_path}/out --format onnx")
    assert (done.exit_code, "differs from torch" in done.stderr, list(tmp_path.iterdir())) == (1, True, [])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train", "Give the folder"),
        ("train data", "Give --gsd"),
        ("train data --gsd 0.01 --closeup", "Close-ups have no scale"),
        ("train nowhere --gsd 0.01", "no data set"),
        ("train data --gsd 0.01 -o data", "not an empty folder"),
        ("train data --gsd 0.01 --tile-px 100", "tile_px"),
        ("train data --gsd 0.1 --train-gsd 0.001", "too coarse"),
        ("train data --gsd 0.01 --from missing.pt", "No such file"),
        ("train data --gsd 0.01 --architecture yolov8n-seg", "all boxes"),
        ("train data --gsd 0.01 --recipe recipe.yaml", "did you mean 'epochs'"),
        ("train --resume data", "training.yaml"),
        ("train --resume data --epochs 3", "alone"),
        ("eval cut data", "damaged"),
        ("export cut", "damaged"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(home, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    labelling.voc(tmp_path / "data", STEMS[:10])
    (tmp_path / "recipe.yaml").write_text("epoch: 3")
    shutil.copytree(home / "shapes", "cut")
    (tmp_path / "cut/weights.safetensors").write_bytes((home / "shapes/weights.safetensors").read_bytes()[:9999])
    before = set(tmp_path.rglob("*"))
    done = cli(arguments)
    (message,) = done.stderr.splitlines()
    assert (done.exit_code, cause in message, set(tmp_path.rglob("*"))) == (2, True, before), message


def test_training_sends_nothing(home, tmp_path):
    assert watched(
        ["train", home / "data", "-o", tmp_path / "out", "--gsd", "0.01", "--epochs", "1", *SMALL.split()], tmp_path
    )


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
def test_training_on_cuda(home, tmp_path):
    assert "on cuda" in cli(f"train {home}/data -o {tmp_path}/m --gsd 0.01 --epochs 30 --tile-px 96 --batch 8").stderr
    assert yaml.safe_load((tmp_path / "m/card.yaml").read_text())["results"]["mask"]["all"]["map50"] > 0.7
