"""The result of the discovery stage."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...errors import Message
from ...events.read import RecordingSource
from ...events.stream import DataInterpretationDecision, ReadingSettings
from ..geometry import SensorGeometry
from ..recording import Recording
from ..settings import Invariance
from .registry import DatasetPathMatch, DatasetVariant


class NonEventFileInventory(NamedTuple):
    """The files of a dataset that are not event sources, by absolute POSIX path."""

    skipped: Mapping[str, str | Message] = {}  # the reason why each file is not a recording
    problems: Mapping[str, str] = {}  # an error message for each file that appears to hold events but is unreadable
    bags: Mapping[str, tuple[str, ...]] = {}  # the files of each ROS 2 bag, which is a directory
    candidate_tables: tuple[str, ...] = ()  # the skipped files that may hold labels or splits
    excluded: frozenset[str] = frozenset()  # the files that a setting excludes, in whole or in part


@dataclass(frozen=True)
class Manifest:
    """The event sources of a dataset, and what the registry states about it.

    Attributes:
        name: the registry's name of the dataset, or else the name of its directory, file or Python class.
        sources: each file, container member or in-memory item that holds events.
        input_path: the directory or file as the user wrote it, for messages. None for data that has no path.
        root: `input_path` as an absolute POSIX path, with symbolic links unresolved.
        inventory: all other files under `root`.
        provided_recordings: for simulated and in-memory data, the sources with the labels and splits that their
            provider returned together with the events. Discovery only passes them on.
        kind: the registry's name and variant, such as "n-cars (original)".
        variant: the registry's entry for the file format, if there is one.
        parsed_paths: the match of each source's path with `variant.pattern`. Empty unless all paths match.
        geometry: the dataset's sensor and orientation, if they are known without reading events.
        invariant_to: the transforms that are known to preserve the labels.
        test_fraction: the conventional size of a generated test split.
        reading: the known time unit and column order. The user's settings take precedence.
        decisions: what this stage decided, and on what evidence.
    """

    name: str
    sources: tuple[RecordingSource, ...] = ()
    input_path: Path | None = None
    root: str | None = None
    inventory: NonEventFileInventory = field(default_factory=NonEventFileInventory)
    provided_recordings: tuple[Recording, ...] = ()
    kind: str | None = None
    variant: DatasetVariant | None = None
    parsed_paths: Mapping[RecordingSource, DatasetPathMatch] = field(default_factory=dict)
    geometry: SensorGeometry | None = None
    invariant_to: tuple[Invariance, ...] = ()
    test_fraction: float | None = None
    reading: ReadingSettings = field(default_factory=ReadingSettings)
    decisions: tuple[DataInterpretationDecision, ...] = ()
