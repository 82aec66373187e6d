"""The entry function of the annotation stage.

The order of precedence is: settings, label tables, directories, and the file names of a public dataset.
"""

import os
import posixpath
from pathlib import Path

from ...errors import Message
from ..discovery.manifest import Manifest
from ..recording import Recording
from ..settings import NO_LABEL_FILE, DataSettings
from ..targets import CLASS_LABEL_TASKS
from .decisions import build_annotation_decisions
from .eye_tracking import group_recordings_by_person
from .gaps import label_gaps_as_background
from .label_conversion import infer_task_from_labels
from .label_values import describe_non_class_labels
from .path_labels import annotate_from_directories
from .registry_labels import (
    apply_official_annotations,
    apply_official_split,
    describe_missing_recordings,
    list_official_label_tables,
)
from .result import Annotations
from .side_files import SideFileCheck
from .sidecar_labels import SidecarLabels, find_sidecar_files, read_sidecar_files
from .source_names import SourceNameLookup
from .spelling import describe_confusable_labels, unify_spellings
from .table_rows import RowMatches, apply_label_rows, match_label_rows_to_sources
from .table_search import LabelTableSelection
from .task_selection import can_train_on_classes, select_recording_task, select_sidecar_files, select_table_task


def _build_external_recordings(matches: RowMatches, base_directory: Path) -> tuple[tuple[Recording, ...], str]:
    """Return `Annotations.external_recordings` and `Annotations.name_prefix`."""
    ancestors = {table.base_directory for table, _ in matches.external} & set(base_directory.parents)
    top_directory = min([base_directory, *ancestors], key=lambda directory: len(directory.parts))
    recordings = []
    for table, row in matches.external:
        if table.fields & {"label", "span"} and table.task == "classification":
            prefix = os.path.relpath(table.base_directory, top_directory).replace(os.sep, "/")
            name = row.file if prefix == "." else posixpath.join(prefix, row.file)
            recording = Recording(name, name, row.label, row.split, row.group)
            recordings.append(recording.with_span(row.span) if row.span else recording)
    if not (recordings and ancestors):
        return tuple(recordings), ""
    return tuple(recordings), f"{base_directory.relative_to(top_directory).as_posix()}/"


def _load_sidecar_labels(
    manifest: Manifest, search: LabelTableSelection, settings: DataSettings, recordings: list[Recording]
) -> SidecarLabels:
    """Read the sidecar files that give the dataset's labels, and add a note if other labels take precedence."""
    if settings.label_file == NO_LABEL_FILE or (manifest.parsed_paths and not settings.task):
        return SidecarLabels()
    files = find_sidecar_files(search.unused_paths, manifest.sources)
    selected = select_sidecar_files(files, settings.task, search.tables, recordings)
    if files and not (selected or settings.task):
        return SidecarLabels(notes=(f"{files[0].path} is not used. To train on it, give --task {files[0].task}.",))
    return read_sidecar_files(selected)


