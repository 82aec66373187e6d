"""The contents of `run.json`, and the check that a resumed run has the settings and inputs that it started with."""

import json
from collections.abc import Sequence
from typing import Any

from ..console import log_info
from ..data.discovery.discover import DataInput, format_dataset_identifier
from ..errors import EventSSLError
from ..settings import Settings, flatten_settings
from .directory import RunDirectory, RunManifest

_HARDWARE_SETTINGS = "device", "devices"
# These settings do not affect the trained weights.
INCIDENTAL_SETTINGS = "name", *_HARDWARE_SETTINGS, "data.skip_bad", "data.label_file", "data.gaps"
# The settings that any run adapts to its data unless the user sets them, each with the setting that asks for that.
ADAPTED_SETTINGS = {
    "data.val_fraction": None,
    "encoder.grid": None,
    "encoder.top": None,
    "framing.min_crop": None,
    "pretrain.views.follow": "pretrain.views.adaptive",
    "pretrain.views.speed": None,
    "pretrain.views.time_crop": "pretrain.views.adaptive",
    "supervised.lr": "supervised.gentle",
    "supervised.muon_lr": "supervised.gentle",
    "supervised.views.follow": "supervised.views.adaptive",
    **{f"supervised.views.{name}": None for name in ("drop", "noise", "shift", "speed", "zoom")},
    "supervised.views.time_crop": "supervised.views.adaptive",
}
_CODE_INPUTS = {"own_method": "method", "own_views": "views", "own_network": "network"}


def build_run_manifest(
    run: RunDirectory,
    recipe: Settings,
    data: Sequence[DataInput],
    *,
    fixed_budget_section: str | None = None,
    **inputs: Any,
) -> RunManifest:
    """Return what is needed to repeat a run. A resumed run may change only its budget, scoring and hardware.

    Args:
        run: the directory, with the manifest to compare with if it is resumed.
        recipe: the resolved settings.
        data: the datasets, as the user gave them.
        fixed_budget_section: a section of `recipe` whose budget may not change either.
        **inputs: JSON values that identify the other inputs, such as digests of the data and the initial weights.
    """
    references = [format_dataset_identifier(item) for item in data]
    manifest = {"data": references, "inputs": inputs, "recipe": recipe.model_dump(mode="json")}
    manifest = json.loads(json.dumps(manifest))  # tuples become lists, as they are in the saved manifest
    if run.saved_manifest:
        saved = get_resumed_run_settings(run) | run.saved_manifest["inputs"]
        current = flatten_settings(manifest["recipe"]) | manifest["inputs"]
        changes = [
            _describe_change(key, saved[key], value)
            for key, value in current.items()
            if saved.get(key, value) != value and not _can_change_on_resume(key, fixed_budget_section)
        ]
        if changes:
            raise EventSSLError(f"cannot resume {run.path}: {'; '.join(changes)}. Undo that, or start a new run")
        if inputs.get("own_network") and "own_network" not in saved:
            log_info(
                f"{run.path} has no digest of your network's source, so only the shapes of its weights are checked."
            )
    return manifest


def _describe_change(key: str, saved_value: Any, value: Any) -> str:
    if key in _CODE_INPUTS and saved_value and value:
        return f"the code or the settings of your {_CODE_INPUTS[key]} changed ({key} was {saved_value})"
    return f"{key} was {saved_value} and is now {value}"


def get_resumed_run_settings(run: RunDirectory | None) -> dict[str, Any]:
    """Return a resumed run's settings by their dotted names, without those of its hardware. A new run has none."""
    if not (run and run.saved_manifest):
        return {}
    settings = flatten_settings(run.saved_manifest["recipe"])
    return {key: value for key, value in settings.items() if key not in _HARDWARE_SETTINGS}


def is_training_length_setting(key: str) -> bool:
    """Return whether the dotted name `key` sets the length of training."""
    return key.rpartition(".")[2] in ("epochs", "minutes", "min_steps", "max_steps")


def _can_change_on_resume(key: str, fixed_budget_section: str | None) -> bool:
    if is_training_length_setting(key):
        return key.partition(".")[0] != fixed_budget_section
    return key in (*INCIDENTAL_SETTINGS, "explicit", "knn.k") or key.rpartition(".")[2] in (
        "validations",
        "precision",
    )
