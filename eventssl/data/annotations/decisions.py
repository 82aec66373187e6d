"""The decisions of the annotation stage, as a plan shows them."""

from collections import Counter

from ...console import format_name_list
from ...events.stream import DataInterpretationDecision
from .eye_tracking import PUPIL_FILE_NAME
from .layout import DirectoryLayout
from .prophesee_boxes import BOX_FILE_SUFFIX
from .table import LabelTable
from .task_selection import RecordingTaskSelection

_NAME_SUBJECTS = {"keypoints": "points", "anomaly": "normal classes"}


def _get_table_display_name(table: LabelTable) -> str:
    return f"*{BOX_FILE_SUFFIX}" if table.path.name.endswith(BOX_FILE_SUFFIX) else table.path.name


def build_annotation_decisions(
    selection: RecordingTaskSelection,
    layout: DirectoryLayout,
    tables: list[LabelTable],
    registry_evidence: str,
    has_custom_split: bool,
    has_task_option: bool,
) -> tuple[DataInterpretationDecision, ...]:
    """Summarise the task, labels, splits, groups and spans of `selection`, each with the evidence for it.

    Args:
        registry_evidence: text that names the public dataset whose file names gave the labels, or "".
        has_custom_split: whether the splits come from `tables` and `layout`, and not from the registry.
    """

    def format_annotation_origins(field: str, other: str = "") -> str:
        table_names = [_get_table_display_name(table) for table in tables if field in table.fields]
        return " and ".join(list(dict.fromkeys(filter(None, [*table_names, other])))[:4])

    recordings = selection.recordings
    task = selection.task
    labels = {recording.label for recording in recordings} - {None}
    split_counts = Counter(recording.split for recording in recordings if recording.split)
    groups = {recording.group for recording in recordings} - {None}
    span_count = sum(1 for recording in recordings if recording.span and not recording.span.is_implicit)
    background_labels = {r.label for r in recordings if r.label and r.span and r.span.is_background}
    split_names = ", ".join(layout.list_directory_names_by_role("train", "val", "test")[:6])
    group_evidence = "data.folders" if layout.list_directory_names_by_role("group") else registry_evidence
    if not group_evidence and any(table.path.name == PUPIL_FILE_NAME for table in tables):
        group_evidence = "the person's number in each file's name"
    has_instants = any(recording.span and recording.span.is_instant for recording in recordings)
    names = format_name_list(selection.normal_classes if task == "anomaly" else selection.target_names)
    candidates = [  # each decision, after the value that has to be non-empty for it to be reported
        (
            task != "classification",
            "task",
            task,
            "--task" if has_task_option else format_annotation_origins("label") or "the labels",
        ),
        (
            names and task != "regression",
            _NAME_SUBJECTS.get(task, "classes"),
            names,
            format_annotation_origins("label") or "the labels",
        ),
        (
            labels,
            "labels",
            f"{len(labels):,} classes",
            format_annotation_origins("label") or registry_evidence or "the class directories",
        ),
        (
            split_counts,
            "split",
            ", ".join(f"{split} {count:,}" for split, count in split_counts.items()),
            format_annotation_origins("split", split_names and f"the directories {split_names}")
            if has_custom_split
            else registry_evidence,
        ),
        (
            groups,
            "groups",
            f"{len(groups):,}",
            format_annotation_origins("group") or group_evidence or "the files that hold several cameras",
        ),
        (
            span_count,
            "instants" if has_instants else "spans",
            f"{span_count:,}",
            format_annotation_origins("span") or registry_evidence,
        ),
        (background_labels, "gaps", f"the class {', '.join(background_labels)}", "data.gaps"),
        (
            layout.non_class_names,
            "no classes",
            ", ".join(sorted(layout.non_class_names)[:6]),
            "their names, which identify a date, a session or one recording",
        ),
    ]
    return tuple(
        DataInterpretationDecision(subject, value, evidence) for found, subject, value, evidence in candidates if found
    )
