"""Groups recordings by the training dataset that they belong to, so that each is read and framed as in training."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from posixpath import dirname
from typing import Any, NamedTuple

from ...errors import EventSSLError, Parameter
from ...events.read import get_recording_source_path, get_suffix
from ...events.stream import ReadingSettings
from ..framing import Framing
from ..provenance import DatasetProvenance, TrainingProvenance
from ..recording import Recording
from ..settings import DataSettings
from .manifest import Manifest
from .registry_match import detect_public_dataset
from .sensor import SensorGeometryResolver


class RecordingsWithSharedSettings(NamedTuple):
    """Recordings that share their reading settings and the rules for their geometry."""

    recordings: dict[int, Recording]  # by index among all recordings
    reading: ReadingSettings
    resolver: SensorGeometryResolver


def collect_suffixes(recordings: Sequence[Recording]) -> frozenset[str]:
    return frozenset(get_suffix(recording.source) for recording in recordings if isinstance(recording.source, str))


def resolve_reading_settings(
    manifest: Manifest, settings: DataSettings, framing: Framing, source: DatasetProvenance | None = None
) -> ReadingSettings:
    """Merge the reading settings. The user's override those that `source` was trained with, then the registry's."""
    values: dict[str, Any] = {}
    for reading in (manifest.reading, source.settings.reading if source else ReadingSettings(), settings.reading):
        values |= {name: value for name, value in reading if value is not None}
    trained_sensor = source.geometry.sensor if source and source.geometry.binding else None
    values |= {"sensor": framing.sensor or trained_sensor, "transform": settings.reading.transform}
    if isinstance(values["transform"], str):
        raise EventSSLError(
            f"the encoder was trained on events that had passed through {values['transform']}. From Python, pass it "
            "again as transform=; to do without it, use ",
            Parameter("set", "data.reading.transform=null"),
        )
    if values.get("time_unit"):
        values.pop("usual_time_unit", None)
    return ReadingSettings(**values)


def _match_recordings_to_training_datasets(
    manifest: Manifest, recordings: Sequence[Recording], provenance: TrainingProvenance
) -> list[DatasetProvenance | None]:
    """Return the training dataset that contains each recording's path, or else the latest one of the same kind."""
    root_source = provenance.find_training_dataset_for_path(manifest.root) if manifest.root else None
    same_kind = next((source for source in provenance.sources if manifest.kind and source.kind == manifest.kind), None)
    if not (manifest.root and provenance.sources) or root_source is provenance.sources[0]:
        return [root_source or same_kind] * len(recordings)
    find_directory_source = cache(provenance.find_training_dataset_for_path)
    paths = [get_recording_source_path(recording.source) for recording in recordings]
    return [
        provenance.find_training_dataset_for_file(path, find_directory_source(dirname(path))) or same_kind
        for path in paths
    ]


def _partition_by_format_and_public_dataset(
    manifest: Manifest, recordings: Sequence[Recording], settings: DataSettings, provenance: TrainingProvenance
) -> list[tuple[Manifest, list[int]]]:
    """Partition `recordings` by what a file's path alone says about its geometry and reading settings.

    Returns:
        The indices of each part, with a manifest that has the properties of their public dataset, if there is one.
    """
    if manifest.kind or not manifest.root:
        return [(manifest, list(range(len(recordings))))]
    depends_on_format = any(source.endings for source in provenance.sources)
    detected: dict[tuple[str, str], Manifest] = {}  # from the first file of each directory and suffix
    parts: dict[tuple[str | None, str], tuple[Manifest, list[int]]] = {}
    for index, recording in enumerate(recordings):
        path = get_recording_source_path(recording.source)
        suffix = get_suffix(path)
        key = dirname(path), suffix
        if key not in detected:
            detected[key] = detect_public_dataset(replace(manifest, sources=(recording.source,)), settings)
        part_key = detected[key].kind, suffix if depends_on_format else ""
        parts.setdefault(part_key, (detected[key], []))[1].append(index)
    return list(parts.values())


def group_recordings_by_training_dataset(
    manifest: Manifest,
    recordings: Sequence[Recording],
    settings: DataSettings,
    framing: Framing,
    provenance: TrainingProvenance,
    per_file: bool = False,
) -> list[RecordingsWithSharedSettings]:
    """Return a group for each dataset of `provenance` that has any of `recordings`, and a last one for the others.

    With `per_file`, a public dataset or a file format is also recognised among other files, and gets its own groups.
    """
    parts = [(manifest, list(range(len(recordings))))]
    if per_file:
        parts = _partition_by_format_and_public_dataset(manifest, recordings, settings, provenance)
    groups = []
    for part_manifest, indices in parts:
        matches = _match_recordings_to_training_datasets(part_manifest, [recordings[i] for i in indices], provenance)
        for source in (*provenance.sources, None):
            members = {
                index: recordings[index] for index, match in zip(indices, matches, strict=True) if match is source
            }
            if members:
                suffixes = collect_suffixes(list(members.values()) if provenance.sources else [])
                resolver = SensorGeometryResolver(
                    framing, provenance, source, part_manifest.geometry, suffixes, per_file
                )
                reading = resolve_reading_settings(part_manifest, settings, framing, source)
                groups.append(RecordingsWithSharedSettings(members, reading, resolver))
    return groups
