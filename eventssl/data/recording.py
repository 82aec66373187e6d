"""Recordings, their spans, and the words that name their splits in paths and tables."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from ..events.column_names import split_name_into_words
from ..events.read import RecordingSource
from .targets import Target

DeclaredSplit = Literal["train", "val", "test"]
SplitName = Literal[DeclaredSplit, "gap"]  # a gap separates the splits of a file that is divided in time
MAX_TIME_US = 1 << 61  # the `stop_us` of a span that lasts until the end of its file
SPLIT_ALIASES: dict[str, DeclaredSplit] = {
    **dict.fromkeys(["train", "training", "trainval", "trn"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "validate", "dev"], "val"),
    **dict.fromkeys(["test", "testing", "tst", "holdout", "heldout"], "test"),
}
# "eval" and "evaluation" name the validation split if there is also a test split, and otherwise the test split.
SPLIT_WORDS = (*SPLIT_ALIASES, "eval", "evaluation")

_MAX_MARKED_NAME_LENGTH = 255  # that of a file's name. The search for a split word is quadratic in the length.


class Span(NamedTuple):
    """The time interval [start_us, stop_us) of a file."""

    start_us: int
    stop_us: int
    is_absolute: bool = False  # the times are the file's timestamps, and not offsets from its first event
    is_implicit: bool = False  # no table lists it: it lies between listed spans, or comes from a temporal split
    is_background: bool = False  # it lies between listed spans, and `DataSettings.gaps` labels it
    is_instant: bool = False  # its target holds at `stop_us - 1`. It is one clip, even if it has no events


class Recording(NamedTuple):
    """A file, one camera or member of a file, or a span of either."""

    source: RecordingSource
    name: str
    label: str | None = None
    split: SplitName | None = None
    group: str | None = None  # all recordings of a group are assigned to the same split
    span: Span | None = None
    scene: str | None = None  # shared by simultaneous views of one scene; the splits stage sets it
    target: Target | None = None  # its label for any task but classification

    @property
    def is_labelled(self) -> bool:
        return self.label is not None or self.target is not None

    @property
    def file_name(self) -> str:
        """The name without the `@start-stop` suffix of a span."""
        return self.name.rpartition("@")[0] if self.span else self.name

    def with_span(self, span: Span) -> "Recording":
        """Return a copy that covers `span`, named like `a.raw@1.5-2.0s`, or `a.raw@1.5s-` if it is open-ended.

        An instant is named like `a.raw@2.0s`.
        """
        if span.is_instant:
            return self._replace(name=f"{self.file_name}@{(span.stop_us - 1) / 1e6}s", span=span)
        stop_text = "s-" if span.stop_us == MAX_TIME_US else f"-{span.stop_us / 1e6}s"
        return self._replace(name=f"{self.file_name}@{span.start_us / 1e6}{stop_text}", span=span)


def group_indices_by_source(recordings: Sequence[Recording]) -> dict[RecordingSource, list[int]]:
    """Return the indices of the recordings of each source."""
    indices_by_source = defaultdict(list)
    for index, recording in enumerate(recordings):
        indices_by_source[recording.source].append(index)
    return indices_by_source


class SplitMarker(NamedTuple):
    """A split word that occurs in a name."""

    split: DeclaredSplit | Literal["eval"]
    is_suffix: bool  # the name ends with the word, as `n-cars_test` does and `test_tube` does not


@lru_cache(4096)
def parse_split_marker(name: str) -> SplitMarker | None:
    """Return the split that `name` mentions, or None if it mentions none or several. Train with val means train."""
    if len(name) > _MAX_MARKED_NAME_LENGTH:
        return None
    text = " ".join(split_name_into_words(name)).replace("hold out", "holdout").replace("held out", "heldout")
    words = re.findall(r"[^\W\d]+|\d+", text)
    stems = list(filter(None, (re.sub(r"(sets?|data|daten|splits?|lists?)+$", "", word) for word in words)))
    splits: set[DeclaredSplit | Literal["eval"]] = {
        SPLIT_ALIASES.get(stem, "eval") for stem in stems if stem in SPLIT_WORDS
    }
    if not splits and "unseen" in stems:
        return SplitMarker("test", is_suffix=False)
    if splits == {"train", "val"}:
        splits = {"train"}
    return SplitMarker(splits.pop(), stems[-1] in SPLIT_WORDS) if len(splits) == 1 else None
