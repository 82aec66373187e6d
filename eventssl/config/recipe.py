"""Recipes: the settings of every package, from a YAML file, its bases and a command's options."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

import yaml
from pydantic import Field

from ..data.framing import Framing
from ..data.settings import DataSettings
from ..data.splits.label_budget import MIN_VALIDATION_LABELS
from ..errors import EventSSLError, Parameter
from ..evaluation.knn import KnnSettings
from ..evaluation.sharpness import ModelAnalysisSettings
from ..methods.settings import MethodSettings
from ..models.settings import EncoderSettings
from ..models.spec import GRID_OVERRIDES, SPIKING_ARCHITECTURES
from ..runs.manifest import ADAPTED_SETTINGS
from ..settings import Settings, flatten_settings, validate_settings
from ..training.settings import SupervisedSettings, TrainingLoopSettings
from .options import OPTIONS, CommandOptions

_PACKAGE = Path(__file__).parent.parent
# The recipes are inside the installed package, and beside it in a checkout.
SHIPPED_RECIPE_DIRECTORY = (_PACKAGE if (_PACKAGE / "recipes/default.yaml").exists() else _PACKAGE.parent) / "recipes"
_MAX_RECIPE_BYTES = 1 << 16
_MAX_BASE_DEPTH = 16
_MAX_MERGED_FRAMES = 4  # that become one frame, for a network that takes no stacks

FlatSettings = dict[str, Any]  # unvalidated settings by their dotted names, as files and options give them
RecipeSection = Literal["pretrain", "supervised"]  # the sections that configure training


class Recipe(Settings):
    name: str = "default"  # the shipped recipe that it builds on
    seed: int = Field(0, ge=0, lt=1 << 63)  # of weights, batches, views and label subsets
    device: str = "auto"  # where to run. `auto` selects a GPU if there is one
    devices: int = Field(1, ge=1)  # the number of training processes, one per GPU
    explicit: tuple[str, ...] = ()  # the settings that you set, which are not adapted to the data or the task
    data: DataSettings = DataSettings()
    framing: Framing = Framing()
    encoder: EncoderSettings = EncoderSettings()
    method: MethodSettings = MethodSettings()
    pretrain: TrainingLoopSettings = TrainingLoopSettings()
    supervised: SupervisedSettings = SupervisedSettings()
    knn: KnnSettings = KnnSettings()
    analysis: ModelAnalysisSettings = ModelAnalysisSettings()

    @property
    def min_validation_labels(self) -> int:
        """The minimum size of a validation split that is cut from few labels. An explicit fraction is used as it is."""
        return 1 if "data.val_fraction" in self.explicit else MIN_VALIDATION_LABELS

    def get_explicit_settings(self, section: str) -> dict[str, Any]:
        """Return the `explicit` ones among a section's `ADAPTED_SETTINGS`, by their field names."""
        names = [name for name in self.explicit if name in ADAPTED_SETTINGS and name.rpartition(".")[0] == section]
        return {name.rpartition(".")[2]: attrgetter(name)(self) for name in names}

    def with_defaults(self, defaults: FlatSettings) -> "Recipe":
        """Return a copy with `defaults`, by their dotted names, in place of the settings that the user did not set."""
        changes = {name: value for name, value in defaults.items() if name not in self.explicit}
        return build_recipe(flatten_settings(self.model_dump()) | changes)


def list_shipped_recipes() -> list[str]:
    paths = SHIPPED_RECIPE_DIRECTORY.rglob("*.yaml")
    return sorted(path.relative_to(SHIPPED_RECIPE_DIRECTORY).with_suffix("").as_posix() for path in paths)


def load_recipe_settings(
    name: str | PathLike[str], saved: FlatSettings | None = None, directory: Path = Path(), depth: int = 0
) -> FlatSettings:
    """Return a recipe's settings, applied over those of its `base`. A user's file with no base builds on `default`.

    Args:
        name: a shipped recipe, or the path of a YAML file.
        saved: a resumed run's settings. They replace the shipped recipe that it started with, which may have changed.
        directory: where a relative path starts.
        depth: the number of recipes that have this one as their direct or indirect base.
    """
    if saved and name == saved["name"]:
        return saved
    shipped_names = list_shipped_recipes()
    is_shipped = name in shipped_names
    path = SHIPPED_RECIPE_DIRECTORY / f"{name}.yaml" if is_shipped else directory / name
    if not path.is_file():
        raise EventSSLError(f"there is no recipe {str(name)!r}; pass a YAML file, or one of {', '.join(shipped_names)}")
    if path.stat().st_size > _MAX_RECIPE_BYTES or depth > _MAX_BASE_DEPTH:
        raise EventSSLError(f"{path} is over {_MAX_RECIPE_BYTES >> 10} KiB, or its bases form a loop")
    values = _parse_yaml(path.read_bytes(), str(path)) or {}
    if not isinstance(values, dict):
        raise EventSSLError(f"{path} must hold `name: value` lines")
    base = values.pop("base", None) or (None if is_shipped else "default")
    settings = load_recipe_settings(str(base), saved, path.parent, depth + 1) if base else {}
    if is_shipped:
        settings = apply_overrides(settings, flatten_settings(values) | {"name": name})
    else:
        settings = apply_user_overrides(settings, flatten_settings(values))
    build_recipe(settings, str(path))  # validate here, so that an error names this file
    return settings


