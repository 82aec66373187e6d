"""The evaluation protocol: which recordings are scored, and the provenance that is reported with a score."""

import numpy as np

from ..data.event_ranges import compute_range_overlap_mask
from ..data.prepared_dataset import PreparedDataset
from ..data.splits.stratified import get_group_keys
from ..models.model import Model
from ..results import FileOverlap, ScoreProvenance, SplitSummary
from .folds import Fold, RecordingLabelsAndGroups, create_stratified_folds

_MIN_SINGLE_SPLIT_RECORDINGS = 1000  # A smaller dataset without declared splits is cross-validated.
_MIN_TEST_LABELS = 5


def explain_missing_test_score(prepared: PreparedDataset) -> str | None:
    """Return the cause and the remedy if an inherited test split has too few labels to score, and otherwise None."""
    test_count = len(prepared.get_recording_indices("test"))
    if not prepared.splits.is_inherited or test_count >= _MIN_TEST_LABELS:
        return None
    if prepared.splits.has_holdout:
        remedy = "Label more of its held-out set: `eventssl explore --pick 50` draws a fraction of its picks there."
    else:
        remedy = (
            "Label recordings that it has not seen, and put them in a test folder or a table's test split. "
            "Or pre-train again, which keeps a held-out set to test on."
        )
    return (
        f"A test score needs {_MIN_TEST_LABELS} labels in data that the encoder has not seen, and "
        f"{prepared.dataset.name} has {test_count}. {remedy}"
    )


def build_recording_labels_and_groups(prepared: PreparedDataset) -> RecordingLabelsAndGroups:
    """Return the class index and the group index of every recording."""
    group_indices: dict[object, int] = {}
    groups = [group_indices.setdefault(key, len(group_indices)) for key in get_group_keys(prepared.recordings)]
    return RecordingLabelsAndGroups(prepared.labels, np.array(groups), len(prepared.classes))


def create_evaluation_folds(prepared: PreparedDataset, model: Model) -> list[Fold]:
    """Return one fold that scores the test split, or cross-validation folds for a small dataset without splits.

    Cross-validation scores only recordings that `model` was not trained on. A fold's training recordings share no
    events with those that it scores.
    """
    indices = prepared.get_recording_indices("train", "val", "test")
    has_fixed_splits = (
        any(recording.split for recording in prepared.dataset.recordings)
        or prepared.splits.has_temporal_split
        or prepared.splits.is_inherited
    )
    if has_fixed_splits or len(indices) >= _MIN_SINGLE_SPLIT_RECORDINGS:
        return [(prepared.get_recording_indices("train", "val"), prepared.get_recording_indices("test"))]

    event_ranges = prepared.event_ranges
    is_unseen = ~prepared.compute_trained_mask(model.provenance.training_data_provenance)
    # Pre-training skips a file's idle gaps. Scoring those alone would fill the score with background.
    trained_sources = {prepared.recordings[index].source for index in np.flatnonzero(~is_unseen)}
    is_unseen &= [not (r.span and r.span.is_background and r.source in trained_sources) for r in prepared.recordings]
    label_set = build_recording_labels_and_groups(prepared).select_recordings(indices)
    folds = []
    for fold in create_stratified_folds(label_set.labels, label_set.groups):
        train_indices, eval_indices = (indices[positions] for positions in fold)
        eval_indices = eval_indices[is_unseen[eval_indices]]
        if len(eval_indices):
            eval_ranges = prepared.extend_ranges_to_copies(event_ranges[eval_indices])
            is_leaked = compute_range_overlap_mask(event_ranges[train_indices], eval_ranges)
            folds.append((train_indices[~is_leaked], eval_indices))
    return folds


def build_result_provenance(
    prepared: PreparedDataset, model: Model, folds: list[Fold], split_name: str = "test"
) -> ScoreProvenance:
    """Describe the model, the data and the scored split. With several `folds`, the split is "cross-validation"."""
    eval_indices = np.concatenate([indices for _, indices in folds])
    split: SplitSummary = {
        "name": split_name if len(folds) == 1 else "cross-validation",
        "fingerprint": prepared.compute_recordings_fingerprint(eval_indices),
    }
    tested_labels = set(prepared.labels[eval_indices].tolist()) - {-1}
    untested_classes = [name for label, name in enumerate(prepared.classes) if label not in tested_labels]
    if tested_labels and untested_classes:
        split["untested_classes"] = untested_classes
    return {
        "encoder": {
            "name": model.settings.name,
            "neuron": model.settings.neuron.kind if model.settings.layers else None,
            "method": model.provenance.method,
            "lineage": model.provenance.lineage,
        },
        "data": prepared.to_summary(),
        "split": split,
    }


def count_shared_files(prepared: PreparedDataset, model: Model, eval_indices: np.ndarray) -> FileOverlap:
    """Count the files of the recordings `eval_indices`, and those of them of which `model` was trained on a part."""
    digests = np.unique(prepared.event_ranges[eval_indices, 0])
    return {"tested_files": len(digests), "shared_files": int(np.isin(digests, model.seen.numpy()[:, 0]).sum())}
