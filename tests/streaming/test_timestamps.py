import faery
import numpy as np
import pytest

from eventssl import EventSSLError, Stream
from tests import factories
from tests.streaming.helpers import collect_rows, shift_timestamps


def replace_time_column(events, t, name="t"):
    return np.rec.fromarrays([events["x"], events["y"], t, events["p"]], names=["x", "y", name, "p"])


@pytest.mark.parametrize(
    ("convert", "cause"),
    [
        (lambda t: t * 1000, "could be in us or ns; say which with `time_unit`"),
        (lambda t: t * 1000 + np.arange(len(t)) % 997, "us or ns"),
        (lambda t: t // 1000, "ms or us"),
        (lambda t: t // 1000 + 1_700_000_000_000, "ms or us"),
        (lambda t: t / 1e6, "got float64"),
        (lambda t: t.astype(np.uint16), "at least 32 bits"),
        (lambda t: t.astype(np.uint64) + 2**63, "too large"),
    ],
)
def test_timestamps_that_are_not_microseconds_are_rejected(model, convert, cause):
    events = factories.generate_events(2000, length_us=1_200_000)
    events = replace_time_column(events, convert(events["t"]))
    messages = set()
    for split_indices in ((), range(0, len(events), 50)):
        with pytest.raises(EventSSLError, match=cause) as error:
            collect_rows(Stream(model), events, split_indices)
        messages.add(str(error.value))
    assert len(messages) == 1


@pytest.mark.parametrize(
    ("convert", "name", "time_unit"),
    [
        (lambda t: t * 1000, "t", "ns"),
        (lambda t: t * 1000, "t_ns", None),
        (lambda t: t * 1000 + 1_700_000_000 * 10**9, "t", None),
        (lambda t: t / 1e6, "t", "s"),
        (lambda t: t + 20 * 86_400 * 10**6, "t", None),
        (lambda t: (t + 2**31 - 150_000).astype(np.int32), "t", None),
        (lambda t: (t + 2**32 - 150_000).astype(np.uint32), "t", None),
    ],
)
def test_timestamps_are_converted_to_microseconds(model, recorded_events, convert, name, time_unit):
    events = replace_time_column(recorded_events, convert(recorded_events["t"]), name)
    rows = collect_rows(Stream(model, time_unit=time_unit), events, range(0, len(events), 100))
    assert rows == collect_rows(Stream(model), recorded_events)


def test_advance_unwraps_32_bit_clock(model):
    events = factories.generate_events()
    stream = Stream(model, window_ms=300)
    stream.push(replace_time_column(events, (events["t"] + 2**31 - 400_000).astype(np.int32)))
    assert [row["end_s"] for row in stream.advance(-(2**31) + 200_000)] == [0.3, 0.6]


def test_unusual_streams_in_microseconds_are_accepted(model):
    quiet = factories.generate_events(300, length_us=60_000_000)
    coarse = factories.generate_events(12_000, length_us=7_000_000)
    coarse["t"] -= coarse["t"] % 1000
    for events, time_unit in [
        (quiet, "us"),
        (quiet[["t", "x", "y", "p"]].astype(faery.EVENTS_DTYPE), None),
        (np.concatenate([factories.generate_events(), shift_timestamps(quiet, 300_000)]), None),
        (coarse, None),
    ]:
        rows = collect_rows(Stream(model, time_unit=time_unit), events)
        assert rows[-1]["end_s"] == (events["t"][-1] + 1) / 1e6
