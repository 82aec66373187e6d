"""The state of a run, and the budget at which it ends."""

import math
from dataclasses import dataclass, field
from typing import TypedDict

from torch import Tensor

from .settings import TrainingLoopSettings

MetricsRow = dict[str, float]  # One row of `metrics.csv`, by column name.


class BestEncoderSnapshot(TypedDict):
    """The encoder with the best validation score so far."""

    score: float
    step: int
    weights: dict[str, Tensor]


@dataclass
class TrainingState:
    """What a checkpoint stores besides the weights and the optimiser. The field names are its keys."""

    step: int = 0  # the number of completed optimiser steps
    seconds: float = 0  # the training time, summed over resumptions
    history: list[MetricsRow] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    best: BestEncoderSnapshot | None = None


@dataclass(frozen=True)
class TrainingBudget:
    """A run ends when it reaches `max_steps` or `max_seconds`. Either may be infinite."""

    max_steps: float
    max_seconds: float
    steps_per_epoch: int

    @classmethod
    def from_settings(cls, settings: TrainingLoopSettings, steps_per_epoch: int) -> "TrainingBudget":
        epoch_steps = max(settings.epochs * steps_per_epoch, settings.min_steps) if settings.epochs else math.inf
        max_steps = min(epoch_steps, settings.max_steps or math.inf)
        return cls(max_steps, 60 * (settings.minutes or math.inf), steps_per_epoch)

    def compute_progress(self, step: float, seconds: float) -> float:
        """Return the larger of the used fractions of the two limits, from 0 to 1."""
        return min(1, max(step / self.max_steps, seconds / self.max_seconds))
