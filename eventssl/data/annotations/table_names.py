"""What the name of a file says about the table that it may hold."""

import re
from pathlib import Path

from ...events.column_names import split_name_into_words
from ..recording import SPLIT_ALIASES, DeclaredSplit, parse_split_marker

_CONVENTIONAL_STEM = re.compile(
    r"labels?|annotations?|meta ?(data)?|manifest|index|data(set)?|ground ?truth|groups|(\w+ )*splits?"
)
_TARGET_STEM = re.compile(r"(\w+ )*((key ?)?points|positions|b?box(es)?|targets|values|tags|labels|annotations)")


def parse_stem_split(path: Path) -> DeclaredSplit | None:
    """Return the split that the name of a table or list such as `test.txt` denotes."""
    marker = parse_split_marker(path.stem)
    return SPLIT_ALIASES.get(marker.split, "test") if marker else None


def has_conventional_table_name(path: Path, for_targets: bool = False) -> bool:
    """Return whether `path` is named as a label table is. With `for_targets`, a name such as `boxes.csv` counts too."""
    stem = " ".join(split_name_into_words(path.stem))
    return bool(
        parse_stem_split(path) or _CONVENTIONAL_STEM.fullmatch(stem) or (for_targets and _TARGET_STEM.fullmatch(stem))
    )
