"""A user's event filter, such as tonic's `Denoise`, which is applied to a whole recording before it is framed."""

from collections.abc import Callable
from typing import Any
from uuid import uuid4

import numpy as np

from ..errors import EventSSLError, Parameter
from ..events.read import RecordingSource
from ..events.stream import Events


def compute_transform_key(transform: Any) -> str | None:
    """Return the cache key of `transform`.

    The `repr` of a tonic transform lists all its settings. Any other transform gets a random key, so that it is never
    served from the cache, because nothing shows whether it has changed.
    """
    if transform is None:
        return None
    text = repr(transform.function)
    is_complete = (
        type(transform.function).__module__.startswith("tonic.") and " at 0x" not in text and "..." not in text
    )
    return text if is_complete else uuid4().hex


def _hash_events(events: Events) -> np.ndarray:
    """Return an int64 hash of the timestamp and the pixel of each event."""
    return events.t * 0x2545F4914F6CDD1D + (events.x.astype(np.int64) << 16 | events.y)


def apply_event_filter(
    events: Events, transform: Callable[[np.ndarray], np.ndarray], source: RecordingSource
) -> Events:
    """Return the subset of `events` that `transform` keeps, sorted by time.

    Spans, regions and the leak check refer to the original recording, so `transform` may not move or add events.

    Args:
        transform: maps a structured array with the fields x, y, t and p to another.
        source: the origin of `events`, for the error message.
    """
    output = transform(events.to_structured_array())
    if isinstance(output, np.ndarray) and set("xytp") <= set(output.dtype.names or ()):
        kept = Events.from_xytp_columns(output["x"], output["y"], output["t"], output["p"] > 0)
        if np.isin(_hash_events(kept), _hash_events(events)).all():
            return kept.sort_by_time()
    raise EventSSLError(
        f"{source}: the transform must return a subset of its input events, unmoved; use ",
        Parameter("roi"),
        " to crop, ",
        Parameter("size"),
        " to resize and ",
        Parameter("window_ms"),
        " to slice",
    )
