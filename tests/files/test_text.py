import codecs
import logging
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askance import InputError
from askance.files.text import decode_text

PATH = Path("notes.txt")
UNICODE = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
DECLARATIONS = st.sampled_from(["", '<?xml version="1.0" encoding="koi8-r"?>', '<meta charset="shift_jis">'])
TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff"), min_size=1, max_size=12)


@given(DECLARATIONS, TEXTS, st.sampled_from([("", "utf-8"), *(("\ufeff", name) for name in UNICODE)]))
def test_unicode_is_read_back_with_no_warning_whatever_it_declares(declaration, text, form):
    mark, encoding = form
    decoded = decode_text((mark + declaration + text).encode(encoding), PATH)
    assert decoded.text == declaration + text
    assert decoded.warnings == ()


@given(DECLARATIONS, st.text(st.characters(codec="cp1252", exclude_characters="\0"), max_size=12))
def test_windows_1252_is_read_back_with_a_warning_whatever_it_declares(declaration, ending):
    text = f"{declaration}café {ending}"
    decoded = decode_text(text.encode("cp1252"), PATH)
    assert decoded.text == text
    assert decoded.warnings == ("notes.txt is not UTF-8, so it was read as Windows-1252. Check its accented letters.",)


@pytest.mark.parametrize("mark", [codecs.BOM_UTF8, codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE])
def test_a_mark_alone_is_empty_text_and_nothing_is_logged(mark, caplog):
    caplog.set_level(logging.DEBUG)
    assert decode_text(mark, PATH) == ("", ())
    assert not caplog.records


@pytest.mark.parametrize(
    "data",
    [
        b"caf\x81",
        codecs.BOM_UTF8 + "café".encode("cp1252"),
        "写真".encode("utf-16")[:-1],
        "Ёлка и ёж. ".encode("utf-16-le") * 20 + b"\x81\x04",
        '<?xml version="1.0" encoding="shift_jis"?>、'.encode("shift_jis"),
    ],
    ids=["no encoding", "wrong mark", "cut short", "no mark", "declared"],
)
def test_no_other_encoding_is_guessed_and_nothing_is_logged(data, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(InputError, match=r"notes\.txt is not text"):
        decode_text(data, PATH)
    assert not caplog.records
