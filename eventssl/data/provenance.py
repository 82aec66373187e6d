"""What an encoder records about its training data, so that the same data is always read and split in the same way."""

import os
from base64 import b64decode, b64encode
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from ..events.stream import Size
from ..files import compute_digest
from ..settings import Settings
from .alignment import align_files, extend_ranges
from .discovery.anchors import NO_ANCHORS
from .framing import Framing
from .geometry import SensorGeometry
from .settings import DataSettings

MAX_STORED_ANCHORS = 1 << 16  # per dataset, at 16 bytes each; every file keeps one more
_MIN_DETECTABLE_EVENTS = 100  # a window with fewer events seldom shows a significant subject, even if it has one
_ANCHOR_TIME_BITS = 40  # a stored anchor is `file_index << 40 | time_us`, and its hash


def count_sensor_pixels(geometry: SensorGeometry) -> int | None:
    """Return the area of the region of interest or else of the sensor, or None if each recording is a crop."""
    size = geometry.roi[2:] if geometry.roi else geometry.sensor
    return size[0] * size[1] if size else None


class ClipActivity(Settings):
    """What a model's training clips held, which decides whether a new clip is idle, whatever else is in its file."""

    events: float  # of the median clip
    length_us: float
    pixels: int | None
    has_subjects: bool = False  # the clips of every class stood out from the sensor's background

    def compute_idle_mask(self, relative_counts: ndarray, has_subject: ndarray, framing: Framing) -> ndarray:
        """Return whether each clip is idle, given its event count over the typical one and whether it has a subject.

        A clip without a subject is idle if the training clips had one, unless windows are too short to detect it.
        Otherwise, a clip is idle if it has less than `framing.idle_fraction` of a training clip's events. With an
        `idle_fraction` of 0, no clip is idle.
        """
        length_ratio = framing.window_us / max(1, self.length_us)
        is_too_short = 0 < length_ratio < 0.5 and self.events * length_ratio < _MIN_DETECTABLE_EVENTS
        if self.has_subjects and framing.find_subject and framing.idle_fraction and not is_too_short:
            return ~has_subject
        return relative_counts < framing.idle_fraction

    def estimate_typical_clip_events(self, framing: Framing, geometry: SensorGeometry) -> float:
        """Return the typical event count of a clip, scaled down for a shorter window or a smaller sensor."""
        event_count = self.events
        pixel_count = count_sensor_pixels(geometry)
        if framing.window_us:
            event_count *= min(1, framing.window_us / self.length_us)
        if pixel_count and self.pixels:
            event_count *= min(1, pixel_count / self.pixels)
        return event_count


class DatasetProvenance(Settings):
    """The identity, settings and geometry of one dataset that an encoder was trained on."""

    paths: tuple[str, ...] = ()  # digests of the dataset's path, so that an exported model does not disclose it
    digests: str = ""  # the event digest of each file, as `encode_digests_as_base64` encodes them
    anchors: str = ""  # a sample of the files' anchors, as `encode_anchors_as_base64` encodes them
    kind: str | None = None  # `Manifest.kind`
    settings: DataSettings = DataSettings()
    geometry: SensorGeometry = SensorGeometry()
    stated: tuple[Size, ...] = ()  # the sensor sizes that files state or fill
    extent: Size | None = None  # the extent of the events in the files that state no size
    endings: tuple[str, ...] = ()  # the files' suffixes, if the geometry is transposed or rotated

    @property
    def file_digests(self) -> ndarray:
        return np.frombuffer(b64decode(self.digests), "<i8")

    @property
    def file_anchors(self) -> ndarray:
        """The stored anchors [N, 3]. A model from before version 0.3 has none."""
        locations, hashes = np.frombuffer(b64decode(self.anchors), "<i8").reshape(-1, 2).T
        digests = self.file_digests.take(locations >> _ANCHOR_TIME_BITS, mode="clip")
        return np.column_stack([digests, locations & (1 << _ANCHOR_TIME_BITS) - 1, hashes])

    def compute_matching_digest_fraction(self, digests: ndarray) -> float:
        """Return the fraction of the event digests in `digests` that belong to this dataset."""
        return float(np.isin(digests, self.file_digests).mean()) if len(digests) else 0

    def with_label_file(self, label_file: str) -> "DatasetProvenance":
        return self.model_copy(update={"settings": self.settings.model_copy(update={"label_file": label_file})})


