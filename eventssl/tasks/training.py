"""The training loop applied to a task: its views, batches, validation and summary."""

from typing import Any

from numpy import ndarray

from ..augment.views import Views
from ..data.clips.store import ClipStore
from ..data.dataset import resolve_invariances
from ..methods.view_selection import build_adapted_training_views
from ..models.model import Model
from ..runs.directory import RunDirectory
from ..runs.trained_clips import record_trained_ranges
from ..training.loader import BatchLoader
from ..training.module import TrainingModule
from ..training.optim import build_optimizer, set_learning_rates
from ..training.settings import SupervisedSettings
from ..training.summary import summarize_training
from ..training.validation import EncoderValidationScorer
from .objective import TaskObjective
from .problem import SupervisedTaskWithData, TrainingReportData


def _build_supervised_views(model: Model, problem: SupervisedTaskWithData, clips: ClipStore) -> Views:
    """Return the recipe's views, adapted to the training `clips` and to the task."""
    recipe = problem.recipe
    invariances = resolve_invariances(recipe.data, problem.dataset.dataset)
    views = build_adapted_training_views(model, recipe.supervised.views, invariances, clips)
    return problem.task.adapt_views(views.changed(**recipe.get_explicit_settings("supervised.views")))


def build_batch_loader(
    problem: SupervisedTaskWithData, clips: ClipStore, targets: ndarray, pseudo_labelled_count: int = 0
) -> BatchLoader:
    """Return a loader of `clips`, given one row of `targets` for each of their recordings."""
    recipe = problem.recipe
    clip_targets = targets[clips.table["recording"]]
    return BatchLoader(clips, clip_targets, recipe.supervised.batch_size, recipe.seed, pseudo_labelled_count)


def _create_validation_scorer(problem: SupervisedTaskWithData) -> EncoderValidationScorer | None:
    """Return a validator that selects the best weights, or None if there are no validation labels."""
    if not len(problem.subset.val):
        return None
    task = problem.task
    metric = task.metrics[0]
    split = problem.select_split(problem.subset.val)

    def score_model_on_validation_split(model: Model) -> float:
        return task.compute_metrics(task.predict_recordings(model, split.clips), split)[metric.key]

    return EncoderValidationScorer(
        f"val_{metric.key}",
        score_model_on_validation_split,
        selects_best=True,
        is_higher_better=metric.is_higher_better,
    )


def train_on_targets(
    model: Model,
    problem: SupervisedTaskWithData,
    loader: BatchLoader,
    settings: SupervisedSettings,
    run: RunDirectory,
    is_encoder_frozen: bool = False,
) -> tuple[Model, TrainingReportData]:
    """Train `model`, which has the task's head, and return the snapshot that scores best on validation data.

    Args:
        loader: from `build_batch_loader`.
        run: receives the metrics and checkpoints, and is resumed if it has a checkpoint.
        is_encoder_frozen: train only the head.
    """
    from ..training.trainer import train_encoder  # Importing Lightning is slow.

    clips = loader.dataset
    assert isinstance(clips, ClipStore)
    device = model.device
    record_trained_ranges(run, clips.event_ranges)
    views = _build_supervised_views(model, problem, clips)
    validator = _create_validation_scorer(problem)
    objective = TaskObjective(model, views, problem.task, is_encoder_frozen)
    if is_encoder_frozen:
        settings = settings.model_copy(update={"recalibrate": False})  # It would change the encoder's batch norms.
    model, state = train_encoder(objective, loader, settings, run, device, problem.recipe.devices, validator)
    summary: Any = summarize_training(state, loader, device, views)
    summary["chosen_step"] = state.best["step"] if state.best else state.step
    if validator and state.best:
        summary[validator.metric_name] = state.best["score"]
    return model, TrainingReportData(summary, state.history, clips, views)


def train_baseline_head(model: Model, problem: SupervisedTaskWithData, step_count: int) -> None:
    """Train the model's head on its frozen encoder, in this process, without checkpoints or validation."""
    split = problem.select_split(problem.subset.train)
    settings = problem.recipe.supervised.model_copy(update={"average": 0})
    loader = build_batch_loader(problem, split.clips, split.targets)
    objective = TaskObjective(
        model, _build_supervised_views(model, problem, split.clips), problem.task, is_encoder_frozen=True
    )
    module = TrainingModule(objective.train(), loader, settings)
    optimizer = build_optimizer(objective, settings)
    for step, batch in zip(range(step_count), loader.iter_batches(0, 0, 1, model.device), strict=False):
        set_learning_rates(optimizer, step / step_count, settings.warmup)
        optimizer.zero_grad()
        loss, _ = module(batch, step, 0, step / step_count)
        loss.backward()
        optimizer.step()