def _load_annotations_from_files(manifest: Manifest, root: Path, settings: DataSettings) -> Annotations:
    """Return the annotations of the directory or file `root`, which is absolute."""
    base_directory = root if root.is_dir() and manifest.root not in manifest.inventory.bags else root.parent
    index = SourceNameLookup(manifest.sources, base_directory)
    official_tables = list_official_label_tables(manifest)
    candidates = tuple(path for path in manifest.inventory.candidate_tables if path not in official_tables)
    recordings, layout = annotate_from_directories(
        base_directory, manifest.sources, settings, uses_class_directories=not manifest.parsed_paths
    )
    has_classes = bool(manifest.parsed_paths) or can_train_on_classes(recordings)
    search = LabelTableSelection(root, candidates, index, settings, has_classes)
    sidecars = _load_sidecar_labels(manifest, search, settings, recordings)
    table_task, tables, task_ambiguities = select_table_task([*search.tables, *sidecars.tables], settings)
    has_label_tables = any("label" in table.fields for table in tables)
    if has_label_tables and not manifest.parsed_paths:
        recordings, layout = annotate_from_directories(
            base_directory, manifest.sources, settings, uses_class_directories=False
        )

    matches = match_label_rows_to_sources(tables, root, index, manifest.inventory)
    row_errors = matches.errors
    if matches.matched:
        recordings = apply_label_rows(recordings, matches.matched)
    elif settings.label_file and search.tables:
        row_errors.append(Message(f"{settings.label_file} names none of its recordings"))

    registry_evidence = ""
    has_custom_split = True
    if manifest.parsed_paths and not has_label_tables:
        registry_evidence = f"the names of {manifest.name}"
        recordings, has_custom_split = apply_official_annotations(recordings, manifest, settings)
        row_errors = row_errors if has_custom_split else []  # A publisher's lists name files that a subset lacks.
    recordings = unify_spellings(recordings)
    notes = [*describe_missing_recordings(recordings, manifest), *layout.notes, *matches.notes, *sidecars.notes]
    has_pupil_files = any(table.task == "keypoints" for table in sidecars.tables)
    if has_pupil_files:
        recordings, person_notes = group_recordings_by_person(recordings)
        notes += person_notes
    if settings.gaps == "background":
        recordings = label_gaps_as_background(recordings)
        if root.is_dir() and not any(r.span and r.span.is_background for r in recordings):
            notes.append("data.gaps=background has no effect, since no file has labelled spans and time outside them.")
    selection = select_recording_task(recordings, table_task, tables, settings)
    recordings = selection.recordings

    unused_paths = [path for path in search.unused_paths if path not in sidecars.paths]
    ambiguities = [
        *layout.ambiguities,
        *search.ambiguities,
        *SideFileCheck(root, recordings, index, settings).describe_unused_side_files(unused_paths),
        *task_ambiguities,
        *describe_confusable_labels(recordings),
    ]
    external_recordings, name_prefix = _build_external_recordings(matches, base_directory)
    return Annotations(
        tuple(recordings),
        tables=frozenset(path.as_posix() for path in (*sidecars.paths, *(table.path for table in tables)))
        | official_tables,
        skipped_tables=search.skipped_tables,
        decisions=build_annotation_decisions(
            selection, layout, tables, registry_evidence, has_custom_split, bool(settings.task)
        ),
        ambiguities=(*(Message(f"{manifest.input_path}: ", text) for text in dict.fromkeys(ambiguities)), *row_errors),
        notes=(*notes, *(note for table in tables for note in table.notes)),
        external_recordings=external_recordings,
        name_prefix=name_prefix,
        task=selection.task,
        target_names=selection.target_names,
        normal_classes=tuple(selection.normal_classes),
        label_ambiguities=tuple(Message(f"{manifest.input_path}: ", text) for text in selection.label_ambiguities),
        invalid_labels=sidecars.errors,
        invariant_to=("flip",) if has_pupil_files else (),  # a mirrored eye is the other eye
    )


def _load_provided_annotations(manifest: Manifest, settings: DataSettings) -> Annotations:
    """Return the annotations of simulated data or of data in memory."""
    recordings = (
        apply_official_split(manifest, settings) if manifest.parsed_paths else list(manifest.provided_recordings)
    )
    notes = describe_missing_recordings(recordings, manifest)
    labels = [recording.label for recording in recordings if recording.label]
    task = settings.task or infer_task_from_labels(labels)
    if task in CLASS_LABEL_TASKS and (finding := describe_non_class_labels(labels)):
        recordings = [recording._replace(label=None) for recording in recordings]
        notes += (f"{manifest.name} is taken as unlabelled: {finding.cause}. To use them, give task={finding.task!r}.",)
    target_task = None if task in CLASS_LABEL_TASKS else task
    selection = select_recording_task(unify_spellings(recordings), target_task, (), settings)
    return Annotations(
        tuple(selection.recordings),
        notes=notes,
        task=selection.task,
        target_names=selection.target_names,
        normal_classes=tuple(selection.normal_classes),
        label_ambiguities=tuple(Message(f"{manifest.name}: ", text) for text in selection.label_ambiguities),
    )


def load_annotations(manifest: Manifest, settings: DataSettings) -> Annotations:
    """Return the labels, spans, groups and splits that the dataset of `manifest` declares. No events are read.

    Raises:
        EventSSLError: a label table that is certainly meant to be used is malformed or contradicts the directories.
    """
    if manifest.root is None:
        return _load_provided_annotations(manifest, settings)
    return _load_annotations_from_files(manifest, Path(manifest.root), settings)
