"""The record of every clip that any attempt of a run trained on, which a resumed run must not score."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy import ndarray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ..console import format_name_list, is_main_process, log_info
from ..data.prepared_dataset import PreparedDataset
from ..data.provenance import TrainingProvenance
from ..errors import EventSSLError
from ..files import write_atomically
from .directory import MODEL_FILE_NAME, RunDirectory

_RECORD_FILE_NAME = "seen.safetensors"
_TENSOR_NAME = "seen"  # in the model file too


def load_trained_ranges(run: RunDirectory) -> ndarray:
    """Return the event ranges [N, 3] that the run has recorded, and those of its model if an attempt has saved one."""
    paths = [run.path / name for name in (_RECORD_FILE_NAME, MODEL_FILE_NAME)]
    return np.concatenate([np.empty((0, 3), np.int64), *(_read_ranges(path) for path in paths if path.exists())])


def _read_ranges(path: Path) -> ndarray:
    try:
        with safe_open(path, "numpy") as file:
            return file.get_tensor(_TENSOR_NAME).reshape(-1, 3).astype(np.int64, casting="equiv")
    except (SafetensorError, OSError, ValueError, TypeError) as error:
        raise EventSSLError(f"{path} is damaged ({error}); restore it from a copy, or start a new run") from error


def record_trained_ranges(run: RunDirectory, event_ranges: ndarray) -> None:
    """Add `event_ranges` [N, 3] to the run's record, in the main process only. Call it before the first checkpoint."""
    if is_main_process():
        ranges = np.unique(np.concatenate([load_trained_ranges(run), event_ranges]), axis=0)
        with write_atomically(run.path / _RECORD_FILE_NAME) as temporary_path:
            temporary_path.write_bytes(save({_TENSOR_NAME: ranges}))


def exclude_trained_test_recordings(
    dataset: PreparedDataset, run: RunDirectory, provenance: TrainingProvenance
) -> PreparedDataset:
    """Drop the clips of the test recordings that an earlier attempt of a resumed run trained on.

    `provenance` is that of the run's encoder, which identifies trimmed copies of the files that it knows.
    """
    if not run.saved_manifest:
        return dataset
    test_indices = dataset.get_recording_indices("test")
    is_trained = dataset.compute_trained_mask(provenance._replace(trained_ranges=load_trained_ranges(run)))[
        test_indices
    ]
    if not is_trained.any():
        return dataset
    if is_trained.all():
        raise EventSSLError(
            f"cannot resume {run.path}: it was trained on every test recording of {dataset.dataset.name}. "
            "Add other test recordings, or start a new run"
        )
    trained_indices = test_indices[is_trained]
    names = format_name_list([dataset.recordings[index].name for index in trained_indices])
    note = f"Not scored, because this run trained on them before it was resumed: {names}."
    log_info(note)
    clips = dataset.clips.drop_clips(np.isin(dataset.clips.table["recording"], trained_indices))
    return replace(dataset, clips=clips, notes=[*dataset.notes, note])
