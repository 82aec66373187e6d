"""What distinguishes one run from another in a comparison: its settings, its inputs and its seed."""

from os import PathLike
from pathlib import Path
from typing import Any, TypedDict

from ..errors import EventSSLError
from ..settings import flatten_settings
from .directory import MODEL_FILE_NAME, RunManifest, read_manifest
from .manifest import INCIDENTAL_SETTINGS

_COMMON_SECTIONS = "data.", "framing.", "encoder."
_PRETRAINING_SECTIONS = "method.", "pretrain."
_SECTIONS_BY_COMMAND = {
    "pretrain": _PRETRAINING_SECTIONS,
    "knn": ("knn.",),
    "evaluate": (),
    "linear": ("supervised.spread",),
    "finetune": ("supervised.",),
    "train": ("supervised.",),
}
_PRETRAINING_INPUTS = "pretraining_data", "views", "own_method", "own_views"
_INPUTS = *_PRETRAINING_INPUTS, "own_network", "pick"


class RunDescription(TypedDict):
    settings: dict[str, Any]  # those that affect the run's result, by their dotted names
    seeds: list[Any]  # JSON values. Runs with the same settings are repetitions if they have any of these in common


def describe_run(manifest: RunManifest) -> RunDescription:
    """Describe a run of `pretrain`, `knn`, `evaluate`, `finetune` or `train`, with the pre-training of its encoder."""
    inputs = manifest["inputs"]
    recipe = manifest["recipe"]
    command = "linear" if inputs.get("linear") else manifest["command"]
    prefixes = (*_COMMON_SECTIONS, *_SECTIONS_BY_COMMAND[command])
    settings = {
        name: value
        for name, value in flatten_settings(recipe).items()
        if name.startswith(prefixes) and name not in INCIDENTAL_SETTINGS
    }
    settings |= {name: inputs[name] for name in _INPUTS if name in inputs}
    if command == "pretrain":
        names = ", ".join(Path(path).name for path in manifest["data"])
        settings["pretraining_data"] = f"{names}: {inputs['training_data']}"
    if command in ("knn", "evaluate"):  # The seed does not affect `top1`. Earlier releases recorded no `weights`.
        seed = None
        seeds = [[seed, inputs["weights"]]] if "weights" in inputs else []
    else:
        seed = recipe["seed"]
        seeds = [[seed, inputs.get("encoder")]]
    if pretraining := manifest.get("pretraining"):
        settings |= pretraining["settings"]
        seeds.append([seed, pretraining["seeds"]])
    return {"settings": settings, "seeds": seeds}


def describe_pretraining_run(encoder: object) -> RunDescription | None:
    """Describe the pre-training of the run whose directory or model file is `encoder`, or return None if unknown."""
    if not isinstance(encoder, str | PathLike):
        return None
    path = Path(encoder)
    description = read_run_description(path.parent if path.name == MODEL_FILE_NAME else path)
    if description is None:
        return None
    prefixes = (*_PRETRAINING_SECTIONS, *_PRETRAINING_INPUTS)
    settings = {name: value for name, value in description["settings"].items() if name.startswith(prefixes)}
    return {"settings": settings, "seeds": description["seeds"]}


def read_run_description(directory: str | PathLike[str]) -> RunDescription | None:
    """Describe the run in `directory`, or return None if it has no readable manifest of a scored command."""
    try:
        return describe_run(read_manifest(directory))
    except (EventSSLError, KeyError, TypeError, ValueError, AttributeError):
        return None
