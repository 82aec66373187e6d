"""The frame cache of a dataset. It reads only the sources that it does not hold in their current version.

There is one directory for each dataset and combination of settings, in the format of `shards.py`. A recording's key
depends on its own source alone, so adding, changing or removing a file, or moving it to another split, leaves all
other keys valid. The key is four fields, joined by NUL characters:

    the file's stamp; the member or in-memory item; all spans of the source; the position among those

It includes all spans because they determine the source's idle threshold and whether it has a problem.
"""

import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray

from ...console import create_progress_bar
from ...errors import EventSSLError
from ...events.read import InMemoryRecording, RecordingSource, close_containers, get_recording_source_path, open_events
from ...events.stream import EventStream, ReadingSettings
from ...files import compute_digest
from ..cache_directory import DISK_SPACE_HINT, get_cache_directory, get_source_stamp, lock_directory
from ..discovery.anchors import NO_ANCHORS
from ..discovery.manifest import Manifest
from ..discovery.statistics import (
    STATISTICS_DTYPE,
    EventStatisticsScanner,
    are_sensor_bounds_reached,
    select_files_without_sensor_size,
)
from ..framing import GEOMETRY_OPTIONS, Framing
from ..geometry import SensorGeometryRules
from ..recording import Recording, group_indices_by_source
from ..transform import compute_transform_key
from .shards import (
    CORRUPTION_ERRORS,
    CacheIndex,
    ShardWriter,
    create_shard,
    open_cache_index,
    read_cache_index,
    write_cache_index,
)
from .slicing import EventSlicer
from .store import CLIP_DTYPE, ClipStore

_MIN_SAMPLED_EVENTS = 1 << 20
_MAX_SAMPLED_EVENTS = 1 << 25  # they stay in memory, at 17 bytes each
_MIN_THREADED_BYTES = 200_000  # reading smaller files is bound by the GIL, so threads only slow it down
_WHOLE_SOURCE_FIELDS = "\0\0"  # the last two fields are empty for a source without spans
_MAX_SPAN_LISTS = 8  # per source; each edit of its labels adds one, and the oldest is evicted


def _run_slicing_jobs(
    function: Callable[..., None], slicers: list[EventSlicer], jobs: list[Any], description: str
) -> None:
    """Call `function(slicer, *job)` for each of `jobs`, on one thread per slicer, and show the progress."""

    def slice_pending_sources(slicer: EventSlicer) -> None:
        for job_index, job in queue:
            function(slicer, *job)
            if len(slicers) > 1 or job_index % 64 == 0:
                progress.update(task, completed=job_index)

    queue = enumerate(jobs)  # shared by the threads
    with create_progress_bar() as progress, ThreadPoolExecutor(len(slicers)) as pool:
        task = progress.add_task(description, total=len(jobs))
        try:
            list(pool.map(slice_pending_sources, slicers))
        finally:
            jobs.clear()  # after an error or an interrupt, this ends `queue`, so the threads stop
            close_containers()


