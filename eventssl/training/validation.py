"""Validation during a run: when it is due, and the selection of the best encoder."""

from collections.abc import Callable
from dataclasses import dataclass

from ..models.model import Model
from .settings import TrainingLoopSettings
from .state import MetricsRow, TrainingBudget, TrainingState

VALIDATED_KEY = "validated"  # Marks the rows of `TrainingState.history` that have a validation score.


@dataclass(frozen=True)
class EncoderValidationScorer:
    """Scores snapshots of the encoder on validation data."""

    metric_name: str  # the column in `metrics.csv`
    compute_score: Callable[[Model], float]
    selects_best: bool = False  # the run returns the encoder with the best score, not the last one
    is_higher_better: bool = True

    def __call__(self, snapshot: Model, state: TrainingState) -> MetricsRow:
        """Score `snapshot`, update `state.best`, and return the entries to add to the step's row."""
        score = self.compute_score(snapshot)
        sign = 1 if self.is_higher_better else -1
        if self.selects_best and (state.best is None or sign * score >= sign * state.best["score"]):
            state.best = {"score": score, "step": state.step, "weights": snapshot.cpu().state_dict()}
        return {self.metric_name: score, VALIDATED_KEY: 1}


def is_validation_due(settings: TrainingLoopSettings, budget: TrainingBudget, state: TrainingState, step: int) -> bool:
    """Return whether to validate after `step`.

    Validations are evenly spaced over the run. If `settings.validations` is unset, they are also at least one epoch
    apart, except for the last.
    """
    last_row = next((row for row in reversed(state.history) if VALIDATED_KEY in row), {"step": 0, "seconds": 0})
    progress = budget.compute_progress(step, state.seconds)
    last_progress = budget.compute_progress(last_row["step"], last_row["seconds"])
    validation_count = settings.validations
    if validation_count is None:
        if step - last_row["step"] < budget.steps_per_epoch and progress < 1:
            return False
        validation_count = settings.DEFAULT_VALIDATION_COUNT
    return int(progress * validation_count + 1e-9) > int(last_progress * validation_count + 1e-9)
