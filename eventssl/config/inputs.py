"""Build a command's model, dataset and tracker from its settings."""

from typing import Any

from torch import nn

from ..console import log_info
from ..data.dataset import Dataset, load_dataset
from ..data.discovery.discover import DataInput
from ..data.prepare import prepare_dataset
from ..data.prepared_dataset import PreparedDataset
from ..models.custom_backbone import reset_neurons_and_copy_network
from ..models.encoder import use_seed
from ..models.model import Model
from ..models.settings import CUSTOM_ENCODER_NAME
from ..runs.tracker import ExperimentTracker
from .options import CommandOptions
from .recipe import Recipe


def create_experiment_tracker(options: CommandOptions, is_shared: bool = False) -> ExperimentTracker:
    """Return the tracker for the `logger` option. `is_shared` means that several runs use the same logger."""
    return ExperimentTracker(options.get("logger"), is_shared)


def get_backbone_name(network: str | nn.Module | None) -> str | None:
    """Return the value of `encoder.name` for a network's name or a user's module."""
    return network if network is None or isinstance(network, str) else CUSTOM_ENCODER_NAME


def build_untrained_model(recipe: Recipe, network: str | nn.Module | None) -> Model:
    """Return the recipe's network, initialised from its seed, or a model with a copy of the module `network`."""
    with use_seed(recipe.seed):
        module = None if isinstance(network, str | None) else reset_neurons_and_copy_network(network)
        return Model(recipe.encoder, recipe.framing, module)


def discover_validated_dataset(data: DataInput, recipe: Recipe) -> Dataset:
    """Load the dataset, and raise if its labels or splits are ambiguous."""
    dataset = load_dataset(data, recipe.data)
    dataset.annotations.require_unambiguous_annotations()
    return dataset


def prepare_dataset_for_model(
    model: Model,
    dataset: Dataset,
    recipe: Recipe,
    **selection: Any,
) -> PreparedDataset:
    """Split and frame `dataset` consistently with the data that `model` was trained on.

    `selection` holds keywords of `prepare_dataset`: `split`, `labelled_only` and `frame_test`.
    """
    prepared = prepare_dataset(
        dataset,
        recipe.data,
        recipe.framing,
        model.provenance.training_data_provenance,
        min_validation_labels=recipe.min_validation_labels,
        **selection,
    )
    trained_kind = model.provenance.latest_training_dataset.kind
    kinds = {trained_kind or "", dataset.manifest.kind or ""}
    if len(kinds) == 2 and "cifar10-dvs (tonic)" in kinds and all(kind.startswith("cifar10-dvs") for kind in kinds):
        message = (
            f"The encoder was trained on {trained_kind}, and this is {dataset.manifest.kind}, which may be oriented "
            "differently. Compare them with `eventssl inspect`; --set framing.transpose=true transposes the frames."
        )
        log_info(message)
        prepared.notes.append(message)
    return prepared
