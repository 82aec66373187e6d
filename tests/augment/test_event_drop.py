import torch

from tests.augment.helpers import draw_frames


def test_event_drop_only_removes_events_and_leaves_a_quarter_of_the_clips_unchanged():
    counts = torch.poisson(torch.ones(200, 10, 2, 20, 20))
    frames = draw_frames(counts, 10, policy="eventdrop")
    assert (frames <= counts).all()
    assert 0.15 < (frames == counts).flatten(1).all(1).float().mean() < 0.35
