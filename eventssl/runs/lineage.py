"""Digests that identify how a model was trained, and the provenance that the model keeps of its training."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ..data.clips.store import ClipStore, measure_clip_activity
from ..data.prepared_dataset import PreparedDataset
from ..files import compute_digest
from ..models.custom_backbone import CustomBackbone
from ..models.encoder import Encoder
from ..models.model import Model
from ..models.provenance import ModelProvenance
from ..settings import Settings, flatten_settings
from .code_digest import compute_code_digest
from .manifest import ADAPTED_SETTINGS, INCIDENTAL_SETTINGS


def compute_weights_digest(encoder: Encoder) -> str:
    """Return a digest of the backbone's parameters and buffers."""
    return compute_digest(*(tensor.cpu().numpy() for tensor in encoder.body.state_dict().values()))


def compute_custom_backbone_digest(encoder: Encoder) -> str | None:
    """Return a digest of the code and settings of a user's network, or None if the backbone is built in."""
    return compute_code_digest(encoder.body.network) if isinstance(encoder.body, CustomBackbone) else None


def list_initial_model_digest_inputs(model: Model, pretrained: bool = True) -> list[Any]:
    """Return the JSON values that identify the model that a run starts from, whatever its seed.

    A `pretrained` model is identified by its lineage or, if it has none, by its weights.
    """
    code_digest = compute_custom_backbone_digest(model)
    if pretrained:
        return [model.provenance.lineage or compute_weights_digest(model), code_digest]
    if isinstance(model.body, CustomBackbone):
        frozen_names = [name for name, weight in model.named_parameters() if not weight.requires_grad]
        return [None, code_digest, model.body.get_constant_initial_weights(), frozen_names]
    return [None, None]


def compute_seed_independent_run_digest(recipe: Settings, *sections: str, **inputs: Any) -> str:
    """Return a digest that is equal for runs that differ only in their seed or hardware.

    Args:
        recipe: the run's settings.
        *sections: the sections of `recipe` that affect the result, besides `data`, `framing` and `encoder`.
        **inputs: JSON values that identify the run's other inputs. Their names are part of the digest.
    """
    values = recipe.model_dump(mode="json")
    settings = flatten_settings({name: values[name] for name in ("data", "framing", "encoder", *sections)})
    if explicit_names := [name for name in values["explicit"] if name in settings and name in ADAPTED_SETTINGS]:
        settings["explicit"] = explicit_names
    return compute_digest({key: value for key, value in settings.items() if key not in INCIDENTAL_SETTINGS}, inputs)


def record_training_provenance(
    model: Model,
    recipe_name: str,
    datasets: Sequence[PreparedDataset],
    seen_clips: ClipStore,
    clip_subsets: list[ClipStore],
    method: str,
    lineage: str,
) -> None:
    """Add a training stage to `model.provenance`, and store the first dataset's geometry in `model.framing`.

    Args:
        model: the trained model.
        recipe_name: the shipped recipe that the stage's settings build on.
        datasets: the datasets that it was trained on.
        seen_clips: every clip that it was trained on.
        clip_subsets: the clips of each class or dataset, from which the typical event count is measured.
        method: the name of the training method.
        lineage: see `compute_seed_independent_run_digest`.
    """
    geometry = datasets[0].provenance.geometry
    sensor = geometry.sensor if geometry.binding else None
    model.framing = model.framing.model_copy(update={"roi": geometry.roi, "sensor": sensor})
    stage = ModelProvenance(
        sources=tuple(prepared.provenance for prepared in datasets),
        seen=torch.from_numpy(seen_clips.event_ranges),
        reserve=torch.from_numpy(np.concatenate([prepared.get_holdout_ranges() for prepared in datasets])),
        activity=measure_clip_activity(clip_subsets, datasets[0].geometry),
        recipe=recipe_name,
        method=method,
        lineage=lineage,
    )
    model.provenance = model.provenance.with_training_stage(stage)
