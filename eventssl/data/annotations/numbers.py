"""Numbers in the cells of a label table, with the decimal and thousands separators that spreadsheets write."""

import math
import re
from collections.abc import Iterable

from ...errors import EventSSLError

_PLAIN = re.compile(r"[-+]?(?:\d+(?:([.,])\d*)?|([.,])\d+)(?:[eE][-+]?\d{1,3})?", re.ASCII)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,' \u00a0\u202f\u2019])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d*)?", re.ASCII)
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_CLOCK = re.compile(r"(?:(\d{1,6}):)?(\d{1,6}):([0-5]?\d(?:[.,]\d+)?)")


def _normalize_sign(text: str) -> str:
    """Replace the minus sign, and remove the apostrophe with which a spreadsheet marks a signed number as text."""
    return text.replace("\N{MINUS SIGN}", "-").removeprefix("'")


def is_number(text: str) -> bool:
    text = _normalize_sign(text)
    return bool(_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text))


def parse_clock_time_us(text: str) -> int | None:
    """Return the time [h:]mm:ss, or None if `text` has another form."""
    clock = _CLOCK.fullmatch(text)
    if not clock:
        return None
    hours, minutes, seconds = (float((value or "0").replace(",", ".")) for value in clock.groups())
    return round((3600 * hours + 60 * minutes + seconds) * 1e6)


class NumberParser:
    """Parses the numeric `cells` of one table. Its other cells decide what the separator in `1,234` means."""

    def __init__(self, cells: Iterable[str], delimiter: str = ",") -> None:
        self._decimal_marks = set()
        for text in map(_normalize_sign, set(cells)):
            match = None if _AMBIGUOUS.fullmatch(text) else _PLAIN.fullmatch(text) or _GROUPED.fullmatch(text)
            if match:
                self._decimal_marks.add(match[2] or (match[1] if match.re is _PLAIN else None))
        self._decimal_marks.discard(None)
        self._may_group_with_periods = delimiter == ";"

    def parse_number(self, text: str, column_name: str) -> float:
        """Return the finite number in `text`. Raises an `EventSSLError` that names `column_name`."""
        digits = _normalize_sign(text)
        ambiguous = _AMBIGUOUS.fullmatch(digits)
        is_grouped = not _PLAIN.fullmatch(digits)
        if ambiguous and self._decimal_marks:
            is_grouped = ambiguous[1] not in self._decimal_marks
        elif ambiguous and (ambiguous[1] == "," or self._may_group_with_periods):
            raise EventSSLError(
                f"{column_name} {text!r} could have a decimal or a thousands separator; write it without one"
            )
        if is_grouped:
            grouped = _GROUPED.fullmatch(digits)
            digits = digits.replace(grouped[1], "") if grouped else "nan"
        value = float(digits.replace(",", "."))
        if not math.isfinite(value):
            raise EventSSLError(f"{column_name} must be a finite number, not {text[:80]!r}")
        return value
