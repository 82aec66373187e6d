import numpy as np

from eventssl.events.event_store import convert_event_store
from eventssl.events.stream import EVENT_DTYPE
from tests.events.writers import EVENTS, FakeEventStore
from tests.factories import are_events_equal


def test_event_store_becomes_a_standard_array():
    array = convert_event_store(FakeEventStore(EVENTS))
    assert array.dtype == EVENT_DTYPE
    assert are_events_equal(array, EVENTS)
    assert len(convert_event_store(FakeEventStore(EVENTS[:0]))) == 0


def test_other_values_are_returned_unchanged():
    for value in (EVENTS, {"x": np.zeros(3)}, "a.raw", None):
        assert convert_event_store(value) is value