class FrameCache:
    """Reads the recordings of one dataset through the cache, with one choice of reading settings and framing."""

    def __init__(
        self, manifest: Manifest, reading: ReadingSettings, framing: Framing, max_windows: int | None = None
    ) -> None:
        self._name = manifest.name
        self._reading = reading
        self._framing = framing
        self._max_windows = max_windows if framing.window_ms else None
        self._get_stamp = cache(get_source_stamp)
        self._open_streams: dict[RecordingSource, EventStream] = {}
        # Data without a path is identified by its first source.
        dataset_key = manifest.root or [self._get_source_cache_key(source) for source in manifest.sources[:1]]
        self._prefix = get_cache_directory(manifest.name, dataset_key, reading.model_dump(exclude={"transform"}))

    def _get_source_cache_key(self, source: RecordingSource) -> str:
        """Return the first two fields of the keys of the recordings of `source`."""
        if isinstance(source, str):
            return self._get_stamp(source)[1] + "\0"
        if isinstance(source, InMemoryRecording):
            return f"\0{source.name!a}:{source.fingerprint}:{source.sensor_size}"
        return f"{self._get_stamp(source.path)[1]}\0{source.name!a}"

    def _compute_recording_cache_keys(self, recordings: Sequence[Recording]) -> list[str]:
        keys = [self._get_source_cache_key(recording.source) + _WHOLE_SOURCE_FIELDS for recording in recordings]
        if len(set(keys)) == len(keys) and not any(recording.span for recording in recordings):
            return keys
        for source, indices in group_indices_by_source(recordings).items():
            spans = [recordings[index].span for index in indices]
            prefix = f"{self._get_source_cache_key(source)}\0{compute_digest(spans)}"
            for position, index in enumerate(indices if spans != [None] else []):
                keys[index] = f"{prefix}\0{position}"
        return keys

    def load_recordings(
        self, recordings: Sequence[Recording], rules: SensorGeometryRules, statistics_only: bool = False
    ) -> CacheIndex:
        """Return `recordings` in order, after reading the sources that are not cached.

        Args:
            rules: the geometry that events are validated against and framed on.
            statistics_only: validate the sources and compute their statistics, but return no clips.
        """
        keys = self._compute_recording_cache_keys(recordings)
        clip_settings = [
            # `rules` covers the geometry. In JSON mode, a float setting of 30 and one of 30.0 are equal.
            self._framing.model_dump(mode="json", exclude=GEOMETRY_OPTIONS),
            compute_transform_key(self._reading.transform),
            self._max_windows,
        ]
        directory = Path(f"{self._prefix}-{compute_digest(rules.cache_key, statistics_only or clip_settings)}")
        with lock_directory(directory):
            index = open_cache_index(directory, self._framing)
            cached_keys = set(index.keys)
            missing = {key: recordings[i] for i, key in enumerate(keys) if key not in cached_keys}
            if missing:
                if not statistics_only:
                    self._check_disk_space(missing.values())
                slicer = EventSlicer(self._reading, self._framing, rules, self._max_windows, statistics_only)
                index = self._drop_stale_recordings(index, set(keys))
                with create_shard(directory) as writer:
                    index = writer.compact_shards(index).concatenate_with(
                        self._slice_sources_into_shard(missing, slicer, writer)
                    )
                write_cache_index(directory, self._name, index)
                index = open_cache_index(directory, self._framing)
        row_by_key = {key: row for row, key in enumerate(index.keys)}
        return index.select_recordings([row_by_key[key] for key in keys])

    def _drop_stale_recordings(self, index: CacheIndex, required_keys: set[str]) -> CacheIndex:
        """Drop the recordings of files that have changed or are gone, and the oldest span lists of each source."""
        span_lists: dict[tuple[str, str], set[str]] = defaultdict(set)
        kept_rows = []
        for row in reversed(range(len(index.keys))):
            stamp, member, spans, _ = index.keys[row].split("\0")
            path = stamp.rsplit(":", 3)[0]
            newest = span_lists[stamp, member]
            if len(newest) < _MAX_SPAN_LISTS:
                newest.add(spans)
            if index.keys[row] in required_keys or (spans in newest and stamp == self._get_stamp(path)[1]):
                kept_rows.append(row)
        return index.select_recordings(kept_rows[::-1])

    def _sum_source_file_bytes(self, recordings: Collection[Recording]) -> int:
        return sum(self._get_stamp(path)[0] for path in {get_recording_source_path(r.source) for r in recordings})

    def _estimate_clips_per_event(self, recordings: Collection[Recording]) -> float:
        """Return the number of clips that hold a typical event. The windows of labelled instants overlap."""
        stops_us = [r.span.stop_us for r in recordings if r.span and r.span.is_instant]
        if len(stops_us) < 2:
            return self._framing.max_overlapping_windows
        return max(1.0, self._framing.window_us / max(1.0, float(np.median(np.diff(stops_us)))))

    def _check_disk_space(self, recordings: Collection[Recording]) -> None:
        """Raise if the clips of `recordings` may not fit."""
        # An entry takes 4 bytes. There is at most one per event, of 2.5 bytes or more, and about one per cell.
        required_bytes = 1.6 * self._sum_source_file_bytes(recordings) * self._estimate_clips_per_event(recordings)
        max_clips = self._max_windows if self._framing.window_ms else 1
        if max_clips:
            required_bytes = min(required_bytes, 4 * self._framing.clip_cell_count * max_clips * len(recordings))
        free_bytes = shutil.disk_usage(self._prefix.parent).free
        if required_bytes > free_bytes:
            raise EventSSLError(
                f"the cache may need {required_bytes / 1e9:.2f} GB, and {self._prefix.parent} has "
                f"{free_bytes / 1e9:.2f} GB free; {DISK_SPACE_HINT}"
            )

    def _slice_sources_into_shard(
        self, missing: dict[str, Recording], slicer: EventSlicer, writer: ShardWriter
    ) -> CacheIndex:
        """Slice the `missing` recordings, given by key, into `writer`. Return their index, without mapped shards."""
        keys = list(missing)
        recordings = list(missing.values())
        rows_by_source = group_indices_by_source(recordings)
        statistics = np.zeros(len(keys), STATISTICS_DTYPE)
        problems: dict[str, Any] = {}
        decisions: dict[str, Any] = {}
        clip_rows: list[tuple[Any, ...]] = []
        anchors_by_digest: dict[int, ndarray] = {}

        def slice_and_cache_source(slicer: EventSlicer, source: RecordingSource, rows: list[int]) -> None:
            spans = [recordings[row].span for row in rows]
            try:
                sliced = slicer.slice_source_into_clips(source, spans, self._open_streams.pop(source, None))
                digest = sliced.statistics.digest
                written = [
                    (
                        rows[clip.span_index],
                        *writer.append_sparse_counts(entries),
                        digest,
                        clip.start_us,
                        clip.stop_us,
                        clip.box,
                    )
                    for clip, entries in sliced.clips
                ]
            except EventSSLError as error:
                problems.update({keys[row]: error.message.to_json() for row in rows})
                return
            clip_rows.extend(written)
            anchors_by_digest[digest] = sliced.anchors
            for row in rows:
                statistics[row] = sliced.statistics
            if sliced.decisions:
                decisions[keys[rows[0]]] = sliced.decisions

        # A container is open in one thread only, and its readers hold the GIL anyway.
        are_large_files = self._sum_source_file_bytes(recordings) > _MIN_THREADED_BYTES * len(rows_by_source)
        use_threads = are_large_files and all(isinstance(source, str) for source in rows_by_source)
        slicers = [replace(slicer) for _ in range(min(os.cpu_count() or 1, 8) if use_threads else 1)]
        _run_slicing_jobs(slice_and_cache_source, slicers, list(rows_by_source.items()), f"Reading {self._name}")
        table = np.array(sorted(clip_rows, key=lambda row: (row[0], *row[-3:-1])), CLIP_DTYPE)  # by recording and time
        anchors = np.concatenate([NO_ANCHORS, *anchors_by_digest.values()])
        return CacheIndex(keys, statistics, ClipStore(self._framing, {}, table), problems, decisions, anchors)

    def estimate_event_statistics(self, recordings: Sequence[Recording]) -> ndarray:
        """Return enough statistics to estimate the sensor of `recordings` before they are framed.

        They are the cached ones, under any framing, and a sample of the other sources. A new file therefore changes
        the estimate only if it changes the sensor.
        """
        keys = [self._get_source_cache_key(recording.source) for recording in recordings]
        statistics = np.zeros(len(keys), STATISTICS_DTYPE)
        is_cached = np.zeros(len(keys), bool)
        for directory in self._prefix.parent.glob(f"{self._prefix.name}-*/"):
            with suppress(OSError, *CORRUPTION_ERRORS):
                index = read_cache_index(directory, self._framing)[0]
                row_by_key = {key.rsplit("\0", 2)[0]: row for row, key in enumerate(index.keys)}
                rows = np.array([row_by_key.get(key, -1) for key in keys])
                is_new = (rows >= 0) & (statistics["events"] == 0)
                statistics[is_new] = index.statistics[rows[is_new]]
                is_cached |= is_new
            if statistics["events"].all():
                break
        is_cached &= statistics["events"].any()  # errors alone, as from a missing `window_ms`, show no sensor
        sources = dict.fromkeys(recordings[i].source for i in np.flatnonzero(~is_cached).tolist())
        return np.append(statistics, self._sample_event_statistics(list(sources)))

    def _sample_event_statistics(self, sources: list[RecordingSource]) -> ndarray:
        """Scan the first chunks of enough `sources` to show the sensor. Framing continues from the open streams."""
        scanner = EventStatisticsScanner()
        rows = []
        event_count = 0
        target_count = _MIN_SAMPLED_EVENTS
        if len(set(map(get_recording_source_path, sources))) == len(
            sources
        ):  # members of a container are opened in order
            sources = [sources[i] for i in np.random.default_rng(0).permutation(len(sources))]
        for source in sources:
            with suppress(EventSSLError):  # `load_recordings` reports it
                stream = open_events(source, self._reading)
                first_chunks = list(islice(stream.chunks, 2))
                self._open_streams[source] = replace(stream, chunks=chain(first_chunks, stream.chunks))
                row = scanner.compute_event_statistics(first_chunks, stream.sensor_size)
                if row:
                    rows.append(row)
                    event_count += row.events
            if event_count >= target_count:
                unstated = select_files_without_sensor_size(np.array(rows, STATISTICS_DTYPE))
                if target_count >= _MAX_SAMPLED_EVENTS or not len(unstated) or all(are_sensor_bounds_reached(unstated)):
                    break
                target_count *= 2
        return np.array(rows, STATISTICS_DTYPE)
