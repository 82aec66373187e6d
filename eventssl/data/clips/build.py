"""The entry point of the clips stage."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ...errors import EventSSLError, Message
from ...events.stream import DataInterpretationDecision
from ..discovery.manifest import Manifest
from ..discovery.source_groups import RecordingsWithSharedSettings
from ..discovery.statistics import STATISTICS_DTYPE
from ..framing import Framing
from ..geometry import SensorGeometry, SensorGeometryRules
from .cache import FrameCache
from .report import DatasetReadReport, list_recording_geometries
from .shards import CacheIndex
from .store import ClipStore

# The spans of a file are sliced together only within a partition, so test spans never affect training clips.
_PARTITIONS = {"train": ("train", "val"), "test": ("test",)}


class _LoadedTrainOrTestPartition(NamedTuple):
    indices: list[int]  # of its recordings, among all recordings
    cached: CacheIndex
    rules: SensorGeometryRules
    is_framed: bool


def _load_source_group_clips(
    manifest: Manifest,
    framing: Framing,
    group: RecordingsWithSharedSettings,
    max_windows: int | None,
    framed: Collection[str],
) -> list[_LoadedTrainOrTestPartition]:
    """Frame `group` on an estimated geometry, and again only if the statistics of all its files give another."""
    cache = FrameCache(manifest, group.reading, framing, max_windows)
    indices = {
        name: [index for index, recording in group.recordings.items() if recording.split in splits]
        for name, splits in _PARTITIONS.items()
    }
    recordings = {name: [group.recordings[index] for index in indices[name]] for name in indices if indices[name]}
    if not recordings:
        return []

    def load_train_or_test_partition(name: str, rules: SensorGeometryRules) -> CacheIndex:
        return cache.load_recordings(recordings[name], rules, statistics_only=name not in framed)

    resolver = group.resolver
    evidence = list(recordings) if resolver.uses_test_split or "train" not in recordings else ["train"]
    estimates = [
        cache.estimate_event_statistics(recordings[name]) for name in evidence if resolver.needs_event_statistics
    ]
    estimated_rules, _ = resolver.resolve_geometry_rules(np.concatenate([np.empty(0, STATISTICS_DTYPE), *estimates]))
    loaded = {name: load_train_or_test_partition(name, estimated_rules) for name in evidence}
    rules, ambiguity = resolver.resolve_geometry_rules(
        np.concatenate([cached.statistics for cached in loaded.values()])
    )
    if ambiguity:
        raise EventSSLError(f"{manifest.name}: ", ambiguity)
    if rules.cache_key != estimated_rules.cache_key:
        loaded.clear()
    return [
        _LoadedTrainOrTestPartition(
            indices[name], loaded.get(name) or load_train_or_test_partition(name, rules), rules, name in framed
        )
        for name in recordings
    ]


def _count_geometries(geometries: list[SensorGeometry | None]) -> Counter[SensorGeometry]:
    """Count `geometries` by identity first, since hashing a settings object for each recording is slow."""
    geometry_by_id = {id(geometry): geometry for geometry in geometries}
    counts = Counter[SensorGeometry]()
    for geometry_id, count in Counter(map(id, geometries)).items():
        if geometry := geometry_by_id[geometry_id]:
            counts[geometry] += count
    return counts


def _drop_background_windows(clips: ClipStore, is_annotated: np.ndarray) -> ClipStore:
    """Drop the windows without a subject, unless their file has none with one or their recording `is_annotated`."""
    framing = clips.framing
    if not (framing.find_subject and framing.window_ms and framing.idle_fraction):
        return clips
    digests = clips.table["digest"]
    file_has_subject = np.isin(digests, digests[clips.has_subject])
    return clips.drop_clips(~clips.has_subject & file_has_subject & ~is_annotated[clips.table["recording"]])


def build_clip_store(
    manifest: Manifest,
    framing: Framing,
    groups: Sequence[RecordingsWithSharedSettings],
    max_windows: int | None = None,
    framed: Collection[str] = ("train", "test"),
) -> ClipStore:
    """Slice recordings into clips and count them into frames, reading only the files that are not cached.

    Args:
        groups: the recordings, with their splits assigned, from `group_recordings_by_training_dataset`. Those in
            a gap are not read.
        max_windows: the maximum number of windows of each recording.
        framed: the partitions to frame: "train", which includes the validation split, and "test". The recordings of
            the others are only validated, and get statistics but no clips.

    Returns:
        The clips, ordered by group, partition, recording and time. A file that cannot be used raises no error, but is
        listed in `report.problems`.
    """
    partitions = [
        part for group in groups for part in _load_source_group_clips(manifest, framing, group, max_windows, framed)
    ]
    statistics = np.zeros(sum(len(group.recordings) for group in groups), STATISTICS_DTYPE)
    geometries: list[SensorGeometry | None] = [None] * len(statistics)
    for indices, cached, rules, _ in partitions:
        statistics[indices] = cached.statistics
        for index, geometry in zip(indices, list_recording_geometries(rules, cached.statistics), strict=True):
            geometries[index] = geometry
        cached.clips.table["recording"] = np.array(indices)[cached.clips.table["recording"]]
    report = DatasetReadReport(
        statistics=statistics,
        problems={
            index: Message.from_json(part.cached.problems[key])
            for part in partitions
            for index, key in zip(part.indices, part.cached.keys, strict=True)
            if key in part.cached.problems
        },
        framed_indices=[index for part in partitions if part.is_framed for index in part.indices],
        geometries=_count_geometries([geometries[index] for part in partitions for index in part.indices]),
        reader_decisions=Counter(
            DataInterpretationDecision(*fields)
            for part in partitions
            for rows in part.cached.decisions.values()
            for fields in rows
        ),
        rules=partitions[-1].rules,
        recording_geometries=geometries,
        anchors=np.concatenate([part.cached.anchors for part in partitions]),
    )
    is_annotated = np.zeros(len(statistics), bool)
    for group in groups:
        spans = {index: recording.span for index, recording in group.recordings.items() if recording.span}
        is_annotated[[index for index, span in spans.items() if span.is_background or not span.is_implicit]] = True
    shards = {shard_id: shard for part in partitions for shard_id, shard in part.cached.clips.shards.items()}
    tables = [_drop_background_windows(part.cached.clips, is_annotated).table for part in partitions]
    return ClipStore(framing, shards, np.concatenate(tables), report)