class TrainingProvenance(NamedTuple):
    """All the data that an encoder was trained on. The default describes an untrained encoder."""

    sources: Sequence[DatasetProvenance] = ()  # the latest first
    trained_ranges: ndarray = np.empty((0, 3), np.int64)  # the event ranges [N, 3] that it was trained on
    holdout_ranges: ndarray = np.empty((0, 3), np.int64)  # the event ranges [N, 3] that were held out for testing
    activity: ClipActivity | None = None

    def extend_to_files(self, anchors: ndarray, view_alignments: ndarray) -> "TrainingProvenance":
        """Return a copy whose ranges also cover the same events in other files, and the other views of them.

        Args:
            anchors: those of the other files, [N, 3].
            view_alignments: the alignments [A, 3] between the views of each scene among those files.
        """
        stored_anchors = np.concatenate([NO_ANCHORS, *(source.file_anchors for source in self.sources)])
        alignments = align_files(stored_anchors, anchors)
        return self._replace(
            trained_ranges=extend_ranges(extend_ranges(self.trained_ranges, alignments), view_alignments),
            holdout_ranges=extend_ranges(extend_ranges(self.holdout_ranges, alignments), view_alignments),
        )

    def compute_known_file_mask(self, digests: ndarray) -> ndarray:
        """Return whether each event digest is of a file that was in a dataset at the time of training."""
        file_digests = [source.file_digests for source in self.sources]
        return np.isin(digests, np.concatenate([self.trained_ranges[:, 0], self.holdout_ranges[:, 0], *file_digests]))

    def find_training_dataset_for_path(self, path: str) -> DatasetProvenance | None:
        """Return the latest dataset whose root is `path` or one of its parent directories."""
        ancestors = (
            ancestor for alias in _list_absolute_and_real_paths(path) for ancestor in (alias, *PurePath(alias).parents)
        )
        digests = {compute_digest(str(ancestor)) for ancestor in ancestors}
        return next((source for source in self.sources if not digests.isdisjoint(source.paths)), None)

    def find_training_dataset_for_file(
        self, path: str, directory_source: DatasetProvenance | None
    ) -> DatasetProvenance | None:
        """As `find_training_dataset_for_path`, but faster: `directory_source` is its result for the directory."""
        digest = compute_digest(str(PurePath(path)))
        return next((source for source in self.sources if digest in source.paths or source is directory_source), None)


def _list_absolute_and_real_paths(path: str) -> list[str]:
    """Return the absolute `path`, and also its target if it passes through a symbolic link."""
    return list(dict.fromkeys([os.path.abspath(path), os.path.realpath(path)]))  # noqa: PTH100


def encode_digests_as_base64(digests: ndarray) -> str:
    """Encode the distinct int64 `digests` as base64."""
    return b64encode(np.unique(digests).astype("<i8").tobytes()).decode()


def encode_anchors_as_base64(anchors: ndarray, digests: ndarray) -> str:
    """Encode `anchors` [N, 3] of the files `digests`, keeping each file's smallest hashes up to the size limit."""
    anchors = anchors[anchors[:, 1] >> _ANCHOR_TIME_BITS == 0]
    anchors = anchors[np.lexsort((anchors[:, 2], anchors[:, 0]))]
    is_distinct = np.ones(len(anchors), bool)
    is_distinct[1:] = (anchors[1:, 0] != anchors[:-1, 0]) | (anchors[1:, 2] != anchors[:-1, 2])
    file_digests, times_us, hashes = anchors[is_distinct].T
    first_indices = file_digests.searchsorted(file_digests)
    file_counts = file_digests.searchsorted(file_digests, "right") - first_indices
    is_kept = (np.arange(len(hashes)) - first_indices) * len(hashes) < file_counts * MAX_STORED_ANCHORS
    locations = np.unique(digests).searchsorted(file_digests) << _ANCHOR_TIME_BITS | times_us
    return b64encode(np.column_stack([locations, hashes])[is_kept].astype("<i8").tobytes()).decode()


def compute_path_digests(path: str | None) -> tuple[str, ...]:
    return tuple(map(compute_digest, _list_absolute_and_real_paths(path))) if path else ()
