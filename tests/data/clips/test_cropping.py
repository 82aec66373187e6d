import numpy as np
import pytest

from eventssl.data.clips import event_buffer
from eventssl.data.clips.cropping import compute_crop_region, create_event_counter
from eventssl.data.clips.subject import Box, locate_subject
from eventssl.data.framing import Framing
from tests.data.clips.scenes import DURATION_US, generate_noise, generate_ring, merge_events

FRAMING = Framing(steps=2, size=32, bins_per_step=1, find_subject=True)


def count_frames(events, sensor, framing=FRAMING, chunk_count=1):
    counter = create_event_counter(framing)
    for indices in np.array_split(np.arange(len(events.t)), chunk_count):
        counter.add_events(events.select_rows(indices), sensor, 0, DURATION_US, len(events.t))
    counter.finish_clip()
    return counter.flush_dense_counts().reshape(framing.shape)


def test_small_subject_on_a_large_sensor_gets_the_frames_of_a_large_one():
    large = count_frames(generate_ring((64, 64), 35), (128, 128))
    small = count_frames(merge_events(generate_ring((1100, 90), 18), generate_noise((1280, 720), 0.1)), (1280, 720))
    assert np.corrcoef(large.sum((0, 1)).ravel(), small.sum((0, 1)).ravel())[0, 1] > 0.85


def test_min_crop_of_one_gives_the_frames_of_the_whole_sensor():
    events = generate_ring((40, 90), 20)
    expected = count_frames(events, (128, 128), FRAMING.model_copy(update={"find_subject": False}))
    assert np.array_equal(count_frames(events, (128, 128), FRAMING.model_copy(update={"min_crop": 1})), expected)


@pytest.mark.parametrize(
    ("subject", "min_crop", "expected"),
    [
        (Box(100, 100, 40, 20), 0, (100, 90, 40, 40)),
        (Box(-10, 0, 40, 20), 0, (-10, -10, 40, 40)),
        (Box(100, 100, 2, 2), 0, (93, 93, 16, 16)),
        (Box(300, 200, 40, 20), 0.25, (240, 130, 160, 160)),
        (Box(50, 100, 500, 300), 0, (50, 10, 500, 480)),
        (Box(50, 100, 700, 500), 0, (0, 0, 640, 480)),
    ],
)
def test_crop_region(subject, min_crop, expected):
    assert compute_crop_region(subject, (640, 480), FRAMING.model_copy(update={"min_crop": min_crop})) == expected


def test_clip_beyond_the_buffer_is_sampled_evenly_however_it_is_chunked(monkeypatch):
    events = generate_ring((40, 90), 20)
    expected = count_frames(events.select_rows(slice(None, None, 4)), (128, 128))
    monkeypatch.setattr(event_buffer, "MAX_BUFFERED_EVENTS", 1500)
    for chunk_count in 1, 7:
        assert np.array_equal(count_frames(events, (128, 128), chunk_count=chunk_count), expected)


def test_frames_do_not_depend_on_the_previous_clip():
    whole = generate_noise((128, 128), 0.2)
    clips = [whole, whole, generate_ring((40, 90), 20), generate_ring((60, 60), 9), whole]
    counter = create_event_counter(FRAMING)
    for events in clips:
        counter.add_events(events, (128, 128), 0, DURATION_US, len(events.t))
        counter.finish_clip()
        assert np.array_equal(counter.flush_dense_counts(), count_frames(events, (128, 128)).ravel())


@pytest.mark.parametrize("by", ["time", "count"])
@pytest.mark.parametrize("time_scale", [1, 100_000])
def test_cropped_frames_equal_those_of_the_regions_events_without_hot_pixels(by, time_scale):
    framing = FRAMING.model_copy(update={"by": by})
    hot = generate_noise((1, 1), 300)
    hot = hot._replace(x=hot.x + 20, y=hot.y + 90)
    clean = merge_events(generate_ring((20, 90), 15), generate_noise((128, 128), 0.02))
    clean = clean.select_rows((clean.x != 20) | (clean.y != 90))
    events = merge_events(clean, hot)
    subject, _ = locate_subject(events.x.astype(np.int16), events.y.astype(np.int16), (128, 128))
    region = compute_crop_region(subject, (128, 128), framing)
    frames = []
    for find_subject, clip, canvas in (True, events, (128, 128)), (False, clean.crop_to_region(region), region[2:]):
        counter = create_event_counter(framing.model_copy(update={"find_subject": find_subject}))
        counter.add_events(clip._replace(t=clip.t * time_scale + 7), canvas, 7, DURATION_US * time_scale, len(clip.t))
        counter.finish_clip()
        event_count = counter.event_count
        frames.append(counter.flush_dense_counts())
        assert 4000 <= event_count == frames[-1].sum() < len(clean.t)
    assert np.array_equal(*frames)
