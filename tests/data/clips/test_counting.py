import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import eventssl
from eventssl.data.dataset import load_dataset
from eventssl.data.framing import Framing
from eventssl.data.prepare import prepare_dataset
from eventssl.data.settings import DataSettings
from tests import factories
from tests.data.clips.helpers import frame_source, load_all_frames


def prepare_unsplit(path, **framing):
    return prepare_dataset(load_dataset(path, DataSettings()), DataSettings(), Framing(**framing), split=False)


@given(
    count=st.integers(1, 400),
    sensor=st.tuples(st.integers(1, 300), st.integers(1, 300)),
    size=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    steps=st.integers(1, 12),
    length_us=st.sampled_from([1, 7, 1000, 999_983]),
    by=st.sampled_from(["time", "count"]),
    window_ms=st.sampled_from([None, 90]),
)
def test_every_event_is_counted_once(count, sensor, size, steps, length_us, by, window_ms):
    events = factories.generate_events(count, *sensor, length_us)
    clips = frame_source(events, size=size, steps=steps, by=by, window_ms=window_ms, idle_fraction=0)
    frames = load_all_frames(clips)
    assert frames.sum((0, 1, 3, 4)).tolist() == np.bincount(events["p"], minlength=2).tolist()
    bins = clips.load_batch(np.arange(len(clips)))
    assert np.array_equal(bins.unflatten(1, (steps, -1)).sum(2), frames)


@pytest.mark.parametrize(("by", "split_by"), [("time", "time"), ("count", "number")])
def test_cifar10_dvs_frames_equal_spikingjelly_frames(tmp_path, by, split_by):
    from spikingjelly.datasets import cifar10_dvs, utils

    path = next(factories.write_cifar10_dvs(tmp_path, [0], 178_165, ["cat"]).rglob("*.aedat"))
    events = cifar10_dvs._load_origin_data(path)
    expected = utils.integrate_events_by_fixed_frames_number(events, split_by, 10, 128, 128)
    assert np.array_equal(load_all_frames(prepare_unsplit(path, size=128, by=by).clips)[0], expected)
    pooled = expected.reshape(10, 2, 32, 4, 32, 4).sum((3, 5))
    assert np.array_equal(load_all_frames(prepare_unsplit(path, size=32, by=by).clips)[0], pooled)


def test_hot_pixel_count_neither_saturates_nor_wraps():
    events = np.zeros(1_200_000, factories.EVENT_DTYPE)
    events["t"] = np.arange(len(events)) // 1_100_000 * 50_000
    events["x"] = 3
    assert load_all_frames(frame_source(events, steps=1, size=128, sensor=128))[0, 0, 0, 0, 3] == len(events)


def test_resizing_leaves_no_stripes():
    counts = load_all_frames(frame_source(factories.generate_events(400_000, 34, 20), steps=1, size=32)).sum((0, 1, 2))
    assert counts.sum(0).std() / counts.sum(0).mean() < 0.03
    assert counts.sum(1).std() / counts.sum(1).mean() < 0.03


def test_frames_and_event_ranges_ignore_clock_origin_and_event_order():
    events = factories.generate_events()
    shifted = events[np.random.default_rng(0).permutation(len(events))]
    shifted["t"] += 1_700_000_000_000_000
    assert np.array_equal(load_all_frames(frame_source(events)), load_all_frames(frame_source(shifted)))
    assert np.array_equal(frame_source(events).event_ranges, frame_source(shifted).event_ranges)


def test_real_frames_sum_to_the_event_counts(real_data_directory):
    prepared = prepare_unsplit(real_data_directory / "n-cars")
    sums = prepared.clips.load_frames(np.arange(50)).sum((1, 2, 3, 4)).tolist()
    assert sums == [len(eventssl.read_events(recording.source)) for recording in prepared.recordings[:50]]
