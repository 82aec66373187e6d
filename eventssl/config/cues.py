"""The settings that keep a subject's position, size or speed visible to a model."""

from collections.abc import Collection

from ..data.dataset import Dataset
from ..data.settings import Cue
from .recipe import FlatSettings, Recipe, RecipeSection

_WHOLE_SENSOR_FRAMING = {"framing.min_crop": 1.0}
_UNSCALED_VIEWS: FlatSettings = {"supervised.views.zoom": (1, 1), "supervised.views.aspect": 1}
# Pre-training keeps its zoom and its thinning, without which two views of a clip would be too alike to learn from.
_CUE_PRESERVING_SETTINGS: dict[RecipeSection, dict[Cue, FlatSettings]] = {
    "pretrain": {"position": _WHOLE_SENSOR_FRAMING, "size": {}, "speed": {"pretrain.views.speed": (1, 1)}},
    "supervised": {
        "position": _WHOLE_SENSOR_FRAMING | _UNSCALED_VIEWS | {"supervised.views.shift": 0},
        "size": _UNSCALED_VIEWS,
        "speed": {
            "supervised.views.speed": (1, 1),
            "supervised.views.time_crop": 1,
            "supervised.views.contrast": 0,
            "supervised.views.drop": 0,
            "supervised.views.noise": 0,
        },
    },
}


def preserve_cues(recipe: Recipe, section: RecipeSection, cues: Collection[Cue]) -> Recipe:
    """Return `recipe` with frames, and views in `section`, that preserve `cues`. What the user set is not changed."""
    settings = {name: value for cue in cues for name, value in _CUE_PRESERVING_SETTINGS[section][cue].items()}
    if not recipe.framing.find_subject:
        settings.pop("framing.min_crop", None)
    return recipe.with_defaults(settings)


def preserve_dataset_crops(recipe: Recipe, *datasets: Dataset) -> Recipe:
    """Return `recipe` with whole recordings as frames if each is already a crop round its subject, as in N-Cars.

    Such a recording has no background, so a second crop would keep only the subject's densest part.
    """
    geometries = [dataset.manifest.geometry for dataset in datasets]
    are_crops = all(geometry and geometry.sensor is None for geometry in geometries) and not recipe.framing.sensor
    return recipe.with_defaults(_WHOLE_SENSOR_FRAMING) if are_crops and recipe.framing.find_subject else recipe
