"""Builds the record that an encoder stores about a dataset that it is trained on."""

from collections.abc import Sequence

import numpy as np

from .clips.report import DatasetReadReport
from .discovery.manifest import Manifest
from .discovery.sensor import compute_event_pixel_extent
from .discovery.source_groups import collect_suffixes
from .discovery.statistics import list_stated_sensor_sizes, select_files_without_sensor_size
from .geometry import KNOWN_SENSORS
from .provenance import DatasetProvenance, compute_path_digests, encode_anchors_as_base64, encode_digests_as_base64
from .recording import Recording
from .settings import DataSettings


def build_dataset_provenance(
    manifest: Manifest,
    settings: DataSettings,
    recordings: Sequence[Recording],
    report: DatasetReadReport,
    earlier_sources: Sequence[DatasetProvenance],
) -> DatasetProvenance:
    """Return the record of `recordings`, for an encoder that has already been trained on `earlier_sources`."""
    unstated = select_files_without_sensor_size(report.statistics)
    geometry = report.rules.unstated if len(unstated) else report.geometry
    sensors = {g.sensor for g in report.geometries if g.canvas_mapping == geometry.canvas_mapping}
    stated_sizes = {size for size in list_stated_sensor_sizes(report.statistics) if geometry.binding or size in sensors}
    paths = compute_path_digests(manifest.root)
    # This record replaces earlier ones of the same path, which may have had files that are not selected now.
    replaced = [source for source in earlier_sources if not set(paths).isdisjoint(source.paths)]
    anchors = np.concatenate([report.anchors, *(source.file_anchors for source in replaced)])
    digests = np.append(report.statistics["digest"][report.statistics["events"] > 0], anchors[:, 0])
    return DatasetProvenance(
        paths=paths,
        kind=manifest.kind,
        settings=settings,
        geometry=geometry,
        digests=encode_digests_as_base64(digests),
        anchors=encode_anchors_as_base64(anchors, digests),
        stated=sorted(stated_sizes.union(size for size in KNOWN_SENSORS if size in sensors)),
        extent=compute_event_pixel_extent(unstated) if len(unstated) else None,
        endings=sorted(collect_suffixes(recordings)) if report.geometry.is_reoriented else (),
    )
