"""The record of what a model was trained on, which is stored with it."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from ..data.provenance import ClipActivity, DatasetProvenance, TrainingProvenance


def _create_empty_event_ranges() -> Tensor:
    return torch.empty(0, 3, dtype=torch.int64, device="cpu")


@dataclass(frozen=True)
class ModelProvenance:
    """Its field names are keys of the model file. An event range is a row (file digest, start_us, stop_us)."""

    sources: tuple[DatasetProvenance, ...] = ()  # every dataset that it was trained on, the latest first
    seen: Tensor = field(default_factory=_create_empty_event_ranges)  # the event ranges of its training clips
    reserve: Tensor = field(default_factory=_create_empty_event_ranges)  # the event ranges of its held-out set
    activity: ClipActivity | None = None  # of the last training stage's clips
    recipe: str = "default"  # the shipped recipe that the last stage started from
    method: str = "untrained"  # of the last stage
    lineage: str = ""  # a digest of the data and settings of every stage, apart from seeds

    @property
    def latest_training_dataset(self) -> DatasetProvenance:
        """The dataset of the last stage, or an empty record for an untrained model."""
        return self.sources[0] if self.sources else DatasetProvenance()

    @property
    def training_data_provenance(self) -> TrainingProvenance:
        """The part of the record that the data pipeline reads."""
        return TrainingProvenance(self.sources, self.seen.numpy(), self.reserve.numpy(), self.activity)

    def with_training_stage(self, stage: "ModelProvenance") -> "ModelProvenance":
        """Return the record after another training stage. A file that already has held-out ranges keeps them."""
        stage_paths = {path for source in stage.sources for path in source.paths}
        earlier_sources = [
            source for source in self.sources if source not in stage.sources and stage_paths.isdisjoint(source.paths)
        ]
        seen = torch.from_numpy(np.unique(torch.cat([self.seen, stage.seen]).numpy(), axis=0))
        new_holdout_ranges = stage.reserve[~torch.isin(stage.reserve[:, 0], self.reserve[:, 0])]
        reserve = torch.cat([self.reserve, new_holdout_ranges])
        return replace(stage, sources=(*stage.sources, *earlier_sources), seen=seen, reserve=reserve)
