"""Resolve a command's settings from its model or resumed run, a recipe, and its options."""

import os

from ..console import log_info
from ..data.discovery.discover import DataInput, format_dataset_identifier, is_path
from ..data.framing import GEOMETRY_OPTIONS, WHOLE_SENSOR, Framing
from ..data.settings import DataSettings
from ..errors import EventSSLError
from ..events.stream import ReadingSettings
from ..models.model import Model
from ..runs.directory import RunDirectory
from ..runs.manifest import ADAPTED_SETTINGS, get_resumed_run_settings, is_training_length_setting
from .options import CommandOptions
from .recipe import (
    FlatSettings,
    Recipe,
    RecipeSection,
    apply_user_overrides,
    build_recipe,
    flatten_settings_section,
    list_shipped_recipes,
    load_recipe_settings,
    parse_overrides,
)


def resolve_config(
    options: CommandOptions,
    section: RecipeSection,
    run: RunDirectory | None = None,
    model: Model | None = None,
    data: DataInput = None,
    *,
    network: str | None = None,
    method: str | None = None,
) -> Recipe:
    """Return a command's settings. The options override the recipe, which overrides those of a resumed run.

    Args:
        options: the command's shared options.
        section: the section that `epochs`, `minutes` and `batch_size` apply to.
        run: if it is resumed, it supplies the settings or, when `options` names a recipe, the budget.
        model: a trained model. It fixes `encoder`, and supplies `framing` and the defaults of `data` and of the recipe.
        data: the dataset. If `model` was trained on it, all of the `data` settings are inherited.
        network: overrides `encoder.name`.
        method: overrides `method.name`.
    """
    overrides = parse_overrides(options, section)
    overrides |= {key: name for key, name in (("encoder.name", network), ("method.name", method)) if name}
    if model and (encoder_keys := [key for key in overrides if key.startswith("encoder.")]):
        raise EventSSLError(f"{encoder_keys[-1]} is fixed by the encoder that you gave")
    if model and overrides.get("framing.roi", "") is None:  # an unset region would be inherited from the model
        overrides["framing.roi"] = WHOLE_SENSOR

    saved = get_resumed_run_settings(run)
    if saved and not options.get("recipe"):
        return build_recipe(_apply_options(saved, overrides, saved))
    default_recipe = (
        model.provenance.recipe if model and model.provenance.recipe in list_shipped_recipes() else "default"
    )
    settings = load_recipe_settings(options.get("recipe") or default_recipe, saved)
    settings |= {key: value for key, value in saved.items() if is_training_length_setting(key)}
    if model:
        settings = flatten_settings_section("data", _get_inherited_data_settings(model, data)) | settings
        settings |= flatten_settings_section("encoder", model.settings)
        settings |= flatten_settings_section("framing", get_inherited_framing(model))
        if model.framing.window_ms and data is not None and "framing.window_ms" not in overrides:
            log_info(
                f"Windows are {model.framing.window_ms:g} ms long, as in the encoder; --window-ms 0 takes clips whole."
            )
        settings["explicit"] = [name for name in settings.get("explicit", ()) if not name.startswith("encoder.")]
    return _convert_to_global_batch_size(build_recipe(_apply_options(settings, overrides, saved)), section)


def _apply_options(settings: FlatSettings, overrides: FlatSettings, saved: FlatSettings) -> FlatSettings:
    """Apply the options. A resumed run, whose settings are `saved`, adapts the same settings as when it started."""
    settings = apply_user_overrides(settings, overrides)
    if saved:
        added = [name for name in settings["explicit"] if name not in ADAPTED_SETTINGS]
        settings["explicit"] = sorted({*saved.get("explicit", ()), *added})
    return settings


def get_inherited_framing(model: Model) -> Framing:
    """Return the model's framing. A trained model's geometry is unset, since that is resolved for each dataset."""
    return model.framing.model_copy(update=dict.fromkeys(GEOMETRY_OPTIONS) if model.provenance.sources else {})


def _get_inherited_data_settings(model: Model, data: DataInput) -> DataSettings:
    """Return the settings that `model` had for `data` or, for new data, those that are not specific to a dataset."""
    if is_path(data) and (
        source := model.provenance.training_data_provenance.find_training_dataset_for_path(
            format_dataset_identifier(data)
        )
    ):
        return source.settings
    latest = model.provenance.latest_training_dataset.settings
    reading = ReadingSettings(
        usual_columns=latest.reading.columns or latest.reading.usual_columns,
        usual_time_unit=latest.reading.time_unit or latest.reading.usual_time_unit,
        transform=latest.reading.transform,
    )
    return DataSettings(
        split=latest.split,
        split_seed=latest.split_seed,
        val_fraction=latest.val_fraction,
        test_fraction=latest.test_fraction,
        max_windows=latest.max_windows,
        reading=reading,
    )


def _convert_to_global_batch_size(recipe: Recipe, section: RecipeSection) -> Recipe:
    """Convert a batch size per device to one over all devices, which a run keeps if it is resumed on others."""
    settings = getattr(recipe, section)
    batch_size = settings.batch_size
    if settings.batch_grows and (recipe.devices > 1 or os.environ.keys() & {"WORLD_SIZE", "SLURM_NTASKS"}):
        from ..training.launch import count_processes  # Lightning is slow to import

        batch_size *= count_processes(recipe.devices)
    settings = settings.model_copy(update={"batch_size": batch_size, "batch_grows": False})
    return recipe.model_copy(update={section: settings})
