"""Names that look identical but differ in their code points, such as by a no-break space or a Cyrillic letter."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable

from ...errors import Message
from ..recording import Recording

# Unicode's default-ignorable characters, which are not rendered.
_INVISIBLE = (
    "\u00ad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0"
)
_INVISIBLE_CHARACTER = re.compile(f"[{_INVISIBLE}]")
_PADDING = re.compile(r"[\s\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]*")
_PUNCTUATION = {
    **dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-"),
    **dict.fromkeys([0x00B4, 0x02BC, 0x2018, 0x2019], "'"),
    **dict.fromkeys([0x201C, 0x201D], '"'),
    **{code_point: chr(code_point - 0xFEE0) for code_point in range(0xFF01, 0xFF5F)},  # full-width ASCII
    0x00B5: "\u03bc",  # the micro sign
    **{code_point: unicodedata.normalize("NFKC", chr(code_point)) for code_point in range(0xFB00, 0xFB07)},  # ligatures
}
_HOMOGLYPHS = str.maketrans(
    "\u0410\u0412\u0415\u0405\u0406\u0408\u041a\u041c\u041d\u041e\u0420\u0421\u0422\u0423\u0425"  # Cyrillic
    "\u0430\u0435\u0455\u0456\u0458\u043e\u0440\u0441\u0443\u0445"
    "\u0391\u0392\u0395\u0396\u0397\u0399\u039a\u039c\u039d\u039f\u03a1\u03a4\u03a5\u03a7\u03bf",  # Greek
    "ABESIJKMHOPCTYX" + "aesijopcyx" + "ABEZHIKMNOPTYXo",
)
_CASELESS_HOMOGLYPHS = {
    ord(chr(code_point).casefold()): chr(latin).lower() for code_point, latin in _HOMOGLYPHS.items()
}
_INTEGER = re.compile(r"([-+]?\d{1,18})(?:[.,]0+)?")


def normalize_unicode_and_strip(text: str) -> str:
    """Return `text` in Unicode normal form C, without surrounding whitespace and invisible characters."""
    if text.isascii():
        return text.strip()
    text = unicodedata.normalize("NFC", text)
    for _ in range(2):  # once for each end
        text = _PADDING.sub("", text, count=1)[::-1]
    return text


def _normalize_typography(name: str) -> str:
    visible = unicodedata.normalize("NFC", _INVISIBLE_CHARACTER.sub("", name))
    return " ".join(visible.translate(_PUNCTUATION).split())


def compute_label_key(label: str) -> str:
    """Return a key that is equal for labels that look identical. Single letters of two alphabets stay distinct."""
    key = _normalize_typography(label)
    return key.translate(_HOMOGLYPHS) if len(key) > 1 else key


def compute_integer_key(name: str) -> str:
    """Return a key that is equal for the spellings of an integer, such as `1`, `01` and `1.0`."""
    integer = _INTEGER.fullmatch(name)
    return str(int(integer[1])) if integer else name


def compute_group_key(group: str) -> str:
    """Return a key that is equal for group names that look alike, whatever their case. Merging groups cannot leak."""
    return compute_integer_key(_normalize_typography(group).casefold().translate(_CASELESS_HOMOGLYPHS))


def map_to_canonical_spellings(
    names: Iterable[str | None], compute_key: Callable[[str], str]
) -> dict[str | None, str | None]:
    """Map each of `names` to the plainest, and then the most frequent, of the names that have the same key."""
    counts = Counter(filter(None, names))
    canonical: dict[str, str] = {}
    ranked = sorted(
        counts,
        key=lambda name: (name != _normalize_typography(name), not name.isascii(), -counts[name], len(name), name),
    )
    return {None: None} | {name: canonical.setdefault(compute_key(name), name) for name in ranked}


def unify_spellings(recordings: list[Recording]) -> list[Recording]:
    """Give one spelling to the labels that look identical, and likewise to the groups."""
    labels = map_to_canonical_spellings((recording.label for recording in recordings), compute_label_key)
    groups = map_to_canonical_spellings((recording.group for recording in recordings), compute_group_key)
    if all(name == canonical for name, canonical in (*labels.items(), *groups.items())):
        return recordings
    return [r._replace(label=labels.get(r.label), group=groups.get(r.group)) for r in recordings]


def describe_confusable_labels(recordings: list[Recording]) -> list[Message]:
    """Return an error message for each pair of labels that are probably one class.

    These are single letters that look identical, and names that differ only in case and never occur in one split.
    """
    splits: dict[str, set[str | None]] = {}
    for recording in recordings:
        if recording.label is not None:
            splits.setdefault(recording.label, set()).add(recording.split)
    first_labels: dict[str, str] = {}
    messages = []
    for label in sorted(splits):
        is_letter = len(label) == 1
        first = first_labels.setdefault(label.translate(_HOMOGLYPHS) if is_letter else label.casefold(), label)
        if first != label and is_letter:
            messages.append(f"the labels {first!a} and {label!a} look identical; make them equal, or rename one")
        elif first != label and splits[first].isdisjoint(splits[label]):
            messages.append(f"the labels {first!r} and {label!r} differ only in case; make them equal, or rename one")
    return list(map(Message, messages))
