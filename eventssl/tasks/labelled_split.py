"""`LabelledSplit`: the recordings that a task is fitted to or scored on, with their targets."""

from dataclasses import dataclass
from functools import cached_property

from numpy import ndarray

from ..data.clips.store import ClipStore
from ..data.geometry import SensorGeometry
from ..data.prepared_dataset import PreparedDataset


@dataclass(frozen=True)
class LabelledSplit:
    """N recordings of a dataset."""

    dataset: PreparedDataset
    recording_indices: ndarray  # [N]
    targets: ndarray  # their rows of `Task.load_targets`
    training_split: "LabelledSplit | None" = None  # what the scored model was fitted to; None in `evaluate`

    def __len__(self) -> int:
        return len(self.recording_indices)

    @cached_property
    def clips(self) -> ClipStore:
        """Their clips, whose recording indices are from 0 to N."""
        return self.dataset.clips.select_recordings(self.recording_indices)

    @cached_property
    def geometries(self) -> list[SensorGeometry]:
        return self.dataset.get_recording_geometries(self.recording_indices)
