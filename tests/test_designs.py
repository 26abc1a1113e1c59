"""The papers' architectures as wholes."""

import json
from pathlib import Path

import labelling
import pytest
import torch
import yaml
from stored import command

from uavpipe.geometry.homography import translation
from uavpipe.models.architectures import as_in_paper, build, count_gflops, count_parameters
from uavpipe.models.card import write_card
from uavpipe.models.catalogue import ARCHITECTURES
from uavpipe.models.design import read_designs
from uavpipe.models.weights import load_model, save_weights
from uavpipe.support.yaml_files import read_section
from uavpipe.training.batches import as_tensors, collate
from uavpipe.training.data_set import read_data_set
from uavpipe.training.fit import Learner
from uavpipe.training.plan import Plan
from uavpipe.training.prepare import at_scale
from uavpipe.training.recipe import Recipe

PAPERS = ["canefocus-net", "scs-yolo", "yolov8-lsw"]


@pytest.mark.parametrize(
    ("name", "parameters", "without_parts"), [("scs-yolo", 2_175_038, 2_707_820), ("yolov8-lsw", 2_137_199, 2_691_183)]
)
def test_the_papers_parameters_and_those_of_their_baselines(name, parameters, without_parts):
    assert count_parameters(as_in_paper(name)) == pytest.approx(parameters, rel=0.1)
    assert count_parameters(as_in_paper(name, ARCHITECTURES[name].design.parts)) == without_parts


def test_the_size_of_canefocus_net(tmp_path):
    network = as_in_paper("canefocus-net")
    save_weights(network, tmp_path / "weights")
    assert count_gflops(network) == pytest.approx(11.8, rel=0.15)
    assert (tmp_path / "weights").stat().st_size == pytest.approx(6.21e6, rel=0.15)
    assert network.stride.tolist() == [4, 8, 16, 32]


@pytest.mark.parametrize("name", [*PAPERS, "ef-yolov8s"])
def test_the_recipe_names_every_part_and_each_can_be_switched_off(name):
    def kinds(*off):
        network = build(name, recipe.classes, off)
        return [type(layer).__name__ for layer in network.modules()]

    recipe = read_section(Recipe, Path(__file__).parents[1] / "configs" / f"{name}.yaml", "recipe")
    design, whole = ARCHITECTURES[name].design, kinds()
    assert (list(recipe.parts), len(recipe.classes)) == (list(design.parts), design.paper_classes)
    assert all(kinds(part) != whole for part in recipe.parts)


@pytest.mark.parametrize("name", PAPERS)
def test_it_fits_a_few_pictures_and_goes_through_eval_export_and_run(name, tmp_path):
    data, model = labelling.voc(tmp_path / "data", ["a", "b", "c"]), tmp_path / "model"
    recipe = Recipe(architecture=name, classes=labelling.CLASSES, tile_px=64)
    samples = [at_scale(each, recipe.classes, None, 64) for each in read_data_set(data, recipe.classes).pictures]
    tiles = [as_tensors(sample.warped(translation(-x, 0), (64, 64)), 4) for sample in samples for x in (0, 21)]
    torch.manual_seed(0)
    learner = Learner(build(name, recipe.classes), recipe)
    optimizer = torch.optim.AdamW(learner.parameters(), 0.002)
    for _ in range(80):
        optimizer.zero_grad()
        learner(collate(tiles)).backward()
        optimizer.step()
    torch.optim.swa_utils.update_bn([collate(tiles)["img"].permute(0, 3, 1, 2) / 255], learner.network)
    save_weights(learner.network, model / "weights.safetensors")
    plan = Plan(data=data, source={"source": "shapes", "licence": "CC0"}, recipe=recipe)
    write_card(model, plan.draft_card(name))

    command("eval", model, data, "-o", tmp_path / "scores", "--grad-cam", "1")
    assert json.loads((tmp_path / "scores/metrics.json").read_text())["results"]["box"]["all"]["map50"] > 0.9
    assert len(list(tmp_path.glob("scores/grad-cam/*.png"))) == 1
    assert command("export", model, "-o", tmp_path / "export").count("agrees with torch") == 2
    labelling.save(samples[0].rgb, tmp_path / "photo.png")
    command("run", tmp_path / "photo.png", "-o", tmp_path / "run", "--model", model)
    found = json.loads((tmp_path / "run/findings.geojson").read_text())["features"]
    assert {each["properties"]["class"] for each in found} == set(labelling.CLASSES)


def test_an_ablation_is_trained_and_loaded_without_its_parts(tmp_path):
    data, recipe = labelling.voc(tmp_path / "data", [f"IMG_{number}" for number in range(10)]), tmp_path / "recipe.yaml"
    values = {"architecture": "scs-yolo", "closeup": True, "tile_px": 64, "batch": 2, "epochs": 1}
    recipe.write_text(yaml.safe_dump(values | {"parts": {"dy_head": False}}))
    assert "rfac2f, dsa, dyhead" in command("train", data, "-o", tmp_path / "model", "--recipe", recipe, status=2)
    recipe.write_text(yaml.safe_dump(values | {"parts": {"dyhead": False, "dsa": True}}))
    command("train", data, "-o", tmp_path / "model", "--recipe", recipe, "-q")
    assert type(load_model(tmp_path / "model").model[-1]).__name__ == "v10Detect"


def test_a_new_architecture_takes_one_file(tmp_path, monkeypatch):
    layers = "{a: {inputs: 9, block: dsa.DynamicSimAM}, 10: {inputs: a}}"
    (tmp_path / "fifth.yaml").write_text(
        f"layouts: {{fifth: yolov8n-seg.yaml}}\npaper_classes: 1\nbase: {{layers: {layers}}}"
    )
    monkeypatch.setitem(ARCHITECTURES, "fifth", read_designs(tmp_path)["fifth"])
    network = build("fifth", ["a"])
    assert type(network.model[10]).__name__ == "DynamicSimAM"
    assert "proto" in network(torch.rand(2, 3, 64, 64))
