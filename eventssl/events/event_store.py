"""Conversion of dv-processing's `EventStore` and `EventPacket`, without importing that library."""

from typing import Any

from .stream import Events

_FIELD_NAMES = "x", "y", "timestamp", "polarity"


def convert_event_store(value: Any) -> Any:
    """Return dv-processing's events as an array of `EVENT_DTYPE`, and any other `value` unchanged."""
    if hasattr(value, "dtype") or not callable(getattr(type(value), "numpy", None)):  # A tensor has a dtype.
        return value
    array = value.numpy()
    if set(array.dtype.names or ()) != set(_FIELD_NAMES):
        return value
    return Events.from_xytp_columns(*(array[name] for name in _FIELD_NAMES)).to_structured_array()
