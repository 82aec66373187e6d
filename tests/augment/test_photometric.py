import pytest
import torch

from tests.augment.helpers import draw_frames


def test_photometric_jitter_gives_fractional_values_with_the_same_mean():
    frames = draw_frames(torch.poisson(torch.ones(200, 10, 2, 20, 20)), 10, policy="photometric")
    assert not frames.equal(frames.round())
    assert frames.mean() == pytest.approx(1, abs=0.1)
