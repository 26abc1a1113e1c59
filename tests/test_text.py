"""Text is decoded by what it declares, and never guessed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uavpipe.support.files import decoded
from uavpipe.support.yaml_files import read_yaml

LATIN = st.text("abc 12,\nãñçéü™°", min_size=1)


@given(
    st.text(min_size=1).filter(lambda text: text[0] not in "\ufeff\0"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_unicode_text_comes_back(text, encoding):
    assert decoded(text.encode(encoding)) == text


@given(LATIN)
def test_other_bytes_are_windows_1252(text):
    assert decoded(f"Talhão {text}".encode("cp1252")) == f"Talhão {text}"


@pytest.mark.parametrize(
    ("declared", "written", "name"),
    [
        ("GBK", "gbk", "甘蔗一号地"),
        ("windows-1251", "cp1251", "Поле"),
        ("UTF-8", "cp1252", "Cañaveral"),
        ("utf-16", "utf-8", "ã"),
    ],
)
def test_xml_is_read_as_it_declares_unless_that_cannot_be(declared, written, name):
    text = f'<?xml version="1.0" encoding="{declared}"?><a>{name}</a>'
    assert decoded(text.encode(written)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_sign_in_a_settings_file(tmp_path, encoding):
    (tmp_path / "a.yaml").write_text("product: Roundup™", encoding)
    assert read_yaml(tmp_path / "a.yaml", "rates") == {"product": "Roundup™"}
