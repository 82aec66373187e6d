"""Reads the events of a dataset's clips again, and frames modified copies of them without the cache."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from ..events.read import RecordingSource, open_events
from ..events.stream import Events, EventStream, ReadingSettings, Size
from .clips.slicing import Clip, EventSlicer
from .clips.store import CLIP_DTYPE
from .discovery.source_groups import group_recordings_by_training_dataset
from .discovery.statistics import EventStatistics
from .event_ranges import Interval
from .framing import Region
from .geometry import SensorGeometry, SensorGeometryRules
from .prepared_dataset import PreparedDataset
from .provenance import TrainingProvenance
from .recording import Span

_SLICED_FIELDS = [name for name in Clip._fields if name in (CLIP_DTYPE.names or ())]


class EventExcerpt(NamedTuple):
    """Sorted events, with pixels relative to the region of interest and timestamps in [0, duration_us)."""

    events: Events
    duration_us: int

    def select_interval(self, start_us: int, stop_us: int) -> "EventExcerpt":
        """Return the part in [start_us, stop_us), with timestamps that count from `start_us`."""
        events = self.events.select_rows(slice(*self.events.t.searchsorted([start_us, stop_us])))
        return EventExcerpt(events._replace(t=events.t - start_us), min(stop_us, self.duration_us) - start_us)


class ExcerptSource(NamedTuple):
    """A recording's source, with the settings that it was read and framed with."""

    source: RecordingSource
    reading: ReadingSettings
    geometry: SensorGeometry
    sensor: Size
    first_us: int  # the timestamp of its first event

    @property
    def region(self) -> Region:
        """The part of the sensor that is framed."""
        left, top, width, height = self.geometry.roi or (0, 0, *self.sensor)
        return left, top, max(1, min(width, self.sensor[0] - left)), max(1, min(height, self.sensor[1] - top))

    def read_excerpts(self, intervals: Sequence[Interval]) -> Iterator[EventExcerpt]:
        """Yield the events of each of `intervals`, which are sorted by their start and count from the first event.

        The source is read once, and only the chunks of the current interval are kept.
        """
        chunks = open_events(self.source, self.reading).chunks
        buffered: list[Events] = []
        for start_us, stop_us in intervals:
            limits_us = self.first_us + start_us, self.first_us + stop_us
            buffered = [chunk for chunk in buffered if chunk.t[-1] >= limits_us[0]]
            while not (buffered and buffered[-1].t[-1] >= limits_us[1]) and (chunk := next(chunks, None)):
                if len(chunk.t) and chunk.t[-1] >= limits_us[0]:
                    buffered.append(chunk)
            parts = (chunk.select_rows(slice(*chunk.t.searchsorted(limits_us))) for chunk in buffered)
            events = Events.from_event_chunks(parts).crop_to_region(self.region)
            yield EventExcerpt(events._replace(t=events.t - limits_us[0]), stop_us - start_us)


def resolve_excerpt_sources(
    dataset: PreparedDataset, recording_indices: Sequence[int], provenance: TrainingProvenance
) -> dict[int, ExcerptSource]:
    """Return the source of each of `recording_indices`, which have clips. `provenance` is that of the model."""
    recordings = [dataset.recordings[index] for index in recording_indices]
    report = dataset.clips.report
    slicer = EventSlicer(ReadingSettings(), dataset.clips.framing, report.rules, None)
    sources = {}
    for group in group_recordings_by_training_dataset(
        dataset.dataset.manifest, recordings, dataset.settings, dataset.clips.framing, provenance
    ):
        for position, recording in group.recordings.items():
            index = recording_indices[position]
            geometry = report.recording_geometries[index] or dataset.geometry
            statistics = EventStatistics(*report.statistics[index].tolist())
            sensor = geometry.sensor or slicer.resolve_geometry_and_sensor_size(statistics, None)[1]  # of a crop
            sources[index] = ExcerptSource(recording.source, group.reading, geometry, sensor, statistics.first_us)
    return sources


class ExcerptFramer:
    """Collects excerpts as clips, each counted by the slicer that frames files."""

    def __init__(self, dataset: PreparedDataset) -> None:
        self._dataset = dataset
        framing = dataset.clips.framing.model_copy(update={"max_clip_s": float("inf")})
        self._slicer = EventSlicer(ReadingSettings(), framing, SensorGeometryRules(), None)
        self._rows: list[ndarray] = []
        self._entries: list[ndarray] = []

    def add_excerpt(self, excerpt: EventExcerpt, source: ExcerptSource, recording_index: int) -> None:
        """Frame `excerpt` as one clip of a recording. Events beyond the window's length are ignored."""
        geometry = source.geometry.model_copy(update={"sensor": source.sensor, "binding": True})
        self._slicer.rules = SensorGeometryRules(geometry)
        self._slicer.reading = source.reading
        stop_us = min(excerpt.duration_us, self._slicer.framing.window_us or excerpt.duration_us)
        # A source ends at its last event. One after the span keeps the clip's duration, even if the clip is empty.
        terminator = Events.from_xytp_columns(*np.array([[0], [0], [excerpt.duration_us], [0]]))
        events = Events.from_event_chunks([excerpt.events, terminator])
        left, top, _, _ = source.region
        stream = EventStream(iter([events._replace(x=events.x + left, y=events.y + top)]))
        sliced = self._slicer.slice_source_into_clips(source.source, [Span(0, stop_us, is_absolute=True)], stream)
        row = np.zeros(1, CLIP_DTYPE)
        row["recording"] = recording_index
        for clip, entries in sliced.clips:
            for name in _SLICED_FIELDS:
                row[name] = getattr(clip, name)
            row["entry_count"] = len(entries)
            self._entries.append(entries)
        self._rows.append(row)

    def flush_dataset(self) -> PreparedDataset:
        """Return the dataset with the collected clips instead of its own. An empty excerpt has a clip of no entries."""
        table = np.concatenate(self._rows)
        table["offset"] = table["entry_count"].cumsum() - table["entry_count"]
        shards = {0: np.concatenate([np.empty(0, np.int32), *self._entries])}
        self._rows = []
        self._entries = []
        return replace(self._dataset, clips=replace(self._dataset.clips, shards=shards, table=table))
