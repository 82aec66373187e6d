import math

import pytest
import torch

from tests.augment.helpers import draw_frames


def test_drop_only_removes_events_at_the_expected_rate():
    counts = torch.poisson(torch.ones(200, 2, 2, 16, 16))
    frames = draw_frames(counts, 2, drop=0.6)
    assert (frames <= counts).all()
    log_uniform_mean = (1 - 0.4) / math.log(1 / 0.4)  # of a kept fraction from 0.4 to 1
    assert frames.sum() / counts.sum() == pytest.approx(log_uniform_mean, abs=0.03)


def test_equalize_hides_a_difference_in_density_from_the_sparsest_views():
    rates = torch.tensor([1.0, 4.0]).repeat(200)
    counts = torch.poisson(rates.view(-1, 1, 1, 1, 1).expand(-1, 2, 2, 16, 16))

    def measure_minimum_count_ratio(equalize):
        totals = draw_frames(counts, 2, drop=0.9, equalize=equalize).sum((1, 2, 3, 4))
        return (totals[1::2].min() / totals[::2].min()).item()

    assert measure_minimum_count_ratio(equalize=False) == pytest.approx(4, rel=0.3)
    assert measure_minimum_count_ratio(equalize=True) == pytest.approx(1, rel=0.3)


def test_contrast_scales_regions_and_polarities_within_its_bounds_and_adds_no_events_to_empty_pixels():
    counts = torch.full((200, 2, 2, 16, 16), 1000.0)
    counts[..., 0] = 0
    frames = draw_frames(counts, 2, contrast=0.5)
    assert frames.equal(frames.round())
    assert not frames[..., 0].any()
    log_gains = (frames[..., 1:] / 1000).log()
    assert 0.6 < log_gains.abs().max() < 0.76  # 0.5 for the region, and 0.25 for the polarity
    polarity_differences = log_gains[:, :, 0] - log_gains[:, :, 1]
    assert 0.4 < polarity_differences.abs().max() < 0.51
    assert polarity_differences.flatten(1).std(1).max() < 0.01
