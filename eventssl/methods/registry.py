"""Builds the objective of a built-in method, or of a user's custom method."""

from functools import partial
from pkgutil import resolve_name
from typing import Any

from torch import nn

from ..augment.views import Views, ViewSource
from ..errors import EventSSLError, Parameter
from ..models.model import Model
from ..settings import validate_settings
from .objective import Objective
from .settings import MethodSettings
from .siamese import SiameseObjective

# Each method's module of heads and loss, and its objective. They are imported on use, because lightly imports slowly.
METHODS = {
    "simsiam": ("simsiam:SimSiam", "siamese:SiameseObjective"),
    "simclr": ("simclr:SimCLR", "siamese:SiameseObjective"),
    "vicreg": ("vicreg:VICReg", "siamese:SiameseObjective"),
    "byol": ("byol:BYOL", "byol:MomentumTeacherObjective"),
}


def import_object(name: str) -> Any:
    """Import `package.module:Name`. This runs code, so `name` must come from an argument and never from a file."""
    try:
        return resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise EventSSLError(f"cannot import {name!r} ({error}); it must be installed or on PYTHONPATH") from error


def validate_method_settings(settings: MethodSettings, custom_method: Any = None) -> MethodSettings:
    """Reject an unknown method name or option, before any data is read.

    Args:
        settings: the `method` section of the recipe.
        custom_method: the user's method, as `build_objective` takes it, or None for a built-in one.

    Returns:
        The settings in canonical form, for hashing: every option has a value, and all custom methods have one name.
    """
    if custom_method is None and settings.name not in METHODS:
        raise EventSSLError(
            f"unknown method {settings.name!r}; choose {', '.join(METHODS)} or ",
            Parameter("method", "package.module:Class"),
            ". To resume a run of a custom method, pass that method again",
        )
    objective_class = _get_objective_class(custom_method)
    if objective_class:
        options = validate_settings(objective_class.Settings, settings.options, "method.options")
        settings = settings.model_copy(update={"options": options.model_dump(mode="json")})
    elif settings.options:
        raise EventSSLError(f"method.options.{next(iter(settings.options))} is for an Objective that declares it")
    return settings if custom_method is None else settings.model_copy(update={"name": "own"})


def build_objective(
    encoder: Model,
    views: ViewSource,
    settings: MethodSettings,
    custom_method: Any = None,
    predictor_lr: float | None = None,
) -> Objective:
    """Build the pre-training objective.

    Args:
        encoder: the encoder to train.
        views: the run's views.
        settings: the `method` section of the recipe.
        custom_method: a subclass of `Objective`; or a module from two feature batches to a loss; or a callable that
            builds such a module from the feature width. None selects the built-in method `settings.name`.
        predictor_lr: a constant learning rate for the method's predictor.
    """
    if custom_method is None:
        return _build_builtin_objective(encoder, views, settings, predictor_lr)
    objective_class = _get_objective_class(custom_method)
    if objective_class:
        options = validate_settings(objective_class.Settings, settings.options, "method.options")
        return custom_method(encoder, views, options)
    method = custom_method if isinstance(custom_method, nn.Module) else custom_method(encoder.dim)
    if not isinstance(method, nn.Module) or isinstance(method, Objective):
        raise EventSSLError(
            "a method must be a subclass of eventssl.Objective, or an nn.Module that maps two [B, D] tensors to a "
            f"loss, got a {type(method).__name__} object"
        )
    return SiameseObjective(encoder, views, method, predictor_lr)


def _get_objective_class(custom_method: Any) -> type[Objective] | None:
    """Return the subclass of `Objective` that `custom_method` is, or is a `partial` of; otherwise None."""
    candidate = custom_method.func if isinstance(custom_method, partial) else custom_method
    return candidate if isinstance(candidate, type) and issubclass(candidate, Objective) else None


def _build_builtin_objective(
    encoder: Model, views: ViewSource, settings: MethodSettings, predictor_lr: float | None
) -> Objective:
    from .multi_crop import MultiCropObjective

    method_class, objective_class = (import_object(f"{__package__}.{name}") for name in METHODS[settings.name])
    # Crops need views that can zoom, and a backbone that accepts any frame size.
    if settings.crops.count and isinstance(views, Views) and encoder.spiking_backbone is not None:
        views = views.changed(part=max(settings.crops.part, encoder.min_view_duration_fraction))
        method = method_class(encoder.stages[-1].channels, settings)
        whole = objective_class(encoder, views, method, predictor_lr, use_pooled_features=True)
        return MultiCropObjective(whole, settings)
    method = method_class(encoder.dim, settings)
    return objective_class(encoder, views, method, predictor_lr, use_pooled_features=False)
