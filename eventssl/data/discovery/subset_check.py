"""The rule for inference: a file's geometry never depends on the files that it is given with.

Other files may supply the evidence that a file lacks. But if a file or a subdirectory by itself has a conclusive
geometry, the whole input must give it the same one. Otherwise the user is asked for `sensor`.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy import ndarray

from ...errors import EventSSLError, Parameter
from ..geometry import SensorGeometry, SensorGeometryRules
from ..recording import Recording
from .sensor import SensorGeometryResolver
from .statistics import MIN_BORDER_EVENTS, MIN_EDGE_EVENTS

_SIZE_FIELDS = ["width", "height", "full_width", "full_height", "stated_width", "stated_height"]
_BORDER_FIELDS = "last_column_count", "last_row_count"


def _resolve_file_geometry(rules: SensorGeometryRules, row: np.void) -> SensorGeometry:
    """Return the sensor, region and orientation that `rules` frame the file with the statistics `row` on."""
    stated_size = (int(row["stated_width"]), int(row["stated_height"])) if row["stated_width"] else None
    fills_extent = min(row[name] for name in _BORDER_FIELDS) >= MIN_BORDER_EVENTS
    geometry, sensor = rules.resolve_geometry_and_sensor_size(
        stated_size, (int(row["width"]), int(row["height"])), fills_extent
    )
    return geometry.model_copy(update={"sensor": sensor, "source": "file", "binding": False, "one_camera": False})


def _find_representative_files(resolver: SensorGeometryResolver, statistics: ndarray) -> list[int]:
    """Return for each file the index of the first file with equivalent evidence, so that each is resolved once."""
    columns = [statistics[_SIZE_FIELDS].tolist()]
    columns += [np.digitize(statistics[name], [MIN_BORDER_EVENTS, MIN_EDGE_EVENTS]).tolist() for name in _BORDER_FIELDS]
    columns += [np.isin(statistics["digest"], source.file_digests).tolist() for source in resolver.provenance.sources]
    first_indices: dict[tuple[object, ...], int] = {}
    return [first_indices.setdefault(key, index) for index, key in enumerate(zip(*columns, strict=True))]


def _iterate_subsets(names: Sequence[str], representatives: list[int]) -> Iterator[tuple[str, list[int]]]:
    """Yield the name and the file indices of each representative file, container and subdirectory."""
    for index in dict.fromkeys(representatives):
        yield names[index], [index]
    indices_by_parent = defaultdict(list)
    for index, name in enumerate(names):
        path, separator, _ = name.partition("::")
        parent = path if separator else path.rpartition("/")[0]
        while parent:
            indices_by_parent[parent].append(index)
            parent = parent.rpartition("/")[0]
    yield from ((parent, indices) for parent, indices in indices_by_parent.items() if len(indices) > 1)


def require_subset_independent_geometry(
    dataset_name: str, resolver: SensorGeometryResolver, recordings: Sequence[Recording], statistics: ndarray
) -> None:
    """Raise if a file or subdirectory of `recordings`, which have `statistics` [N], has another geometry alone."""
    if resolver.source or not resolver.provenance.sources:
        return
    rows = {recording.file_name: index for index, recording in enumerate(recordings) if statistics["events"][index]}
    rules, _ = resolver.resolve_geometry_rules(statistics)
    names = list(rows)
    statistics = statistics[list(rows.values())]
    representatives = _find_representative_files(resolver, statistics)
    geometries = {index: _resolve_file_geometry(rules, statistics[index]) for index in set(representatives)}
    for subset_name, indices in _iterate_subsets(names, representatives):
        subset_rules, ambiguity = resolver.resolve_geometry_rules(statistics[indices])
        for index in () if ambiguity else sorted({representatives[index] for index in indices}):
            geometry = _resolve_file_geometry(subset_rules, statistics[index])
            if geometry != geometries[index]:
                alone, together = (
                    item.format_sensor_description().replace(", from the files", "")
                    for item in (geometry, geometries[index])
                )
                raise EventSSLError(
                    f"{dataset_name}: the sensor of {subset_name} is ambiguous. It is framed on {alone} by itself, and "
                    f"on {together} with the other files. Give the size with ",
                    Parameter("sensor"),
                    "; if the files are from several cameras, pass those of each camera separately",
                )
