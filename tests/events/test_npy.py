import numpy as np
import pytest

from eventssl import EventSSLError, read_events
from tests.events.writers import TABLE_EVENTS
from tests.factories import are_events_equal, write_npy


def test_pickled_array_is_rejected(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{"x": 1}]))
    with pytest.raises(EventSSLError, match="pickled"):
        read_events(tmp_path / "a.npy")


@pytest.mark.parametrize("memory_order", "CF")
def test_matrix_with_one_event_per_column_round_trips(tmp_path, memory_order):
    matrix = np.array([TABLE_EVENTS[name] for name in "txyp"], order=memory_order)
    assert are_events_equal(read_events(write_npy(tmp_path / "a.npy", matrix)), TABLE_EVENTS)


@pytest.mark.parametrize("replacement", [b"\0", b"("])
def test_damaged_header_is_named_as_the_cause(tmp_path, replacement):
    path = tmp_path / "a.npy"
    np.save(path, np.zeros((5, 4)))
    path.write_bytes(path.read_bytes().replace(b"}", replacement, 1))
    with pytest.raises(EventSSLError, match=r"a\.npy: its \.npy header is damaged"):
        read_events(path)
