import io

import pytest

from eventssl.events.dialect import detect_delimiter, open_as_utf8_text


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("file,label", ","),
        ("file, label, start s\n", ","),
        ("file;label;notes, if any", ";"),
        ("file,label,notes; if any", ","),
        ('"file"; "label, or class"', ";"),
        ("file\tlabel", "\t"),
        ("file|label", "|"),
        ("  t   x   y   p", " "),
        ("", " "),
    ],
)
def test_detect_delimiter_returns_cell_separator(row, expected):
    assert detect_delimiter(row) == expected


def test_open_as_utf8_text_removes_byte_order_mark_and_translates_line_endings():
    assert open_as_utf8_text(io.BytesIO("\ufeffé\r\nb\rc\n".encode())).read() == "é\nb\nc\n"


def test_open_as_utf8_text_rejects_invalid_bytes_only_if_strict():
    assert open_as_utf8_text(io.BytesIO(b"t (\xb5s)")).read() == "t (\ufffds)"
    with pytest.raises(UnicodeDecodeError):
        open_as_utf8_text(io.BytesIO(b"t (\xb5s)"), "strict").read()
