"""The base class of typed settings, and their validation."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from .errors import EventSSLError, Message


class Settings(BaseModel):
    """Immutable settings. An unknown name is an error, so a misspelt setting is never ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


SettingsT = TypeVar("SettingsT", bound=Settings)


def flatten_settings(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return nested settings as one dictionary with dotted keys, such as `pretrain.views.drop`."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flatten_settings(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def _list_setting_names(settings_type: type[Settings]) -> list[str]:
    names = list(settings_type.model_fields)
    for name, field in settings_type.model_fields.items():
        if isinstance(field.default, Settings):
            names += [f"{name}.{inner}" for inner in _list_setting_names(type(field.default))]
    return names


def _describe_validation_error(settings_type: type[Settings], details: Mapping[str, Any]) -> Message:
    """Describe one of pydantic's errors. A validator may raise `ValueError(Message(...))` to name a parameter."""
    name = ".".join(map(str, details["loc"]))
    if details["type"] == "extra_forbidden":
        suggestions = get_close_matches(name, _list_setting_names(settings_type), 1, 0.5)
        return Message(f"unknown setting {name!r}", *(f"; did you mean {other!r}?" for other in suggestions))
    reason = details["ctx"]["error"].args[0] if details["type"] == "value_error" else details["msg"]
    if isinstance(details["input"], dict):
        return Message(reason)
    return Message(f"{name} cannot be {details['input']!r}: ", reason)


def validate_settings(settings_type: type[SettingsT], values: Any, origin: str = "") -> SettingsT:
    """Build `settings_type` from `values`, or raise an error that names `origin` and the first invalid setting."""
    try:
        return settings_type.model_validate(values)
    except ValidationError as error:
        message = _describe_validation_error(settings_type, error.errors()[0])
        raise EventSSLError(f"{origin}: " if origin else "", message) from None
