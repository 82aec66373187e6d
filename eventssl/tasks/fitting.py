"""`TaskFitter`: how a model is fitted to a task, and the baselines on frozen encoders that it is compared with."""

from typing import Any

from ..config.recipe import Recipe
from ..console import is_main_process, log_info
from ..data.clips.store import ClipStore
from ..data.prepared_dataset import PreparedDataset
from ..evaluation.features import calibrate_batch_norm, fit_encoder_whitening
from ..models.encoder import use_seed
from ..models.heads import LinearHead
from ..models.model import Model
from ..models.whitening import fuse_linear_layers
from ..runs.directory import RunDirectory
from ..training.settings import SupervisedSettings
from .label_subset import LabelSubset
from .problem import FittedModelWithPredictions, SupervisedTaskWithData, TrainingReportData
from .training import build_batch_loader, train_baseline_head, train_on_targets

_BASELINE_STEP_FRACTION = 0.1  # of a fine-tuning run's steps, for a baseline's head that the training loop trains
_MAX_CLIPS_FOR_REDUCED_LR = 1000  # At the full learning rates, so few would overwrite the pre-trained features.


def _attach_new_head(model: Model, problem: SupervisedTaskWithData) -> Model:
    with use_seed(problem.recipe.seed):
        model.set_head(problem.task.build_head(model))
    return model


def _fit_head_without_loop(model: Model, problem: SupervisedTaskWithData) -> bool:
    return problem.task.fit_head(model, problem.select_split(problem.subset.train_and_val_indices))


def _attach_head_for_fine_tuning(model: Model, problem: SupervisedTaskWithData, is_pretrained: bool) -> bool:
    """Replace the whitening, whose features training is about to change, by a head.

    Returns:
        Whether that head starts from the task's fit to the frozen features.
    """
    probe = _attach_new_head(model, problem).head
    split = problem.select_split(problem.subset.train)
    is_fitted = is_pretrained and isinstance(probe, LinearHead) and problem.task.fit_head(model, split)
    layers = [model.whitening] if model.whitening else []
    model.whitening = None
    head = _attach_new_head(model, problem).require_head()
    if is_fitted and isinstance(probe, LinearHead):
        weight, bias = fuse_linear_layers(*layers, probe)
        head.load_state_dict({"weight": weight, "bias": bias})
    return is_fitted


def _build_outcome(
    model: Model, problem: SupervisedTaskWithData, training: TrainingReportData | None = None
) -> FittedModelWithPredictions | None:
    if not is_main_process():
        return None
    folds = [(problem.subset.train if training else problem.subset.train_and_val_indices, problem.test_indices)]
    return FittedModelWithPredictions(model, folds, problem.predict_test_split(model), training=training)


def _train_with_loop(
    model: Model,
    problem: SupervisedTaskWithData,
    settings: SupervisedSettings,
    run: RunDirectory,
    is_encoder_frozen: bool,
) -> FittedModelWithPredictions | None:
    split = problem.select_split(problem.subset.train)
    loader = build_batch_loader(problem, split.clips, split.targets)
    model, training = train_on_targets(model, problem, loader, settings, run, is_encoder_frozen)
    if is_main_process() and len(problem.subset.val):
        problem.task.calibrate_head(model, problem.select_split(problem.subset.val))
    return _build_outcome(model, problem, training)


def _score_on_test_split(model: Model, problem: SupervisedTaskWithData) -> dict[str, Any]:
    return problem.task.compute_metrics(problem.predict_test_split(model), problem.select_split(problem.test_indices))


class TaskFitter:
    """The procedure for any task. Its `fit_*` methods modify `model`, and return None in all but the main process."""

    def select_unlabelled_clips(
        self, dataset: PreparedDataset, recipe: Recipe, subset: LabelSubset, model: Model
    ) -> ClipStore:
        """Return the clips that a pre-trained `model` is to pseudo-label."""
        return dataset.clips.sample_clips(0)

    def fit_head(
        self, model: Model, problem: SupervisedTaskWithData, run: RunDirectory
    ) -> FittedModelWithPredictions | None:
        """Fit a head to the frozen encoder, and predict the test split."""
        if _fit_head_without_loop(_attach_new_head(model, problem), problem):
            return _build_outcome(model, problem)
        return _train_with_loop(model, problem, problem.recipe.supervised, run, is_encoder_frozen=True)

    def fit_all_layers(
        self, model: Model, problem: SupervisedTaskWithData, run: RunDirectory, is_pretrained: bool
    ) -> FittedModelWithPredictions | None:
        """Train the encoder with a new head, and predict the test split."""
        if not problem.task.has_loss:
            return self.fit_head(
                calibrate_batch_norm(model, problem.select_split(problem.subset.train).clips), problem, run
            )
        settings = problem.recipe.supervised
        if _attach_head_for_fine_tuning(model, problem, is_pretrained) and model.provenance.lineage:
            clip_count = len(problem.select_split(problem.subset.train).clips)
            settings = problem.reduced_lr_settings if clip_count <= _MAX_CLIPS_FOR_REDUCED_LR else settings
        return _train_with_loop(model, problem, settings, run, is_encoder_frozen=False)

    def finish_model(self, problem: SupervisedTaskWithData, outcome: FittedModelWithPredictions) -> dict[str, Any]:
        """Complete `outcome.model` before it is saved, and return further keys of the result."""
        return {}

    def score_encoder_baselines(
        self, frozen_model: Model, problem: SupervisedTaskWithData, step_count: int, is_linear: bool
    ) -> dict[str, Any]:
        """Return the test scores of a head on the untrained encoder and, after fine-tuning, on the frozen one.

        Args:
            frozen_model: a copy of the pre-trained model, which is modified.
            step_count: the steps that the run trained for.
            is_linear: whether the run trained only a head.
        """
        clips = problem.dataset.clips.select_recordings(problem.dataset.get_recording_indices("train"))
        untrained = frozen_model.create_untrained_copy(problem.recipe.seed).to(frozen_model.device)
        calibrate_batch_norm(untrained, clips)
        if frozen_model.whitening and isinstance(problem.task.build_head(untrained), LinearHead):
            fit_encoder_whitening(untrained, clips)
        if not _fit_head_without_loop(_attach_new_head(untrained, problem), problem):
            step_count = step_count if is_linear else max(1, round(_BASELINE_STEP_FRACTION * step_count))
            log_info(f"Training a head on the untrained encoder for {step_count:,} steps, as a baseline.")
            train_baseline_head(untrained, problem, step_count)
            return {"untrained": _score_on_test_split(untrained, problem) | {"steps": step_count}}
        scores = {"untrained": _score_on_test_split(untrained, problem)}
        if is_linear:
            return scores
        _fit_head_without_loop(_attach_new_head(frozen_model, problem), problem)
        return {"linear_probe": _score_on_test_split(frozen_model, problem), **scores}
