"""YAML scalars keep the meaning that their writer intended, and aliases are bounded."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from stored import RATES

from uavpipe import InputError
from uavpipe.products.fields.rates import read_rates
from uavpipe.settings import Settings
from uavpipe.support.yaml_files import read_section, read_yaml


def write_yaml(directory, text):
    (path := directory / "a.yaml").write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize(
    "name", ["10:26:26", "20:20:0.5", "0520", "10.10", "1_000", "0x1F", "NO", "true", "2026-04-10", "15", "+46", "="]
)
def test_a_product_and_a_class_keep_their_spelling(tmp_path, name):
    rates = read_rates(write_yaml(tmp_path, RATES.replace("Sulfate", name).replace("red", name)))
    assert (rates.product, rates.classes) == (name, (name,))


@pytest.mark.parametrize("rate", ["1:20", "0x50", "0b11", "0o17", "no", "true", "2026-04-10", ".inf"])
def test_a_rate_that_is_not_decimal_is_refused(tmp_path, rate):
    with pytest.raises(InputError, match=r"rates\.low"):
        read_rates(write_yaml(tmp_path, RATES.replace("80", rate)))


def test_settings_convert_text_by_their_schema(tmp_path):
    text = "{video: {enabled: no}, looks: {key_frames: off}, zones: {heading_deg: 070}, camera: {profile: no}}"
    settings = read_section(Settings, write_yaml(tmp_path, text), "settings")
    values = settings.video.enabled, settings.looks.key_frames, settings.zones.heading_deg, settings.camera.profile
    assert values == (False, False, 70, "no")
    with pytest.raises(InputError, match="heading_deg"):
        read_section(Settings, write_yaml(tmp_path, "zones: {heading_deg: 1:30}"), "settings")


@given(st.lists(st.floats(allow_nan=False) | st.integers() | st.booleans() | st.none() | st.text("01789.e+-:_xno ")))
def test_dumped_values_load_unchanged(tmp_path_factory, values):
    assert read_yaml(write_yaml(tmp_path_factory.getbasetemp(), yaml.safe_dump(values)), "file") == values


@pytest.mark.parametrize("template", ["[{}]", "{{<<: [{}]}}"])
def test_nested_aliases_are_refused(tmp_path, template):
    levels = [f"a{n}: &a{n} " + template.format(", ".join([f"*a{n - 1}"] * 9)) for n in range(1, 12)]
    with pytest.raises(InputError, match=r"line \d+: its aliases expand"):
        read_yaml(write_yaml(tmp_path, "\n".join(["a0: &a0 {x: y}", *levels])), "file")


@pytest.mark.parametrize("text", ["a: &a [*a]", "a: !!bool maybe", "a: !!timestamp x", "{[a]: b}", "{a: 1, a: 2}"])
def test_invalid_documents_get_a_message(tmp_path, text):
    with pytest.raises(InputError, match=r"a\.yaml"):
        read_yaml(write_yaml(tmp_path, text), "file")


def test_ordinary_aliases_and_merges_load(tmp_path):
    values = read_yaml(write_yaml(tmp_path, "a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\nc: *a"), "file")
    assert values == {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}, "c": {"x": 1, "y": 2}}
