"""A stream's settings, resolved from its arguments and from the model's training data."""

from typing import Any

from pydantic import Field

from ..config.inference import build_sliding_framing
from ..config.resolve import get_inherited_framing
from ..data.discovery.sensor import require_region_on_sensor, resolve_live_geometry
from ..data.framing import Framing, SlidingFraming
from ..data.geometry import SensorGeometry
from ..errors import EventSSLError, Parameter
from ..events.stream import Size, TimeUnit
from ..models.model import Model
from ..settings import Settings, validate_settings
from .validation import SENSOR_REMEDY


class StreamSettings(Settings):
    time_unit: TimeUnit | None  # of the timestamps
    wait_ms: float = Field(ge=0, le=1000)  # how long a window stays open after its end
    max_lag_ms: float | None = Field(gt=0)  # windows are skipped while the lag is above this


def check_stream_event_transform(model: Model, transform: object) -> None:
    """Raise unless `transform` is callable, or is None and the model was trained without one."""
    trained_transform = model.provenance.latest_training_dataset.settings.reading.transform
    if trained_transform and not transform:
        raise EventSSLError(
            f"the model was trained on events that had passed through {trained_transform}; pass transform="
        )
    if transform is not None and not callable(transform):
        raise EventSSLError(Parameter("transform"), f" must be a function from events to events, got {transform!r}")


def resolve_stream_framing(model: Model, stride_ms: float | None, **overrides: Any) -> SlidingFraming:
    """Return the model's framing as sliding windows, with those of the `overrides` that are not None."""
    changes = {name: value for name, value in overrides.items() if value is not None}
    framing = validate_settings(Framing, get_inherited_framing(model).model_dump() | changes)
    if framing.by == "count":
        raise EventSSLError("a stream counts events as they arrive, so it cannot follow this model's framing.by=count")
    if not (framing.window_ms or model.provenance.activity):
        raise EventSSLError("this model was trained on whole clips; pass their length as window_ms=")
    return build_sliding_framing(model, framing, stride_ms)


def resolve_stream_geometry(model: Model, framing: Framing) -> tuple[SensorGeometry, Size]:
    """Return the geometry that `predict` would choose for a recording from the stream's sensor, and that sensor."""
    sensor = framing.sensor or model.provenance.latest_training_dataset.geometry.sensor
    if not sensor:
        raise EventSSLError(f"this model records no sensor size; {SENSOR_REMEDY}")
    geometry = resolve_live_geometry(
        framing.model_copy(update={"sensor": sensor}), model.provenance.training_data_provenance
    )
    if framing.roi:
        require_region_on_sensor(geometry)
    return geometry, sensor


def resolve_stream_time_unit(model: Model, settings: StreamSettings) -> TimeUnit | None:
    """Return the unit that the user gave, or microseconds if the user gave that for the training data."""
    reading = model.provenance.latest_training_dataset.settings.reading
    return settings.time_unit or ("us" if (reading.time_unit or reading.usual_time_unit) == "us" else None)


def estimate_training_event_rate(model: Model, sensor: Size) -> float | None:
    """Return the events per microsecond that scenes like the training data's give on `sensor`, if that is recorded."""
    activity = model.provenance.activity
    if not activity:
        return None
    area_ratio = sensor[0] * sensor[1] / activity.pixels if activity.pixels else 1
    return area_ratio * activity.events / max(1, activity.length_us)
