import numpy as np
import pytest

from eventssl.data.clips.subject import NO_SUBJECT, locate_subject
from tests.data.clips.scenes import generate_noise, generate_ring, merge_events


def locate_in_events(events, sensor):
    return locate_subject(events.x.astype(np.int16), events.y.astype(np.int16), sensor)


@pytest.mark.parametrize(
    ("sensor", "centre", "radius", "noise_per_pixel"),
    [
        ((128, 128), (40, 90), 20, 0),
        ((128, 128), (40, 90), 20, 0.15),
        ((640, 480), (600, 50), 12, 0.3),
        ((1280, 720), (200, 500), 15, 0.15),
        ((1280, 720), (700, 350), 150, 0.01),
        ((5000, 3000), (4000, 100), 40, 0.001),
    ],
)
def test_box_fits_a_ring_at_any_scale_and_noise_level(sensor, centre, radius, noise_per_pixel):
    events = merge_events(generate_ring(centre, radius), generate_noise(sensor, noise_per_pixel))
    box, _ = locate_in_events(events, sensor)
    assert (box.x + box.width / 2, box.y + box.height / 2) == pytest.approx(centre, abs=0.15 * radius)
    # A ring's standard deviation is radius / sqrt(2), and a box is 4.4 standard deviations wide.
    assert (box.width, box.height) == pytest.approx([4.4 * radius / 2**0.5] * 2, rel=0.12)


@pytest.mark.parametrize("sensor", [(1, 1), (3, 200), (34, 34), (346, 260), (1280, 720)])
@pytest.mark.parametrize("noise_per_pixel", [0, 0.001, 0.1, 1])
def test_noise_has_no_subject(sensor, noise_per_pixel):
    for seed in range(3):
        assert locate_in_events(generate_noise(sensor, noise_per_pixel, seed), sensor)[0] == NO_SUBJECT


@pytest.mark.parametrize("sensor", [(128, 128), (640, 480)])
def test_hot_pixels_are_marked_and_leave_the_box_unchanged(sensor):
    clean = generate_ring((40, 90), 20)
    hot = generate_noise((1, 1), 450)
    hot = hot._replace(x=np.tile(np.int32([0, 127, 40]), 150), y=np.tile(np.int32([0, 5, 90]), 150))
    events = merge_events(clean, hot)
    box, is_hot = locate_in_events(events, sensor)
    assert box == locate_in_events(clean, sensor)[0]
    assert all(map(np.array_equal, events.select_rows(~is_hot), clean))
    assert locate_in_events(hot, sensor)[0] == NO_SUBJECT
