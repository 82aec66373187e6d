import numpy as np
import pytest

from eventssl.data.discovery.anchors import AnchorSampler
from eventssl.events.stream import Events
from tests import factories


def sample_anchors(events, chunk_count=1, sampler=None):
    sampler = sampler or AnchorSampler()
    for chunk in np.array_split(events, chunk_count):
        sampler.add_events(Events.from_xytp_columns(*factories.get_columns(chunk)))
    return sampler.flush_anchors(7)


@pytest.mark.parametrize("length_us", [300, 100_000, 20_000_000])
def test_anchors_ignore_chunking_clock_origin_and_order_of_simultaneous_events(length_us):
    events = factories.generate_events(5000, length_us=length_us)
    sampler = AnchorSampler()
    expected = sample_anchors(events, sampler=sampler)
    shuffled = np.random.default_rng(0).permutation(events)
    shuffled = shuffled[np.argsort(shuffled["t"], kind="stable")]
    shuffled["t"] += 1 << 50
    assert len(expected) >= 8
    assert np.array_equal(sample_anchors(shuffled, 37, sampler), expected)


def test_anchor_count_is_bounded_for_any_duration():
    assert len(sample_anchors(factories.generate_events(200_000, length_us=1 << 45), 50)) <= 1 << 15
    assert len(sample_anchors(factories.generate_events(10))) == 0
