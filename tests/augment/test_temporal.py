import torch

from eventssl.augment.settings import ViewSettings
from eventssl.augment.views import Views
from tests.augment.helpers import draw_frames


def make_bitmask_counts(clip_count):
    """Return clips whose bin i holds 2**i, so that a frame's value is the bitmask of the bins that it sums."""
    return (2.0 ** torch.arange(12)).view(1, 12, 1, 1, 1).expand(clip_count, -1, 2, 1, 1)


def collect_bitmasks(frames):
    return {tuple(row) for row in frames[:, :, 0, 0, 0].tolist()}


def test_time_crop_gives_adjacent_frames_of_equal_duration():
    expected = {
        tuple((2**length - 1) << start + length * frame for frame in range(3))
        for length in (2, 3, 4)
        for start in range(13 - 3 * length)
    }
    assert collect_bitmasks(draw_frames(make_bitmask_counts(300), 3, time_crop=0.5)) == expected


def test_partial_view_is_aligned_with_the_stack_unless_time_is_cropped():
    counts = make_bitmask_counts(200)
    aligned = Views(ViewSettings(policy="none", part=0.3), stack=2)
    cropped = aligned.changed(time_crop=0.9)
    assert collect_bitmasks(aligned(counts, 6)) == {(3 << start, 12 << start) for start in (0, 4, 8)}
    assert collect_bitmasks(cropped(counts, 6)) == {(3 << start, 12 << start) for start in range(9)}


def test_speed_sums_from_one_bin_to_as_many_as_the_clip_holds():
    frames = Views().changed(policy="none", part=0.5, speed=(0.33, 3))(torch.ones(200, 12, 2, 4, 4), 4)
    assert frames.shape[1] == 2
    assert frames.unique().tolist() == [1, 2, 3, 4, 5, 6]
