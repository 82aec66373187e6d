"""Selects a dataset's task, and the labels for it, from `DataSettings.task` or else from the form of its labels."""

from collections.abc import Sequence
from typing import NamedTuple

from ...console import format_name_list
from ...errors import EventSSLError, Message, Parameter
from ..recording import Recording
from ..settings import NO_LABEL_FILE, DataSettings
from ..targets import SPATIAL_TASKS, VALUE_NAME, TaskName
from .anomaly import assign_anomaly_targets, is_anomaly_dataset, resolve_normal_classes
from .label_conversion import (
    convert_label_columns,
    convert_recording_labels,
    infer_task_from_label_columns,
    list_table_labels,
)
from .label_values import describe_non_class_labels, sort_class_names
from .sidecar_labels import SidecarFile
from .spelling import compute_label_key
from .table import LabelTable

_LABEL_FORMS: dict[TaskName, str] = {
    "multilabel": "a table with a label column such as a;b, or with one column of 0 and 1 for each class",
    "regression": "a table with the columns file and value",
    "keypoints": "a table with the columns file, t_s, x and y, or 3ET's label.txt",
    "detection": "a table with the columns file, t_s, x, y, w, h and label, or Prophesee's NAME_bbox.npy",
}
_CONVERTIBLE_TASKS = ("multilabel", "regression")  # a label column may give their targets


class TableTaskSelection(NamedTuple):
    task: TaskName | None  # None if no table gives labels, or if they are classes
    tables: list[LabelTable]  # only those of `task` give labels
    ambiguities: list[Message]


class RecordingTaskSelection(NamedTuple):
    task: TaskName
    recordings: list[Recording]
    target_names: tuple[str, ...]
    normal_classes: list[str]
    label_ambiguities: tuple[Message, ...]


def can_train_on_classes(recordings: Sequence[Recording]) -> bool:
    """Return whether `recordings` have two classes or more, and each has a recording outside the test split."""
    classes = {recording.label for recording in recordings} - {None}
    return len(classes) > 1 and classes <= {recording.label for recording in recordings if recording.split != "test"}


def select_sidecar_files(
    files: list[SidecarFile], task: TaskName | None, tables: Sequence[LabelTable], recordings: Sequence[Recording]
) -> list[SidecarFile]:
    """Return the sidecar `files` to use. Without `task`, the labels of `tables` and `recordings` take precedence.

    Directories are not classes if each holds only one recording, and most of those have a sidecar file.
    """
    table_tasks = {table.task for table in tables if "label" in table.fields}
    if task:
        return [] if task in table_tasks else [file for file in files if file.task == task]
    has_directory_per_file = len({recording.label for recording in recordings}) == len(recordings) < 2 * len(files)
    return [] if table_tasks or (can_train_on_classes(recordings) and not has_directory_per_file) else files


def _remove_labels(table: LabelTable) -> LabelTable:
    """Return `table` with only the splits and groups of its files."""
    rows = [row._replace(label=None, span=None, target=None) for row in table.rows]
    return table._replace(rows=rows, fields=table.fields - {"label", "span"})


def _describe_non_class_tables(tables: Sequence[LabelTable]) -> list[Message]:
    """Return an error message if the labels of `tables` are measurements or lists."""
    finding = describe_non_class_labels(list_table_labels(tables))
    if not finding:
        return []
    return [
        Message(
            f"{tables[0].path}: {finding.cause}. If that is intended, give ",
            Parameter("task", finding.task),
            "; if each distinct label is one class, give ",
            Parameter("label_columns", f"{tables[0].label_column}=class"),
            "; to ignore the labels, give ",
            Parameter("label_file", NO_LABEL_FILE),
        )
    ]


