"""A dataset before any of its events are read: the results of the discovery and annotation stages."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ..events.read import RecordingSource
from .annotations.load import load_annotations
from .annotations.result import Annotations
from .discovery.discover import DataInput, discover_dataset
from .discovery.manifest import Manifest
from .recording import Recording
from .settings import DataSettings, Invariance
from .splits.targets import merge_instants
from .targets import CLASS_LABEL_TASKS, TaskName


@dataclass(frozen=True)
class Dataset:
    """A manifest and its annotations, with shortcuts to the most used attributes."""

    manifest: Manifest
    annotations: Annotations

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def recordings(self) -> tuple[Recording, ...]:
        return self.annotations.recordings

    @property
    def classes(self) -> list[str]:
        return self.annotations.classes

    @property
    def task(self) -> TaskName:
        return self.annotations.task

    @property
    def target_names(self) -> list[str]:
        """The names of the points, of the value or of the classes, in the order of the targets' indices."""
        return self.classes if self.task in CLASS_LABEL_TASKS else list(self.annotations.target_names)

    @property
    def has_instants(self) -> bool:
        return self.annotations.has_instants

    def with_recordings(self, recordings: Iterable[Recording]) -> "Dataset":
        """Return a copy that has `recordings`, such as a subset, instead of the annotated recordings."""
        return Dataset(self.manifest, replace(self.annotations, recordings=tuple(recordings)))

    def without_targets(self) -> "Dataset":
        """Return a copy for a command that knows only classes. Recordings keep their splits and groups."""
        if self.task == "classification":
            return self
        recordings = tuple(recording._replace(target=None) for recording in merge_instants(self.recordings))
        annotations = replace(
            self.annotations,
            recordings=recordings,
            task="classification",
            target_names=(),
            label_ambiguities=(),
            invalid_labels=(),
        )
        return Dataset(self.manifest, annotations)

    def without_spans(self) -> "Dataset":
        """Return a copy with one recording for each source. Only a label of a whole file is kept."""
        files: dict[RecordingSource, Recording] = {}
        for recording in self.recordings:
            if recording.span:
                files.setdefault(recording.source, Recording(recording.source, recording.file_name))
            else:
                files[recording.source] = recording
        return self.with_recordings(files.values())


def load_dataset(data: DataInput, settings: DataSettings) -> Dataset:
    """Discover the files of `data` and load their annotations.

    An ambiguous layout or table does not raise here, since prediction needs no labels. A caller that uses labels or
    splits calls `dataset.annotations.require_unambiguous_annotations()`.
    """
    manifest = discover_dataset(data, settings)
    return Dataset(manifest, load_annotations(manifest, settings))


def resolve_invariances(settings: DataSettings, *datasets: Dataset) -> tuple[Invariance, ...]:
    """Return `settings.invariant_to` if it is set, and otherwise the invariances that all `datasets` have."""
    if settings.invariant_to is not None:
        return settings.invariant_to
    known = ({*dataset.manifest.invariant_to, *dataset.annotations.invariant_to} for dataset in datasets)
    return tuple(sorted(set.intersection(*known)))