def build_recipe(settings: FlatSettings, source: str = "") -> Recipe:
    """Validate flat settings. An error's message starts with `source`."""
    nested: dict[str, Any] = {}
    for key, value in settings.items():
        *section_names, field_name = key.split(".")
        section = nested
        for name in section_names:
            section = section.setdefault(name, {})
            if not isinstance(section, dict):
                raise EventSSLError(f"{source or 'the settings'}: {name} is not a section, so {key} cannot be set")
        section[field_name] = value
    return validate_settings(Recipe, nested, source)


def flatten_settings_section(name: str, settings: Settings) -> FlatSettings:
    return flatten_settings({name: settings.model_dump()})


def apply_overrides(settings: FlatSettings, overrides: FlatSettings) -> FlatSettings:
    """Return `settings` with `overrides`. A setting that depends on an overridden one is reset, unless it is given."""
    network = overrides.get("encoder.name", settings.get("encoder.name"))
    layers = settings.get("encoder.layers")
    implied: FlatSettings = {}
    if network != settings.get("encoder.name"):
        implied["encoder.layers"] = None
        has_explicit_grid = "encoder.grid" in settings.get("explicit", ())
        if network in tuple(GRID_OVERRIDES) and not has_explicit_grid:  # a tuple, since `network` may be unhashable
            implied["encoder.grid"] = GRID_OVERRIDES[network]
    if implied or overrides.get("encoder.layers", layers) != layers:
        implied["encoder.top"] = None
    for section in get_args(RecipeSection):
        if f"{section}.batch_size" in overrides:
            implied[f"{section}.batch_grows"] = False
    stack = settings.get("encoder.stack", 1)
    if "framing.steps" in overrides:
        implied["encoder.stack"] = 1
    elif stack > 1 and network not in tuple(SPIKING_ARCHITECTURES):  # it takes no stacks, so frames are merged
        merge_factor = math.gcd(stack, _MAX_MERGED_FRAMES)
        implied["encoder.stack"] = 1
        implied["framing.steps"] = settings["framing.steps"] // merge_factor
        implied["framing.bins_per_step"] = settings["framing.bins_per_step"] * merge_factor
    return settings | implied | overrides


def apply_user_overrides(settings: FlatSettings, overrides: FlatSettings) -> FlatSettings:
    """Like `apply_overrides`, for the values of a user's file or options, which no default may replace.

    A budget replaces the whole inherited budget. Each setting becomes `explicit`, but for one of `ADAPTED_SETTINGS`
    that is None or whose adaptation `overrides` also asks for.
    """
    implied: FlatSettings = {}
    for section in get_args(RecipeSection):
        limits = {f"{section}.epochs", f"{section}.minutes"}
        has_budget = any(overrides.get(name) for name in (*limits, f"{section}.max_steps"))
        if has_budget and overrides.keys() & limits:
            implied |= dict.fromkeys(limits) | {f"{section}.min_steps": 0}
    explicit = {*settings.get("explicit", ()), *implied}
    explicit |= {name for name, value in overrides.items() if value is not None or name not in ADAPTED_SETTINGS}
    explicit -= {name for name, switch in ADAPTED_SETTINGS.items() if switch and overrides.get(switch)}
    return apply_overrides(settings, {"explicit": sorted(explicit)} | implied | overrides)


def parse_overrides(options: CommandOptions, section: RecipeSection) -> FlatSettings:
    """Return the settings that `options` stand for. `epochs`, `minutes` and `batch_size` apply to `section`."""
    if unknown_names := options.keys() - OPTIONS.keys():
        raise TypeError(f"unknown options {sorted(unknown_names)}; the known ones are {list(OPTIONS)}")
    overrides: FlatSettings = {}
    for name, value in options.items():
        setting = OPTIONS[name].setting
        if setting and value is not None:
            overrides[setting.format(section=section)] = value
    if overrides.get("framing.window_ms") == 0:  # whole clips, even with a model or a recipe that has a window
        overrides["framing.window_ms"] = None
    if isinstance(overrides.get("data.invariant_to"), str):
        invariances = [name.strip() for name in overrides["data.invariant_to"].split(",")]
        overrides["data.invariant_to"] = [name for name in invariances if name not in ("", "none")]
    return overrides | parse_set_option(options.get("set") or {})


def parse_set_option(assignments: Mapping[str, Any] | Sequence[str]) -> FlatSettings:
    """Parse a mapping of settings, or one or more `section.key=value` strings whose values are YAML."""
    if isinstance(assignments, Mapping):
        return flatten_settings(dict(assignments))
    overrides: FlatSettings = {}
    for assignment in [assignments] if isinstance(assignments, str) else assignments:
        key, separator, value = assignment.partition("=")
        if not separator:
            raise EventSSLError(Parameter("set"), f" takes section.key=value, not {assignment!r}")
        overrides |= flatten_settings({key.strip(): _parse_yaml(value, Parameter("set", assignment))})
    return overrides


class _StrictYAMLLoader(yaml.SafeLoader):
    """Rejects duplicate keys, of which PyYAML would keep the last, and aliases, which can expand without bound."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("aliases are not supported; use `base` to share settings")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        key_counts = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        if duplicate_keys := [key for key, count in key_counts.items() if count > 1]:
            raise yaml.YAMLError(f"{duplicate_keys[0]} is given twice")
        return super().construct_mapping(node, deep)


def _parse_yaml(text: str | bytes, source: str | Parameter) -> Any:
    try:
        return yaml.load(text, _StrictYAMLLoader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise EventSSLError(source, f" is not valid YAML: {' '.join(str(error).split())[:300]}") from None
