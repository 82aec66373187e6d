"""The meaning of a label's text: a class, a missing value, or a measurement or a list, which is not a class."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..targets import TaskName

MISSING_VALUE = "NA"  # what eventssl writes. A blank cell could be mistaken for a merged cell.
MISSING_VALUE_PATTERN = re.compile(r"NA|[Nn]/[Aa]|NaN|nan|NULL|null|<NA>|#N/A|#[A-Z/0]+[!?]|[Uu]nlabell?ed")
# These mean unlabelled, unless all classes are one character.
PLACEHOLDERS = frozenset({"-", "--", "?", "\N{EN DASH}", "\N{EM DASH}"})
# The values that are names only after an apostrophe. `format_csv` adds the apostrophe before a hyphen.
RESERVED_VALUE_PATTERN = re.compile(rf"'*(?:{MISSING_VALUE_PATTERN.pattern}|[?\u2013\u2014])")
_FORMULA = re.compile(r"'*[-=+@]")
_QUANTITY = re.compile(r"(?P<number>[-+\u2212]?(?:\d{1,18}(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d{1,2})?) ?[^\d\s]{0,7}")
_NUMBER_LIST = re.compile(r"[-+]?[\d.]+(?:(?: *[;|] *|, +| +)[-+]?[\d.]+)+|[-+]?[\d.]+(?:,[-+]?[\d.]+){2,}")
_BRACKETED_LIST = re.compile(r"""[\[({] *(?:[-+.\d][-+.\de, ]*|['"].*['"],?)[\])}]|\[[^,]*,.*\]""")
_MIN_NUMERIC_FRACTION = 0.8  # of the distinct labels, so that a few words such as "unknown" do not hide a measurement
_MAX_NUMERIC_CLASS_COUNT = 10  # Up to this many distinct numbers may be classes, whatever their values.
_MIN_ROWS_PER_FRACTIONAL_CLASS = 3


class NonClassLabels(NamedTuple):
    cause: str
    task: TaskName  # that takes such labels


def sort_class_names(names: Iterable[str]) -> list[str]:
    """Return the integers among `names` in numeric order, and then the others in lexicographic order."""
    return sorted(names, key=lambda name: (len(name) if name.isdecimal() else 1 << 30, name))


def escape_reserved_value(name: str) -> str:
    """Return the cell for the class or group `name`, with an apostrophe if it would be read as a missing value."""
    return f"'{name}" if RESERVED_VALUE_PATTERN.fullmatch(name) else name


def unescape_cell(cell: str) -> str:
    """Remove the apostrophe that marks a reserved value or a spreadsheet formula as text."""
    is_escaped = cell.startswith("'") and (_FORMULA.match(cell) or RESERVED_VALUE_PATTERN.fullmatch(cell))
    return cell[1:] if is_escaped else cell


def find_list_label(labels: list[str]) -> str | None:
    """Return one of the distinct `labels` that lists several classes. A name that merely has a comma does not."""
    parts_by_label = {label: set(map(str.strip, re.split(r"[;|,+&]", label))) - {""} for label in labels}
    part_counts = Counter(part for parts in parts_by_label.values() for part in parts)
    for label, parts in parts_by_label.items():
        if _NUMBER_LIST.fullmatch(label) or _BRACKETED_LIST.fullmatch(label):
            return label
        is_shared = [part_counts[part] > 1 for part in parts]
        if len(parts) > 1 and (
            any(is_shared)
            if re.search(r"[;|]", label)
            else all(is_shared) and any(part in parts_by_label for part in parts)
        ):
            return label
    return None


def are_measurements(labels: list[str], row_count: int) -> bool:
    """Return whether the distinct `labels` of `row_count` rows are numbers that vary continuously."""
    quantities = filter(None, map(_QUANTITY.fullmatch, labels))
    values = [float(match["number"].replace(",", ".").replace("\N{MINUS SIGN}", "-")) for match in quantities]
    if len(values) < max(2, _MIN_NUMERIC_FRACTION * len(labels)):
        return False
    has_many_values = len(values) > _MAX_NUMERIC_CLASS_COUNT
    if not all(value.is_integer() for value in values):
        return has_many_values or row_count < _MIN_ROWS_PER_FRACTIONAL_CLASS * len(values)
    # Class indices are nearly consecutive, or else each of them labels several rows.
    return len(values) >= _MAX_NUMERIC_CLASS_COUNT and max(values) - min(values) > 2 * len(values) > row_count


def describe_non_class_labels(labels: Sequence[str]) -> NonClassLabels | None:
    """Return the reason why `labels`, one for each labelled row, are not classes, or None if they are."""
    distinct = list(dict.fromkeys(labels))
    if are_measurements(distinct, len(labels)):
        return NonClassLabels(
            f"its labels are measurements, such as {distinct[0]!r} and {distinct[1]!r} ({len(distinct):,} values in "
            f"{len(labels):,} rows)",
            "regression",
        )
    if list_label := find_list_label(distinct):
        return NonClassLabels(f"its label {list_label[:80]!r} is a list", "multilabel")
    return None
