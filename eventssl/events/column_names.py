"""Parse the name of a column or an array into its role: x, y, t (with a time unit) or p."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

_TIME_UNIT_SPELLINGS = {
    "s": "s sec secs second seconds",
    "ms": "ms msec msecs milli millis millisec millisecs millisecond milliseconds",
    "us": "us usec usecs mus micro micros microsec microsecs microsecond microseconds",
    "ns": "ns nsec nsecs nano nanos nanosec nanosecs nanosecond nanoseconds",
}
TIME_UNIT_ALIASES = {word: unit for unit, spellings in _TIME_UNIT_SPELLINGS.items() for word in spellings.split()}
_STOP_WORD = re.compile(
    r"events?|evt?s?|pos|positions?|coords?|coordinates?|addr|address|px|pixels?|in|is|raw|values?|float|int|"
    r"rel|relative|abs|absolute|sensor|camera|stamps?|data"
)
_CANONICAL_NAME = re.compile(
    r"(?P<x>xs?)|(?P<y>ys?)|(?P<p>ps?|pols?|polarity|polarities|on)|(?P<t>ts?|times?|timestamps?)"
)
_ALTERNATIVE_NAME = re.compile(
    r"(?P<x>cols?|columns?|x(?:pos|addr|coord)|posx)|(?P<y>rows?|y(?:pos|addr|coord)|posy)|(?P<p>sign)|(?P<t>tstamps?)"
)
_PLACEHOLDER_NAME = re.compile(r"((col|column|field|var|unnamed|arr|[cfv]) ?)?\d*")
_BOX_OR_POSE_NAME = re.compile(
    r"[zwh]|width|height|[tpqag][xyzw]|[xy][12]|[xy](min|max)|bbox|yaw|pitch|roll|visib\w+|conf|confidence|score|blink|count"
)
_MAX_AFFIXED_WORD_COUNT = 12


class ParsedColumnName(NamedTuple):
    role: str  # "x", "y", "t" or "p"
    is_canonical: bool  # a canonical name has priority over another of the same role, as `t` has over `t_offset`
    unit: str | None = None  # the time unit that the name states
    unparsed_text: str = ""  # unrecognised words after a time's name, which may be a unit


def split_name_into_words(name: Any) -> list[str]:
    """Split a name at punctuation, spaces and camelCase boundaries, into lower-case words and numbers."""
    text = str(name).replace("\N{MICRO SIGN}", "u").replace("\N{GREEK SMALL LETTER MU}", "u")
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z]|[XYTP]$)", " ", text).lower())


@lru_cache(1024)
def parse_column_name(name: Any) -> ParsedColumnName | None:
    """Return the role and the time unit that `name` states, or None if it is not a name of x, y, t or p."""
    text = " ".join(word for word in split_name_into_words(name) if not _STOP_WORD.fullmatch(word))
    first_word, _, remainder = re.sub(r"\b(milli|micro|nano) (?=sec)", r"\1", text).partition(" ")
    if first_word in TIME_UNIT_ALIASES and not remainder:
        return ParsedColumnName("t", is_canonical=False, unit=TIME_UNIT_ALIASES[first_word])
    match = _CANONICAL_NAME.fullmatch(first_word) or _ALTERNATIVE_NAME.fullmatch(first_word)
    if not match or not match.lastgroup:
        return None
    role = match.lastgroup
    is_canonical = match.re is _CANONICAL_NAME
    if role == "t" and remainder in TIME_UNIT_ALIASES:
        return ParsedColumnName(role, is_canonical, TIME_UNIT_ALIASES[remainder])
    if role == "t" and remainder:
        return ParsedColumnName(role, is_canonical=False, unparsed_text=remainder)
    if remainder and not (role == "p" and re.fullmatch(r"on off|off on|0 1|1 1", remainder)):
        return None
    return ParsedColumnName(role, is_canonical)


def _match_plain_names(names: Iterable[str]) -> dict[str, str]:
    parsed_names = [(name, parse_column_name(name)) for name in names]
    recognised = [(name, parsed) for name, parsed in parsed_names if parsed]
    roles = {}
    for role in "xytp":
        matching = [name for name, parsed in recognised if parsed.role == role]
        canonical = [name for name, parsed in recognised if parsed.role == role and parsed.is_canonical]
        candidates = canonical or matching
        if len(candidates) == 1:
            roles[role] = candidates[0]
    return roles


@lru_cache(1024)
def _list_affix_splits(name: str) -> list[tuple[str, str]]:
    """Return each `(affix, remainder)` of `name`, such as `("left", "t_ms")` for `left_t_ms` and for `t_ms_left`."""
    words = split_name_into_words(name)
    if len(words) > _MAX_AFFIXED_WORD_COUNT:
        return []
    splits = [(words[:index], words[index:]) for index in range(1, len(words))]
    splits += [(remainder, affix) for affix, remainder in splits]
    return [("_".join(affix), "_".join(remainder)) for affix, remainder in splits]


def group_names_by_affix(names: Iterable[Any]) -> dict[str, dict[str, str]]:
    """Return `{affix: {name: name without it}}` for each prefix or suffix that names of x, y, t and p have in common.

    Example:
        ["cam_x", "cam_y", "cam_t", "cam_p"] gives {"cam": {"cam_x": "x", "cam_y": "y", "cam_t": "t", "cam_p": "p"}}.
    """
    candidates: dict[str, dict[str, str]] = {}
    for name in names:
        for affix, remainder in _list_affix_splits(name) if isinstance(name, str) else ():
            candidates.setdefault(affix, {})[remainder] = name
    groups = {}
    grouped_names: set[str] = set()
    for affix, names_by_remainder in candidates.items():
        matches = _match_plain_names(names_by_remainder) if len(names_by_remainder) >= 4 else {}
        group = {names_by_remainder[remainder]: remainder for remainder in matches.values()}
        # `left_event_x` has the affixes `left` and `left_event`, which give the same group.
        if len(matches) == 4 and "z" not in names_by_remainder and grouped_names.isdisjoint(group):
            groups[affix] = group
            grouped_names.update(group)
    return groups


def remove_common_affix(names: Iterable[Any]) -> dict[str, str]:
    """Return `{name: name without the affix}` if exactly one affix completes x, y, t and p, and otherwise {}."""
    text_names = [name for name in names if isinstance(name, str)]
    if len(text_names) < 4 or len(_match_plain_names(text_names)) == 4:
        return {}
    groups = list(group_names_by_affix(text_names).values())
    return groups[0] if len(groups) == 1 else {}


def match_column_roles(names: Iterable[Any]) -> dict[str, Any]:
    """Return `{role: name}` for each of x, y, t and p that exactly one of `names` matches best."""
    text_names = [name for name in names if isinstance(name, str)]
    names_by_remainder = {remainder: name for name, remainder in remove_common_affix(text_names).items()}
    roles = _match_plain_names(names_by_remainder or text_names)
    return {role: names_by_remainder.get(name, name) for role, name in roles.items()}


def find_ros_time_columns(names: Iterable[Any]) -> tuple[Any, Any] | None:
    """Return the names of ROS's seconds and nanoseconds, such as `secs` and `nsecs`, if those are the only times."""
    parsed_names = [(name, parse_column_name(name)) for name in names]
    times = [(name, parsed.unit) for name, parsed in parsed_names if parsed and parsed.role == "t"]
    nanosecond_names = [name for name, _ in times if split_name_into_words(name)[-1] in ("nsec", "nsecs", "nanosec")]
    if len(times) != 2 or len(nanosecond_names) != 1:
        return None
    seconds_name, seconds_unit = next((name, unit) for name, unit in times if name not in nanosecond_names)
    return (seconds_name, nanosecond_names[0]) if seconds_unit in (None, "s") else None


def are_placeholder_column_names(names: Iterable[Any]) -> bool:
    """Return whether all `names` are such as 0, `f0` or `Column 1`, which carry no meaning."""
    return all(_PLACEHOLDER_NAME.fullmatch(" ".join(split_name_into_words(name))) for name in names)


def has_box_or_pose_columns(names: Iterable[Any]) -> bool:
    return any(_BOX_OR_POSE_NAME.fullmatch("".join(split_name_into_words(name))) for name in names)