def select_table_task(tables: Sequence[LabelTable], settings: DataSettings) -> TableTaskSelection:
    """Return the task that `tables` give labels for. Without `settings.task`, a label column takes precedence."""
    labelled = [table for table in tables if "label" in table.fields]
    class_tables = [table for table in labelled if table.task == "classification"]
    target_tasks = list(dict.fromkeys(table.task for table in labelled if table.task != "classification"))
    task = settings.task or ("anomaly" if settings.normal_classes else None)
    ambiguities = []
    if task is None and class_tables and not any(role == "class" for _, role in settings.label_columns):
        task = infer_task_from_label_columns(class_tables)
        ambiguities = _describe_non_class_tables(class_tables) if task == "classification" else []
    elif task is None and target_tasks and not class_tables:
        task = target_tasks[0]
        if len(target_tasks) > 1:
            options = Message.join_parts((Parameter("task", name) for name in target_tasks), " or ")
            ambiguities = [Message(f"it has labels for {' and for '.join(target_tasks)}; give ", options)]
    if task in _CONVERTIBLE_TASKS and task not in target_tasks:
        unlabelled = [table for table in tables if "label" not in table.fields or table.task != "classification"]
        tables = [*convert_label_columns(class_tables, task), *unlabelled]
    table_task = task if task in _LABEL_FORMS else "classification"
    selected = [table if table.task == table_task else _remove_labels(table) for table in tables]
    return TableTaskSelection(task if task in _LABEL_FORMS else None, selected, ambiguities)


def _collect_target_names(task: TaskName, recordings: Sequence[Recording], tables: Sequence[LabelTable]) -> list[str]:
    """Return the declared names and then the others: points in the order of the rows, and classes sorted."""
    if task in ("regression", "anomaly"):
        return [VALUE_NAME]
    declared = dict.fromkeys(name for table in tables if table.task == task for name in table.target_names)
    names = dict.fromkeys(name for r in recordings if r.target for name in r.target.names if name not in declared)
    return [*declared, *(names if task == "keypoints" else sort_class_names(names))]


def _describe_confusable_names(names: Sequence[str]) -> list[Message]:
    first_names: dict[str, str] = {}
    pairs = ((first_names.setdefault(compute_label_key(name).casefold(), name), name) for name in names)
    return [
        Message(f"the names {first!a} and {name!a} differ only in case or spelling; make them equal, or rename one")
        for first, name in pairs
        if first != name and len(name) > 1
    ]


def select_recording_task(
    recordings: list[Recording], task: TaskName | None, tables: Sequence[LabelTable], settings: DataSettings
) -> RecordingTaskSelection:
    """Return the task, and `recordings` with their targets for it.

    Args:
        task: the task that `tables` or the labels in memory give, if it is not classification.
    """
    task = task or settings.task
    if task is None:
        task = "anomaly" if settings.normal_classes or is_anomaly_dataset(recordings) else "classification"
    if task == "classification":
        return RecordingTaskSelection(task, recordings, (), [], ())
    errors = []
    normal_classes: set[str] = set()
    try:
        if task == "anomaly":
            normal_classes = resolve_normal_classes(recordings, settings)
            recordings = assign_anomaly_targets(recordings, normal_classes)
        elif task in _CONVERTIBLE_TASKS and not any(recording.target for recording in recordings):
            recordings = convert_recording_labels(recordings, task)
    except EventSSLError as error:
        errors.append(error.message)
    if task != "anomaly":
        recordings = [r if r.label is None else r._replace(label=None) for r in recordings]
    names = _collect_target_names(task, recordings, tables)
    has_items = any(r.target and (r.target.names or task not in SPATIAL_TASKS) for r in recordings)
    if task in _LABEL_FORMS and not has_items:
        paths = format_name_list([table.path.name for table in tables])
        source = f"{paths} gives none" if len(tables) == 1 else "it has none"
        errors.append(Message(f"the task {task} needs labels, and {source}. Add {_LABEL_FORMS[task]}"))
    if task in _LABEL_FORMS and settings.gaps == "background":
        errors.append(Message(Parameter("gaps", "background"), f" adds a class, and does not apply to the task {task}"))
    errors += _describe_confusable_names(names)
    return RecordingTaskSelection(task, recordings, tuple(names), sort_class_names(normal_classes), tuple(errors))
