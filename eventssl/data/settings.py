"""The settings that control how a dataset is discovered, annotated and split."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, field_validator

from ..events.stream import ReadingSettings
from ..settings import Settings
from .recording import DeclaredSplit
from .targets import TaskName

Cue = Literal["position", "size", "speed"]  # of the subject. A model ignores them, unless its classes differ in them
CUES: tuple[Cue, ...] = get_args(Cue)
Invariance = Literal["flip", "polarity", "time", Cue]
DirectoryRole = Literal[DeclaredSplit, "class", "group", "unlabelled", "plain", "skip"]
LabelClock = Literal["first_event", "file"]
DirectoryPath = tuple[str, ...]  # the components of a directory's path, relative to the dataset's root
NO_LABEL_FILE = "none"  # the value of `label_file` that disables all label tables
WITHHELD_LABEL_FILE = ""  # replaces the path in `label_file` in an encoder's file, which stores no paths


def _parse_key_value_pairs(value: Any) -> Any:
    """Convert `"a=test,b=class"`, a list of such items or a mapping to a list of (key, value) pairs.

    A comma separates two pairs only after a value, so a key may contain commas.
    """
    if isinstance(value, Mapping):
        return list(value.items())
    items = re.findall(r"([^=]*=[^,]*|[^=]+),?", value) if isinstance(value, str) else value or ()
    return [[text.strip() for text in item.rsplit("=", 1)] if isinstance(item, str) else item for item in items]


def _parse_class_names(value: Any) -> Any:
    """Convert `"a,b"`, an integer or a list of names and integers to a list of names."""
    names = str(value).split(",") if isinstance(value, str | int) else value or ()
    return [str(name).strip() for name in names] if isinstance(names, list | tuple) else names


class DataSettings(Settings):
    dataset: str | None = None  # names a known dataset whose layout is not recognised
    split: Literal["tet", "tebn"] = "tet"  # CIFAR10-DVS tests on ids 900-999 or 0-99
    split_seed: int = Field(0, ge=0)  # of the splits that are generated
    # of the training split, if there is no validation split. With 0, the last epoch is scored
    val_fraction: float = Field(0.1, ge=0, lt=1)
    # if there is no test split. Unset, it is 0.2 or the dataset's conventional fraction
    test_fraction: float | None = Field(None, gt=0, lt=1)
    # of unlabelled data with no test split, which `pretrain` holds out for later testing
    reserve_fraction: float = Field(0.2, ge=0, le=0.5)
    max_windows: int | None = Field(None, ge=1)  # the maximum window count of each recording, evenly spaced
    skip_bad: bool = False  # continue without the files that cannot be read
    # the transforms that preserve a label. Unset, those that the dataset is known to allow. Unless it is empty or names
    # one of position, size and speed, the labels decide on those three
    invariant_to: tuple[Invariance, ...] | None = None
    # each directory's role, by name or pattern
    folders: Annotated[tuple[tuple[str, DirectoryRole], ...], BeforeValidator(_parse_key_value_pairs)] = ()
    label_file: str | None = None  # the label table, or `none`. Unset, the tables that are found
    # the roles of a label table's columns, by column name
    label_columns: Annotated[tuple[tuple[str, str], ...], BeforeValidator(_parse_key_value_pairs)] = ()
    gaps: Literal["unlabelled", "background"] = "unlabelled"  # the time outside the spans of a file that has spans
    task: TaskName | None = None  # unset, the labels decide
    # for the task anomaly. Unset, the class that is named normal, good or ok, or else those outside the test split
    normal_classes: Annotated[tuple[str, ...], BeforeValidator(_parse_class_names)] = ()
    # whether a table's `t_s` counts from a file's first event, or is the file's timestamp. Unset, the one that fits
    label_clock: LabelClock | None = None
    reading: ReadingSettings = ReadingSettings()

    @property
    def declared_cues(self) -> list[Cue] | None:
        """The cues that `invariant_to` leaves out, or None if it leaves them to be decided from the labels."""
        if self.invariant_to is None or (self.invariant_to and set(CUES).isdisjoint(self.invariant_to)):
            return None
        return [cue for cue in CUES if cue not in self.invariant_to]

    @field_validator("label_file", mode="before")
    @classmethod
    def _resolve_label_file(cls, path: Any) -> Any:
        return str(Path(path).absolute()) if path and path != NO_LABEL_FILE else path


def matches_directory_pattern(directory: DirectoryPath, pattern: str) -> bool:
    """Return whether the last components of `directory` match `pattern`: a name, a path, or a glob of either."""
    globs = pattern.strip("/").split("/")
    names = directory[-len(globs) :]
    return len(names) == len(globs) and all(
        name.strip() == glob or fnmatchcase(name, glob) for name, glob in zip(names, globs, strict=True)
    )


def get_configured_directory_role(directory: DirectoryPath, settings: DataSettings) -> DirectoryRole | None:
    """Return the role of the last pair in `settings.folders` whose pattern matches `directory`."""
    roles = (role for pattern, role in reversed(settings.folders) if matches_directory_pattern(directory, pattern))
    return next(roles, None)
