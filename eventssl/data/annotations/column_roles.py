"""The names by which each role of a label table's column is recognised."""

import re
from collections.abc import Iterable

from ...errors import EventSSLError, Parameter
from ...events.column_names import TIME_UNIT_ALIASES, split_name_into_words
from ...events.units import MICROSECONDS_PER_UNIT
from ..recording import SPLIT_WORDS

ColumnOverrides = tuple[tuple[str, str], ...]  # `DataSettings.label_columns`: pairs of a column's name and its role
_MICROSECONDS_PER_WORD = {
    **{word: MICROSECONDS_PER_UNIT[unit] for word, unit in TIME_UNIT_ALIASES.items()},
    **dict.fromkeys(["min", "mins", "minutes"], 60e6),
}
_MAX_NAME_LENGTH = 200  # characters of a column's name that decide its role
_ID_SUFFIX = r"(?:_?(?:id|name|number))?"
_UNIT_SUFFIX = rf"(?:_?(?:in_)?(?:{'|'.join(_MICROSECONDS_PER_WORD)}|mm_ss|hh_mm_ss|h_m_s))?"
_TIME_WORD = r"(?:t|ts|time|timestamp|span|segment|clip)"


def _build_coordinate_patterns(*patterns: str) -> list[str]:
    return [rf"(?:b?box_|pos_|position_)?(?:{pattern})(?:_(?:in_)?(?:px|pixels?))?" for pattern in patterns]


# The patterns for the snake_case column names of each role, in order of precedence.
_ROLE_PATTERNS = {
    "file": [
        r"file|file_?name|path|recording",
        r"(?:\w+_)?(?:file|path|file_?name|file_?path|fname)s?|file_?id|relpath",
        rf"(?:recording|clip|video|sample|sequence|image){_ID_SUFFIX}",
        r"name",
        r"id",
    ],
    "label": [
        r"label|class",
        r"(?:label|class|category)_?(?:name|text|str)|labels|classes",
        r"category|annotation|ground_?truth|gt|(?:true|\w+)_(?:label|class)",
        r"(?:gesture|action|activity|digit)(?:_?name)?|target",
        r"(?:label|class|category|gesture|action)_?(?:id|idx|index|number)",
    ],
    "group": [
        rf"(?:group|subject|drive|person|participant){_ID_SUFFIX}",
        rf"(?:user|signer|speaker|patient|actor|performer|driver){_ID_SUFFIX}",
    ],
    "split": [r"split"],
    "start": [
        rf"(?:{_TIME_WORD}_?)?(?:start|begin|onset)(?:_?{_TIME_WORD})?{_UNIT_SUFFIX}",
        rf"(?:{_TIME_WORD}_?)?from{_UNIT_SUFFIX}|(?:t_?(?:0|min|on|in)|in){_UNIT_SUFFIX}",
    ],
    "end": [
        rf"(?:{_TIME_WORD}_?)?(?:end|stop|finish)(?:_?{_TIME_WORD})?{_UNIT_SUFFIX}",
        rf"(?:{_TIME_WORD}_?)?(?:to|until|offset){_UNIT_SUFFIX}|(?:t_?(?:1|max|off|out)|out){_UNIT_SUFFIX}",
    ],
    "duration": [rf"(?:duration|dur|length){_UNIT_SUFFIX}"],
    "time": [rf"(?:t|ts|time|timestamp){_UNIT_SUFFIX}"],
    "value": [r"value", r"values|value_\w+"],
    "point": [r"name", rf"(?:point|keypoint|joint|landmark){_ID_SUFFIX}"],
    "visible": [r"(?:is_)?visible|visibility"],
    "x": _build_coordinate_patterns("x", "x_?(?:0|min)|left", "x_?1"),
    "y": _build_coordinate_patterns("y", "y_?(?:0|min)|top", "y_?1"),
    "x2": _build_coordinate_patterns("x_?(?:2|max)|right", "x_?1"),
    "y2": _build_coordinate_patterns("y_?(?:2|max)|bottom", "y_?1"),
    "cx": _build_coordinate_patterns("cx|xc|x_?cent(?:er|re)|cent(?:er|re)_?x"),
    "cy": _build_coordinate_patterns("cy|yc|y_?cent(?:er|re)|cent(?:er|re)_?y"),
    "w": _build_coordinate_patterns("w", "width"),
    "h": _build_coordinate_patterns("h", "height"),
}
SPLIT_FLAG_NAME = re.compile(rf"(?:is_?|in_|for_)?({'|'.join(SPLIT_WORDS)}|held_out|hold_out)(?:_?set|_image|_sample)?")
SPLIT_HINTS = {"split", "splits", "set", "subset", "partition", "fold", "kfold", "cv", *SPLIT_WORDS}
TIMESTAMP_NAME = re.compile(rf"(?:t|time|at|offset){_UNIT_SUFFIX}")
TRUE_VALUES = {"1", "true", "yes", "y", "x"}
BOOLEAN_VALUES = TRUE_VALUES | {"0", "false", "no", "n", ""}


