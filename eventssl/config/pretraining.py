"""Resolve the arguments of `pretrain` into a model, a method and settings, and identify the run by them."""

from dataclasses import dataclass
from functools import reduce
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from ..augment.views import CustomViews
from ..data.clips.store import ClipStore
from ..data.dataset import Dataset, load_dataset
from ..data.discovery.discover import SIMULATED, DataInput, format_dataset_identifier, is_path
from ..data.instants import adapt_framing_to_labels
from ..files import compute_digest
from ..methods.registry import import_object, validate_method_settings
from ..methods.settings import MethodSettings
from ..methods.view_selection import build_custom_views
from ..models.model import Model
from ..models.spec import SPIKING_ARCHITECTURES, TORCHVISION_ARCHITECTURES
from ..runs.code_digest import compute_code_digest
from ..runs.directory import RunDirectory, RunManifest
from ..runs.lineage import (
    compute_custom_backbone_digest,
    compute_seed_independent_run_digest,
    compute_weights_digest,
    list_initial_model_digest_inputs,
)
from ..runs.manifest import build_run_manifest
from ..runs.model_file import load_or_copy_model
from ..training.device import select_device
from .cues import preserve_cues, preserve_dataset_crops
from .inputs import build_untrained_model, get_backbone_name
from .options import CommandOptions, StrPath
from .recipe import Recipe
from .resolve import resolve_config


class PretrainArguments(NamedTuple):
    """The arguments of `pretrain` that are not settings, as the user passed them."""

    data: DataInput
    holdout: DataInput
    encoder: StrPath | nn.Module | None
    method: Any
    views: Any


@dataclass(frozen=True)
class PretrainConfig:
    """The resolved inputs of one pre-training run."""

    recipe: Recipe
    device: torch.device
    data: list[DataInput]
    datasets: list[Dataset]  # one for each item of `data`
    holdout: list[DataInput]
    model: Model  # the model to train, with no head and no whitening
    is_pretrained: bool  # `model` was loaded or copied from a trained one
    model_path: str | None  # where it was loaded from
    method_settings: MethodSettings  # `recipe.method`, validated for the method
    custom_method: Any  # None for a built-in method
    custom_views: CustomViews | None
    custom_views_name: str | None

    def compute_pretrain_lineage_digest(self, clips: ClipStore) -> str:
        """Return the digest that is equal for runs on `clips` that differ only in their seed."""
        return compute_seed_independent_run_digest(
            self.recipe.model_copy(update={"method": self.method_settings}),
            "method",
            "pretrain",
            clips=_format_clip_count_and_digest(clips),
            own=(compute_code_digest(self.custom_method), compute_code_digest(self.custom_views)),
            start=list_initial_model_digest_inputs(self.model, self.is_pretrained),
        )

    def build_pretraining_manifest(self, run: RunDirectory, clips: ClipStore) -> RunManifest:
        """Return the manifest of a run on `clips`. Raise if `run` is resumed and had other inputs."""
        manifest = build_run_manifest(
            run,
            self.recipe,
            self.data,
            training_data=_format_clip_count_and_digest(clips),
            views=self.custom_views_name,
            encoder=compute_weights_digest(self.model) if self.is_pretrained else None,
            own_method=compute_code_digest(self.custom_method),
            own_views=compute_code_digest(self.custom_views),
            own_network=compute_custom_backbone_digest(self.model),
        )
        return manifest | {
            "holdout": [format_dataset_identifier(item) for item in self.holdout],
            "start": self.model_path,
        }


def _adapt_to_labelled_instants(recipe: Recipe, datasets: list[Dataset]) -> Recipe:
    """Return `recipe` with the windows of the whole sensor that labelled instants need, if there are any."""
    framing = reduce(adapt_framing_to_labels, datasets, recipe.framing)
    if framing == recipe.framing:
        return recipe
    return recipe.with_defaults({"framing.window_ms": framing.window_ms, "framing.find_subject": framing.find_subject})


def resolve_pretrain_config(run: RunDirectory, arguments: PretrainArguments, options: CommandOptions) -> PretrainConfig:
    """Resolve the arguments. Where `data`, `holdout` or `encoder` is missing, a resumed run's manifest supplies it."""
    defaults = run.saved_manifest or {"data": [SIMULATED], "holdout": []}
    data = _to_dataset_list(arguments.data) or defaults["data"]
    encoder: Any = defaults.get("start") if arguments.encoder is None else arguments.encoder
    pretrained = load_or_copy_model(encoder) if _is_trained_model(encoder) else None
    network = None if pretrained else get_backbone_name(encoder)
    method = arguments.method
    recipe = resolve_config(
        options, "pretrain", run, pretrained, data[0], network=network, method=_get_class_or_function_name(method)
    )
    recipe = preserve_cues(recipe, "pretrain", recipe.data.declared_cues or ())
    device = select_device(recipe.device)
    datasets = [load_dataset(item, recipe.data) for item in data]
    if not (pretrained or run.saved_manifest):
        recipe = _adapt_to_labelled_instants(recipe, datasets)
    recipe = preserve_dataset_crops(recipe, *datasets)

    model = pretrained or build_untrained_model(recipe, encoder)
    model.set_framing(recipe.framing)
    model.set_head(None)
    model.whitening = None  # it is fitted again after training
    if isinstance(method, str):
        method = import_object(method) if ":" in method else None
    return PretrainConfig(
        recipe=recipe,
        device=device,
        data=data,
        datasets=datasets,
        holdout=_to_dataset_list(arguments.holdout) or defaults["holdout"],
        model=model,
        is_pretrained=pretrained is not None,
        model_path=format_dataset_identifier(encoder) if pretrained and is_path(encoder) else None,
        method_settings=validate_method_settings(recipe.method, method),
        custom_method=method,
        custom_views=None if arguments.views is None else build_custom_views(arguments.views),
        custom_views_name=_get_class_or_function_name(arguments.views),
    )


def _to_dataset_list(data: DataInput) -> list[DataInput]:
    """Return `data` as a list of datasets. A list of event arrays, or of (events, label), is a single dataset."""
    if data is None:
        return []
    is_dataset_list = isinstance(data, list | tuple) and not (data and isinstance(data[0], tuple | np.ndarray))
    return list(data) if is_dataset_list else [data]


def _is_trained_model(encoder: StrPath | nn.Module | None) -> bool:
    """Return whether `encoder` is a model to continue from, as opposed to a network's name or a user's module."""
    if isinstance(encoder, str):
        resembles_path = Path(encoder).exists() or not encoder.replace("-", "").isalnum()
        return encoder not in (*SPIKING_ARCHITECTURES, *TORCHVISION_ARCHITECTURES) and resembles_path
    return isinstance(encoder, Model | PathLike)


def _get_class_or_function_name(value: Any) -> str | None:
    """Return the name of a user's class, function or instance. A string or None is returned unchanged."""
    return value if value is None or isinstance(value, str) else getattr(value, "__name__", type(value).__name__)


def _format_clip_count_and_digest(clips: ClipStore) -> str:
    return f"{len(clips)} clips ({compute_digest(clips.event_ranges)})"
