from pathlib import Path

import pytest

from uavpipe import InputError, Settings
from uavpipe.settings import read_settings

CONFIGS = Path(__file__).parents[1] / "configs"


def test_the_default_file_holds_the_defaults():
    assert read_settings(CONFIGS / "default.yaml") == Settings()


def test_the_examples_read_with_paths_relative_to_the_file():
    assert read_settings(CONFIGS / "quick.yaml").looks.recheck is False
    assert read_settings(CONFIGS / "two-models.yaml").models[1].weights == CONFIGS / "weights/leaf-disease.pt"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("looks:\n  cont: 3", r"unknown key 'looks.cont' \(did you mean 'count'\?\)"),
        ("models:\n- weights: a.pt\n  train_gsd: 0.01", "did you mean 'train_gsd_m'"),
        ("tile_px: 320", "'tile_px' belongs in another section"),
        ("looks: {count: 0}", "looks.count: .* not 0"),
        ("camera:\n  height_m: 16,5", "camera.height_m: .* not '16,5'"),
        ("camera: {height_m: .nan}", "camera.height_m"),
        ("device: cpu\ndevice: cuda", "line 2: 'device' is set twice"),
        ("models: a.pt", "should be a list"),
        ("- looks", "key: value"),
        ("looks:\n\tcount: 2", "line 2"),
        ("device: !!python/object/apply:os.getcwd []", "line 1"),
    ],
)
def test_a_mistake_is_named_in_one_line(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=message) as caught:
        read_settings(tmp_path / "a.yaml")
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_notepad(tmp_path, encoding):
    (tmp_path / "a.yaml").write_bytes("# 甘蔗\r\nvideo:\r\n#  enabled: no\r\nlooks:\r\n  count: 3\r\n".encode(encoding))
    assert read_settings(tmp_path / "a.yaml") == Settings(looks={"count": 3})


def test_flags_win_over_the_file_and_keep_the_rest(run_colours, line, colour_weights, tmp_path):
    config = tmp_path / "a.yaml"
    config.write_text("device: cpu\nmodels:\n- {weights: colours.pt, train_gsd_m: 0.0001, min_confidence: 0.95}")
    result = run_colours(line[1], config=config, models=colour_weights, train_gsd=0.024)
    assert result.tiles > 0
    assert result.findings == []
