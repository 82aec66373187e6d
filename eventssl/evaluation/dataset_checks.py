"""Checks that a labelled dataset can be trained on and scored without a leak."""

from collections import defaultdict

from numpy import ndarray

from ..console import format_name_list
from ..data.dataset import Dataset
from ..data.prepared_dataset import PreparedDataset
from ..data.recording import Recording
from ..errors import EventSSLError, Parameter
from ..models.model import Model


def require_multiple_classes(dataset: Dataset) -> None:
    if len(dataset.classes) > 1:
        return
    problem = f"{dataset.name} needs labels of two classes or more"
    if dataset.classes:
        raise EventSSLError(f"{problem}, and has only {dataset.classes[0]!r}")
    raise EventSSLError(
        f"{problem}: class directories, a labels.csv or ",
        Parameter("label_file"),
        ". `eventssl explore --pick 100` helps to make a table",
    )


def validate_labelled_splits(prepared: PreparedDataset, model: Model) -> list[str]:
    """Raise `EventSSLError` if the splits cannot give `model` a valid test score. Return notes on lesser problems."""
    notes = []
    conflicts = _find_shared_event_label_conflicts(prepared)
    if conflicts:
        notes.append(f"These share events but have different labels, and all are used: {format_name_list(conflicts)}.")
    test_indices = prepared.get_recording_indices("test")
    _require_nonempty_splits(prepared, test_indices)
    if prepared.task == "classification":
        notes += _check_test_classes(prepared, test_indices)
    elif prepared.task != "anomaly":
        notes += _describe_untrained_names(prepared)
    _require_unseen_test_split(prepared, test_indices, model)
    return notes


def _find_shared_event_label_conflicts(prepared: PreparedDataset) -> list[str]:
    """Name the pairs of recordings that share events and have different labels."""
    conflicts = []
    latest_by_digest: dict[int, tuple[int, Recording]] = {}  # the largest stop_us so far, and its recording
    rows = zip(prepared.event_ranges.tolist(), prepared.recordings, strict=True)
    for (digest, start_us, stop_us), recording in sorted(rows, key=lambda row: row[0]):
        max_stop_us, previous = latest_by_digest.get(digest, (0, recording))
        if digest and start_us < max_stop_us and previous.label != recording.label:
            conflicts.append(f"{previous.name} and {recording.name}")
        if stop_us > max_stop_us:
            latest_by_digest[digest] = (stop_us, recording)
    return conflicts


def _require_nonempty_splits(prepared: PreparedDataset, test_indices: ndarray) -> None:
    """An inherited test split may be empty: the classifier is then trained without a test score."""
    dataset = prepared.dataset
    if prepared.task == "anomaly":  # It needs no labels, and so no test split.
        if not len(prepared.get_recording_indices("train")):
            raise EventSSLError(f"{dataset.name} has no normal recording to train on")
        return
    if not len(test_indices) and dataset.annotations.declares_test_split:
        raise EventSSLError(
            f"{dataset.name}: its test split has no labels; label it, or pass ", Parameter("folders", "test=unlabelled")
        )
    lacks_test_split = not len(test_indices) and not prepared.splits.is_inherited
    if lacks_test_split or not len(prepared.get_recording_indices("train")):
        subject = "each class" if prepared.task == "classification" else "it"
        raise EventSSLError(f"{dataset.name} is too small to split; {subject} needs at least two recordings or groups")


def _describe_untrained_names(prepared: PreparedDataset) -> list[str]:
    """Return a note on the classes or points that only the targets of the other splits have."""
    names_by_split: dict[str | None, set[str]] = defaultdict(set)
    for recording in prepared.recordings:
        names_by_split[recording.split].update(recording.target.names if recording.target else ())
    untrained = sorted((names_by_split["val"] | names_by_split["test"]) - names_by_split["train"])
    return (
        [f"No training label has {format_name_list(list(map(repr, untrained)))}; is it misspelt?"] if untrained else []
    )


def _check_test_classes(prepared: PreparedDataset, test_indices: ndarray) -> list[str]:
    """Reject a class that occurs only in the test split. With an inherited split, return a note on it instead."""
    trained_classes = set(prepared.labels[prepared.get_recording_indices("train", "val")])
    untrained_classes = set(prepared.labels[test_indices]) - trained_classes
    if not untrained_classes:
        return []
    class_name = prepared.classes[min(untrained_classes)]
    problem = f"{prepared.dataset.name}: the class {class_name!r} has test recordings but none to train on"
    if not prepared.splits.is_inherited:
        raise EventSSLError(f"{problem}; is it misspelt?")
    if len(trained_classes) < 2:
        raise EventSSLError(f"{problem}; label more of it")
    return [f"{problem}, so it is never predicted. Label more of it."]


def _require_unseen_test_split(prepared: PreparedDataset, test_indices: ndarray, model: Model) -> None:
    is_trained = prepared.compute_trained_mask(model.provenance.training_data_provenance)
    leaked_indices = test_indices[is_trained[test_indices]]
    if len(leaked_indices):
        raise EventSSLError(
            f"the encoder was trained on {len(leaked_indices):,} of the {len(test_indices):,} test recordings of "
            f"{prepared.dataset.name}, such as {prepared.recordings[leaked_indices[0]].name}.\n"
            "Use the split that it was trained with, or pre-train again with ",
            Parameter("holdout"),
            " and this data.",
        )
