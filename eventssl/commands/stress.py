"""The stress test of `evaluate --stress`, whose short form ends `finetune` and `train`."""

import numpy as np
from numpy import ndarray

from ..data.annotations.gaps import BACKGROUND_CLASS
from ..data.prepared_dataset import PreparedDataset
from ..evaluation.prediction_scores import PredictionScorer
from ..models.model import Model
from ..results import ClassPrediction, StressScores
from ..streaming.predictor import ClipPredictor
from ..tasks.prediction import compute_clip_outputs
from ..tasks.registry import get_model_task
from ..tasks.stress import run_stress_test
from ..tasks.stress_sample import StressBudget


def create_prediction_scorer(model: Model) -> PredictionScorer:
    """Return a scorer whose background class is the one that `gaps="background"` made, if `model` has one."""
    has_gap_class = model.provenance.latest_training_dataset.settings.gaps == "background"
    gap_classes = (name for name in model.classes if has_gap_class and name.casefold() == BACKGROUND_CLASS)
    return PredictionScorer(model.classes, next(gap_classes, None))


def measure_robustness(
    model: Model,
    dataset: PreparedDataset,
    recording_indices: ndarray,
    budget: StressBudget,
    seed: int,
    idle_fraction: float | None = None,
) -> StressScores:
    """Run the stress test with the classifier and the idle rule of `predict`.

    `idle_fraction` overrides that of the dataset's framing. The other arguments are those of `run_stress_test`.
    """
    task = get_model_task(model)
    predictor = ClipPredictor(model.eval())

    def predict_clips(batch: PreparedDataset) -> list[ClassPrediction]:
        is_active = ~batch.compute_idle_clip_mask(model.provenance.activity, idle_fraction)
        is_active &= batch.clips.table["entry_count"] > 0
        outputs = compute_clip_outputs(model, predictor.predict_batch, batch, is_active)
        return [
            task.decode_outputs(outputs[[index]][is_active[[index]]], batch.geometry)
            for index in np.arange(len(outputs))
        ]

    return run_stress_test(
        model, predict_clips, create_prediction_scorer(model), dataset, recording_indices, budget, seed
    )
