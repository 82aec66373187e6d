"""What reading a dataset's files showed: their statistics, errors and geometries."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from ...console import format_count_with_noun, format_name_list
from ...errors import Message
from ...events.stream import DataInterpretationDecision, ReadingSettings, Size
from ..discovery.anchors import NO_ANCHORS
from ..discovery.statistics import MIN_BORDER_EVENTS
from ..framing import Framing
from ..geometry import SOURCE_DESCRIPTIONS, SensorGeometry, SensorGeometryRules
from ..recording import Recording

_MAX_REPORTED_GEOMETRIES = 10


class DatasetReadReport(NamedTuple):
    """Recording indices are those that `build_clip_store` was given. Selecting clips does not change them."""

    statistics: ndarray  # [recordings] of STATISTICS_DTYPE; zeros for one that was not read
    problems: dict[int, Message]  # the error of each recording whose source cannot be used
    framed_indices: Sequence[int]  # the recordings that were to be sliced into clips
    geometries: Counter[SensorGeometry]  # the number of recordings with each geometry
    reader_decisions: Counter[DataInterpretationDecision]  # the number of sources that each applies to
    rules: SensorGeometryRules  # of the last source group
    recording_geometries: Sequence[SensorGeometry | None] = ()  # None for a recording that was not read
    anchors: ndarray = NO_ANCHORS  # [N, 3], of the sources that were read

    @property
    def geometry(self) -> SensorGeometry:
        """The most common geometry."""
        return max(self.geometries, key=self.geometries.__getitem__, default=SensorGeometry())

    def list_geometry_and_reader_decisions(
        self, framing: Framing, reading: ReadingSettings
    ) -> list[DataInterpretationDecision]:
        """Return the decisions about geometry and reading. `framing` and `reading` hold the user's options."""
        decisions = []
        for geometry, count in self.geometries.most_common(_MAX_REPORTED_GEOMETRIES):
            suffix = f" ({format_count_with_noun(count, 'recording')})" if len(self.geometries) > 1 else ""
            fallback = SOURCE_DESCRIPTIONS["dataset" if geometry.source == "dataset" else "encoder"]
            decisions.append(
                DataInterpretationDecision(
                    "sensor", geometry.sensor_size_text + suffix, SOURCE_DESCRIPTIONS[geometry.source]
                )
            )
            if geometry.roi:
                region = ",".join(map(str, geometry.roi))
                decisions.append(
                    DataInterpretationDecision("region", region + suffix, "--roi" if framing.roi else fallback)
                )
            if geometry.transpose:
                source = "framing.transpose" if framing.transpose else fallback
                decisions.append(DataInterpretationDecision("transposed", "yes" + suffix, source))
        # A reader attributes every setting to its option, even one that came from the registry or the encoder.
        options = {"--time-unit": reading.time_unit, "--columns": reading.columns}
        for (subject, value, source), count in sorted(self.reader_decisions.items()):
            source = source if options.get(source.partition(",")[0], True) else "the dataset"
            decisions.append(
                DataInterpretationDecision(subject, f"{value} ({format_count_with_noun(count, 'file')})", source)
            )
        return decisions

    def list_read_warnings(self, recordings: Sequence[Recording]) -> list[str]:
        """Return warnings about mixed sensor sizes and dropped events."""
        notes = []
        sizes = sorted({geometry.sensor_size_text for geometry in self.geometries} - {self.geometry.sensor_size_text})
        if sizes:
            notes.append(f"Files that state or fill another size are framed on that: {format_name_list(sizes)}.")
        counts = self.statistics["dropped_count"]
        dropped = {recordings[index].file_name: int(counts[index]) for index in np.flatnonzero(counts).tolist()}
        if dropped:
            total = format_count_with_noun(sum(dropped.values()), "outlier event")
            notes.append(f"Dropped {total} (invalid pixel or timestamp) from {format_name_list(list(dropped))}.")
        return notes


EMPTY_REPORT = DatasetReadReport(np.empty(0), {}, (), Counter(), Counter(), SensorGeometryRules())


def list_recording_geometries(rules: SensorGeometryRules, statistics: ndarray) -> list[SensorGeometry | None]:
    """Return the geometry that `rules` frames each row of `statistics` on, or None for a row without events."""

    @cache
    def resolve_geometry(stated_size: Size, extent: Size, fills_extent: bool) -> SensorGeometry:
        is_stated = stated_size[0] > 0
        geometry, sensor = rules.resolve_geometry_and_sensor_size(
            stated_size if is_stated else None, extent, fills_extent
        )
        if sensor in (geometry.sensor, (0, 0)):
            return geometry
        return geometry.model_copy(update={"sensor": sensor, "source": "file" if is_stated else "extent"})

    stated_sizes = statistics[["stated_width", "stated_height"]].tolist()
    # Without a sensor, the recordings are crops, which count as one geometry whatever their extents.
    extents = statistics[["width", "height"]].tolist() if rules.unstated.sensor else [(0, 0)] * len(statistics)
    fills = (np.minimum(statistics["last_column_count"], statistics["last_row_count"]) >= MIN_BORDER_EVENTS).tolist()
    return [
        resolve_geometry(stated_size, extent, fills_extent) if event_count else None
        for event_count, stated_size, extent, fills_extent in zip(
            statistics["events"].tolist(), stated_sizes, extents, fills, strict=True
        )
    ]
