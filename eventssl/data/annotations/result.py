"""The result of the annotation stage."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...errors import EventSSLError, Message
from ...events.stream import DataInterpretationDecision
from ..recording import Recording
from ..settings import Invariance
from ..targets import TaskName
from .label_values import sort_class_names

_MAX_REPORTED_AMBIGUITIES = 5


@dataclass(frozen=True)
class Annotations:
    """The labels, spans, groups and splits that a dataset declares.

    Attributes:
        recordings: each source of the manifest, whole or divided into spans. `split` is None where none is declared.
        tables: the paths of the files that gave labels or splits.
        skipped_tables: by path, the reason why a file that is a valid table was not used.
        decisions: what this stage decided, and on what evidence.
        ambiguities: an error message for each directory, table or row whose meaning the user has to specify.
        notes: warnings for the user.
        external_recordings: the tables' rows for files that are outside the dataset or excluded from it. A table that
            replaces those tables has to repeat them.
        name_prefix: the dataset's path from the directory at which the names of `external_recordings` start.
        task: `DataSettings.task`, or else the one that the labels imply. Without labels, it is classification.
        target_names: the names that the items of the recordings' targets have, in the order of their indices.
        normal_classes: those of the task anomaly.
        label_ambiguities: as `ambiguities`, but they stop only a command that uses the labels.
        invalid_labels: an error message for each label or label file that such a command can go on without.
        invariant_to: the transforms that the format of the labels is known to allow.
    """

    recordings: tuple[Recording, ...]
    tables: frozenset[str] = frozenset()
    skipped_tables: Mapping[str, str] = field(default_factory=dict)
    decisions: tuple[DataInterpretationDecision, ...] = ()
    ambiguities: tuple[Message, ...] = ()
    notes: tuple[str, ...] = ()
    external_recordings: tuple[Recording, ...] = ()
    name_prefix: str = ""
    task: TaskName = "classification"
    target_names: tuple[str, ...] = ()
    normal_classes: tuple[str, ...] = ()
    label_ambiguities: tuple[Message, ...] = ()
    invalid_labels: tuple[Message, ...] = ()
    invariant_to: tuple[Invariance, ...] = ()

    @property
    def classes(self) -> list[str]:
        """The classes that the targets name, or else the distinct labels."""
        if self.task in ("multilabel", "detection"):
            return list(self.target_names)
        return sort_class_names({recording.label for recording in self.recordings if recording.label is not None})

    @property
    def has_instants(self) -> bool:
        return any(recording.span and recording.span.is_instant for recording in self.recordings)

    @property
    def labelled_spans(self) -> list[Recording]:
        """The spans that a table or the registry labels. Background gaps are not among them."""
        return [r for r in self.recordings if r.label is not None and r.span and not r.span.is_implicit]

    @property
    def declares_test_split(self) -> bool:
        return any(recording.split == "test" for recording in self.recordings)

    @property
    def whole_file_recordings(self) -> list[Recording]:
        """One unlabelled training recording for each source, without a span."""
        names = {recording.source: recording.file_name for recording in self.recordings}
        return [Recording(source, name, split="train") for source, name in names.items()]

    def require_unambiguous_annotations(self) -> None:
        """Raise an `EventSSLError` that lists the first ambiguities, if there are any."""
        if self.ambiguities:
            raise EventSSLError(Message.join_parts(self.ambiguities[:_MAX_REPORTED_AMBIGUITIES]))
