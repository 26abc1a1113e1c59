from pathlib import Path

import numpy as np
import pytest
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st

from uavpipe import InputError
from uavpipe.models.architectures import as_in_paper, build, count_parameters
from uavpipe.models.blocks.ema import MultiScaleAttention
from uavpipe.models.catalogue import ARCHITECTURES
from uavpipe.models.losses.focal import FocalLoss
from uavpipe.support.yaml_files import read_section
from uavpipe.training import fit
from uavpipe.training.batches import Tiles, collate
from uavpipe.training.fit import Learner
from uavpipe.training.muon import orthogonalised
from uavpipe.training.recipe import Augmentation, Recipe
from uavpipe.training.sample import Sample
from uavpipe.training.transfer import transfer


def red_square():
    rgb = np.zeros((120, 160, 3), np.uint8)
    rgb[30:70, 60:110, 0] = 255
    return Sample(rgb, np.array([shapely.box(59.5, 29.5, 109.5, 69.5)]), np.array([1]))


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("ef-yolov8s", 11_191_743), ("ef-yolov8m", 25_940_431), ("yolov8n-seg", 3_264_006), ("yolov8s-seg", 11_790_870)],
)
def test_the_papers_sizes(name, parameters):
    assert ARCHITECTURES[name].design.parameters[name] == parameters


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_recipe_states_its_true_size(name):
    assert count_parameters(as_in_paper(name)) == ARCHITECTURES[name].design.parameters[name]


@pytest.mark.parametrize(("name", "classes", "epochs"), [("ef-yolov8s", 5, 200), ("yolov8s-seg", 2, 150)])
def test_the_papers_recipes(name, classes, epochs):
    recipe = read_section(Recipe, Path(__file__).parents[1] / "configs" / f"{name}.yaml", "recipe")
    assert (recipe.architecture, len(recipe.classes), recipe.epochs, recipe.batch) == (name, classes, epochs, 32)


@given(st.floats(-8, 8), st.booleans(), st.sampled_from([0, 1.5, 2]))
def test_focal_loss_is_its_formula(logit, positive, gamma):
    p_t = 1 / (1 + np.exp(-logit if positive else logit))
    loss = FocalLoss(gamma)(torch.tensor(logit).double(), torch.tensor(float(positive)).double())
    assert loss.item() == pytest.approx(-((1 - p_t) ** gamma) * np.log(p_t), rel=1e-4)


def test_focal_loss_is_the_one_that_trains(monkeypatch):
    recipe = Recipe(tile_px=96)
    batch = collate([Tiles([red_square()], recipe)[epoch, 0] for epoch in range(2)])
    network = build("ef-yolov8n", ["a", "b"])

    def class_gradient():
        network.zero_grad()
        Learner(network, recipe)(batch).backward()
        return sum(branch[-1].bias.grad.abs().sum() for branch in network.model[-1].cv3)

    assert class_gradient() > 0
    blocks = [layer for layer in network.modules() if isinstance(layer, MultiScaleAttention)]
    assert [block.local.weight.grad.abs().sum() > 0 for block in blocks] == [True] * 3
    monkeypatch.setattr(FocalLoss, "forward", lambda self, logits, targets: 0 * logits)
    assert class_gradient() == 0


def test_attention_scales_each_group_of_channels_by_one_map():
    torch.manual_seed(0)
    features = torch.rand(2, 32, 5, 7) + 1
    factors = (MultiScaleAttention(32)(features) / features).reshape(2, 8, 4, 5, 7)
    assert 0 < factors.min() < factors.max() < 1
    assert factors.std(2).max() < 1e-6 < factors.std(1).min()


def test_pretrained_weights_reach_the_layers_that_the_attention_shifted():
    from ultralytics.nn.tasks import DetectionModel

    stock, target = DetectionModel("yolov8n.yaml", nc=3, verbose=False), build("ef-yolov8n", ["new", "Rust"])
    stock.names = dict(enumerate(["person", "car", "rust"]))
    transfer(stock, target, Path("coco.pt"))
    assert torch.equal(target.model[21].cv1.conv.weight, stock.model[21].cv1.conv.weight)
    assert torch.equal(target.model[25].cv2[0][0].conv.weight, stock.model[22].cv2[0][0].conv.weight)
    assert torch.equal(target.model[25].cv3[0][2].weight[1], stock.model[22].cv3[0][2].weight[2])
    with pytest.raises(InputError, match="same size"):
        transfer(stock, build("ef-yolov8s", ["rust"]), Path("coco.pt"))


@given(st.integers(0, 10_000))
def test_labels_follow_the_pixels_through_augmentation(epoch):
    augment = Augmentation(rotate_deg=45, splice_share=0.5, blur_share=0, motion_blur_share=0, compression_share=0)
    tile = Tiles([red_square()], Recipe(tile_px=96, mask_ratio=1, augment=augment))[epoch, 0]
    rgb, labelled = tile["img"].numpy().astype(int), tile["masks"].numpy() > 0
    red = rgb[..., 0] - rgb[..., 1] > 100
    assert (red & ~labelled).sum() < 200  # a sliver at the edge has no label
    assert (labelled & ~red).sum() <= 0.1 * labelled.sum() + 10
    for number, (x, y, width, height) in enumerate(96 * tile["bboxes"].numpy(), 1):
        rows, columns = np.nonzero(tile["masks"].numpy() == number)
        box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        np.testing.assert_allclose((columns.min(), rows.min(), columns.max() + 1, rows.max() + 1), box, atol=6)


@pytest.mark.parametrize("shape", [(8, 30), (30, 8)])
def test_muon_steps_are_orthogonal(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.allclose(orthogonalised(matrix), left @ right, atol=0.01)


def test_mixed_precision_trains_as_32_bits_do(monkeypatch):
    recipe, losses = Recipe(tile_px=96), []
    batch = collate([Tiles([red_square()], recipe)[epoch, 0] for epoch in range(2)])
    for is_mixed in (False, True):
        monkeypatch.setattr(fit, "has_mixed_precision", lambda device, is_mixed=is_mixed: is_mixed)
        torch.manual_seed(0)
        learner = Learner(build("yolov8n-seg", ["a", "b"]), recipe)
        losses.append(fit._step(learner, fit._optimizers(learner, recipe), batch, 1))
    assert losses[0] != losses[1] == pytest.approx(losses[0], rel=0.1)
