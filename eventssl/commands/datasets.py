"""Prepare and check the dataset that a command trains or evaluates a model on."""

from ..config.inputs import prepare_dataset_for_model
from ..config.recipe import Recipe
from ..data.dataset import Dataset
from ..data.prepared_dataset import PreparedDataset
from ..errors import EventSSLError
from ..evaluation.dataset_checks import require_multiple_classes, validate_labelled_splits
from ..evaluation.protocol import explain_missing_test_score
from ..models.model import Model


def prepare_labelled_dataset(dataset: Dataset, recipe: Recipe, model: Model, split_model: Model) -> PreparedDataset:
    """Frame the labelled recordings, and reject a test split that `model` was trained on.

    The splits and the geometry follow `split_model`: `model` itself, or the model that it is a baseline for.
    """
    if dataset.task == "classification":
        require_multiple_classes(dataset)
    prepared = prepare_dataset_for_model(split_model, dataset, recipe, labelled_only=True)
    prepared.notes.extend(validate_labelled_splits(prepared, model))
    return prepared


def prepare_evaluation_dataset(dataset: Dataset, recipe: Recipe, model: Model) -> PreparedDataset:
    """Like `prepare_labelled_dataset`, but also reject a test split that has too few labels to score."""
    prepared = prepare_labelled_dataset(dataset, recipe, model, model)
    if problem := explain_missing_test_score(prepared):
        raise EventSSLError(problem)
    return prepared


def prepare_unlabelled_dataset(dataset: Dataset, recipe: Recipe, model: Model) -> PreparedDataset:
    """Frame every recording, without splits."""
    prepared = prepare_dataset_for_model(model, dataset, recipe, split=False)
    if not len(prepared.clips):
        raise EventSSLError(f"{dataset.name} has no events to use")
    return prepared
