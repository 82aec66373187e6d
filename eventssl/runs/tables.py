"""`files.csv` and `split.csv`, which list the role of each file and the split of each recording in a run."""

from collections.abc import Sequence
from typing import NamedTuple

from ..console import is_main_process
from ..data.plan import DatasetUsagePlan
from ..data.prepared_dataset import PreparedDataset
from ..data.recording import Recording
from .directory import RunDirectory


class DatasetFileAndSplitListing(NamedTuple):
    name: str
    plan: DatasetUsagePlan
    recordings: Sequence[Recording]
    used_indices: set[int]  # into `recordings`


def write_file_and_split_listings(run: RunDirectory, listings: Sequence[DatasetFileAndSplitListing]) -> None:
    """Write `files.csv` and `split.csv`, in the main process only."""
    file_rows: list[Sequence[object]] = [("dataset", "file", "role", "reason")]
    split_rows: list[Sequence[object]] = [("dataset", "recording", "label", "split", "used")]
    for name, plan, recordings, used_indices in listings:
        file_rows += [(name, *entry) for entry in plan.files]
        split_rows += [
            (name, recording.name, recording.label, recording.split, index in used_indices)
            for index, recording in enumerate(recordings)
        ]
    if is_main_process():
        run.write_csv_table("files.csv", file_rows)
        run.write_csv_table("split.csv", split_rows)


def write_prepared_dataset_listings(
    run: RunDirectory, datasets: Sequence[PreparedDataset], used_indices: set[int] | None = None
) -> None:
    """Write the listings of `datasets`. By default, every recording that has clips is marked as used."""
    listings = []
    for prepared in datasets:
        used = prepared.get_recording_indices("train", "val", "test").tolist() if used_indices is None else used_indices
        listings.append(
            DatasetFileAndSplitListing(prepared.dataset.name, prepared.plan, prepared.recordings, set(used))
        )
    write_file_and_split_listings(run, listings)
