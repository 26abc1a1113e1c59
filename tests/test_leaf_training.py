"""Training on a directory of photos for each class, and the parts of the training loop that a GPU uses."""

import pytest
import torch
from test_leaves import CARD, photo
from test_photos import save_photo
from test_training import cli

from uavpipe.models.architectures import build
from uavpipe.models.card import read_card, write_card
from uavpipe.models.input_ranges import read_input_ranges
from uavpipe.models.lesion_maps import MAP_OUTPUTS
from uavpipe.models.weights import load_model, save_weights
from uavpipe.training.batches import Tiles
from uavpipe.training.fit import load_batches
from uavpipe.training.muon import orthogonalise_iteratively
from uavpipe.training.recipe import Recipe
from uavpipe.training.sample import Sample


def write_start_model(directory, blade_logit):
    """Write a model with random weights, whose blade map is `blade_logit` everywhere."""
    card = CARD.model_copy(update={"architecture": "ef-yolov8n", "tile_px": 64, "min_probabilities": {"spots": 0.7}})
    network = build(card.architecture, card.classes, lesion_maps=True)
    network.model[-1].cv3[0][2].bias.data[-MAP_OUTPUTS : -MAP_OUTPUTS // 2] = blade_logit
    directory.mkdir()
    write_card(directory, card)
    save_weights(network, directory / "weights.safetensors")
    return directory


def write_photos(directory, counts):
    directory.mkdir()
    for class_index, (name, count) in enumerate(counts.items()):
        for index in range(count):
            save_photo(directory / name / f"{index}.jpg", photo(100 * class_index + index, 10 * class_index))
    return directory


def test_a_class_is_added_from_directories_of_photos(tmp_path):
    start = write_start_model(tmp_path / "start", blade_logit=5)
    photos = write_photos(tmp_path / "photos", {"Healthy": 6, "Brown stripe": 6})
    result = cli(f"train {photos} --from {start} -o {tmp_path}/new --epochs 1 --batch 4 --device cpu -q")
    assert result.exit_code == 0, result.stderr
    assert "No photos of spots" in result.stderr

    card = read_card(tmp_path / "new")
    assert (card.classes, card.silent_classes) == (("spots", "healthy", "brown_stripe"), ("healthy",))
    assert (card.lesion_maps, card.min_probabilities) == (True, {"spots": 0.7})
    assert "model-labelled" in card.trained_on
    assert read_input_ranges(tmp_path / "new")
    before, after = (load_model(directory).model for directory in (start, tmp_path / "new"))
    assert torch.equal(before[0].conv.weight, after[0].conv.weight)
    assert not torch.equal(before[-1].cv3[0][0].conv.weight, after[-1].cv3[0][0].conv.weight)
    blade_biases = after[-1].cv3[0][2].bias[-MAP_OUTPUTS : -MAP_OUTPUTS // 2]
    assert blade_biases.tolist() == pytest.approx([5] * len(blade_biases), abs=0.1)


@pytest.mark.parametrize(
    ("counts", "blade_logit", "expected_message"),
    [
        ({"rust": 6}, 5, "at least two classes"),
        ({"rust": 2, "healthy": 2}, 5, "at least 5 photos that show a cane leaf (got 2 of 2)"),
        ({"rust": 5, "healthy": 5}, -5, "(got 0 of 5)"),
        ({".": 1, "healthy": 5}, 5, "is in no class directory"),
    ],
)
def test_unusable_class_directories_are_refused(tmp_path, counts, blade_logit, expected_message):
    start, photos = write_start_model(tmp_path / "start", blade_logit), write_photos(tmp_path / "photos", counts)
    result = cli(f"train {photos} --from {start} -o {tmp_path}/new --device cpu -q")
    assert result.exit_code != 0
    assert expected_message in result.stderr
    assert not (tmp_path / "new").exists()


def test_class_directories_without_a_leaf_model_get_the_option_that_they_need(tmp_path):
    result = cli(f"train {write_photos(tmp_path / 'photos', {'rust': 1})} --closeup -o {tmp_path}/new")
    assert "--from leaf" in result.stderr


def test_a_worker_process_loads_the_same_batches_as_the_main_process():
    tiles = Tiles([Sample(photo(seed, 10)) for seed in range(5)], Recipe(tile_px=64, batch=2))
    expected, actual = ([batch["img"] for batch in load_batches(tiles, range(1, 3), 2, count)] for count in (0, 1))
    assert len(expected) == 4
    assert torch.equal(torch.stack(actual), torch.stack(expected))


@pytest.mark.parametrize("shape", [(2, 16, 40), (2, 40, 16)])
def test_newton_schulz_brings_singular_values_near_one(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    error = orthogonalise_iteratively(matrices) - left @ right
    assert torch.linalg.matrix_norm(error, 2).max() < 0.35