def to_snake_case(text: str) -> str:
    return "_".join(split_name_into_words(text[:_MAX_NAME_LENGTH]))


def normalize_column_names(header: list[str], overrides: ColumnOverrides) -> list[str]:
    """Return the snake_case column names after `overrides`. A column whose role an override takes becomes "ignore"."""
    replacements = {to_snake_case(name): to_snake_case(role) for name, role in overrides}
    names = list(map(to_snake_case, header))
    overridden_patterns = [
        patterns[0]
        for patterns in _ROLE_PATTERNS.values()
        if any(name in replacements and re.fullmatch(patterns[0], replacements[name]) for name in names)
    ]
    return [
        replacements.get(
            name, "ignore" if any(re.fullmatch(pattern, name) for pattern in overridden_patterns) else name
        )
        for name in names
    ]


def find_columns_for_role(names: list[str], role: str) -> list[int]:
    """Return the indices of the `names` that match the first pattern of `role` that has any match."""
    matches = (
        [index for index, name in enumerate(names) if re.fullmatch(pattern, name)] for pattern in _ROLE_PATTERNS[role]
    )
    return next(filter(None, matches), [])


def find_file_column(header: list[str], overrides: ColumnOverrides) -> int | None:
    """Return the index of the column of file names, if there is one."""
    return next(iter(find_columns_for_role(normalize_column_names(header, overrides), "file")), None)


def match_roles_to_columns(header: list[str], names: list[str], roles: Iterable[str]) -> dict[str, int]:
    """Return the column index of each of `roles` that one of the normalized `names` denotes."""
    indices = {}
    for role in roles:
        matches = find_columns_for_role(names, role)
        if len(matches) > 1:
            raise EventSSLError(
                f"its columns {' and '.join(repr(header[index]) for index in matches)} mean the same; drop one with ",
                Parameter("label_columns", f"{header[matches[1]]}=ignore"),
            )
        if matches:
            indices[role] = matches[0]
    return indices


def require_valid_overrides(overrides: ColumnOverrides) -> None:
    for name, role in overrides:
        if not re.fullmatch(
            "|".join([r"ignore|test:.+", *(patterns[0] for patterns in _ROLE_PATTERNS.values())]), role
        ):
            raise EventSSLError(
                Parameter("label_columns", f"{name}={role}"),
                ": a column can be file, label, class, group, split, start_s, end_s, t_s (or _ms, _us), value, x, y, "
                "w, h, name, test:VALUE or ignore",
            )


def is_split_column_name(name: str) -> bool:
    """Return whether the normalized `name` suggests a split, as `fold_2` and `is_test` do."""
    return bool(SPLIT_HINTS.intersection(name.split("_")) or SPLIT_FLAG_NAME.fullmatch(name))


def parse_time_unit_us(name: str) -> float | None:
    """Return the length in microseconds of the time unit that ends the normalized `name`, if it has one."""
    match = re.search(rf"(?:(?<!^t)_|^t_(?!min)|start|end|stop|time)({'|'.join(_MICROSECONDS_PER_WORD)})$", name)
    return _MICROSECONDS_PER_WORD[match[1]] if match else None
