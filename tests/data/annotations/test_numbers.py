import pytest

from eventssl import EventSSLError
from eventssl.data.annotations.numbers import NumberParser


@pytest.mark.parametrize(
    ("cells", "delimiter", "expected"),
    [
        (["1.250"], ",", 1.25),
        (["1,250", "0,5"], ";", 1.25),
        (["1.250", "0,5"], ";", 1250),
        (["1,250", "2,500.5"], ",", 1250),
        (["1 250,5"], ";", 1250.5),
        (["\N{MINUS SIGN}2e-3"], ",", -0.002),
    ],
)
def test_other_cells_decide_the_separator(cells, delimiter, expected):
    assert NumberParser(cells, delimiter).parse_number(cells[0], "x") == expected


@pytest.mark.parametrize("cell", ["1,250", "1.250", "inf", "1e999", "1_0", "3 m", ""])
def test_ambiguous_or_invalid_number_is_rejected(cell):
    with pytest.raises(EventSSLError, match=f"^x .*{cell!r}"):
        NumberParser([cell], ";").parse_number(cell, "x")
