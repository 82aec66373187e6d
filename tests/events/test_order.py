import numpy as np
import pytest

from eventssl import EventSSLError, read_events
from tests.factories import are_events_equal, encode_dat, generate_events, write_file, write_npy


def test_slightly_unsorted_events_are_sorted_across_chunks(tmp_path, small_chunks):
    events = generate_events(2000)
    events["t"] = np.arange(2000) * 7
    shuffled = events[np.argsort(np.arange(2000) + np.random.default_rng(0).uniform(0, 40, 2000))]
    assert are_events_equal(read_events(write_file(tmp_path / "a.dat", encode_dat(shuffled))), events)


@pytest.mark.parametrize("stale_rows", [slice(0, 12), slice(700, 701), slice(-3, None)])
@pytest.mark.parametrize("shift_us", [20_000_000, -4_000_000, 900_000])
@pytest.mark.parametrize("file_name", ["a.dat", "a.npy"])
def test_a_few_stale_events_are_dropped(tmp_path, file_name, shift_us, stale_rows):
    events = generate_events(2000)
    events["t"] += 5_000_000
    is_only_a_pause = shift_us == 900_000 and stale_rows.stop is None
    expected = events if is_only_a_pause else np.delete(events, stale_rows)
    events["t"][stale_rows] += shift_us
    path = tmp_path / file_name
    if file_name == "a.dat":
        write_file(path, encode_dat(events))
    else:
        write_npy(path, events)
    assert are_events_equal(read_events(path), expected)


def test_table_ordered_by_another_key_is_sorted_by_time(tmp_path):
    events = generate_events(3000, 34, 34, 3_000_000)
    events["t"] = np.arange(3000) * 1000 + np.arange(3000) % 7
    is_noise = np.arange(3000) % 9 == 0
    for sort_key in (events["p"], events["x"], is_noise):
        path = write_npy(tmp_path / "a.npy", events[np.argsort(sort_key, kind="stable")])
        assert are_events_equal(read_events(path), events)


def test_concatenated_recordings_are_rejected(tmp_path):
    path = write_npy(tmp_path / "a.npy", np.concatenate([generate_events(), generate_events(seed=1)]))
    with pytest.raises(EventSSLError, match="two recordings joined"):
        read_events(path)
