import pytest
import torch

from eventssl.evaluation.features import compute_collapse_metrics


def test_collapse_metrics_distinguish_constant_from_isotropic_features():
    assert compute_collapse_metrics(torch.ones(64, 16)) == pytest.approx({"spread": 0, "rank": 1}, abs=1e-3)
    assert compute_collapse_metrics(torch.randn(999, 16)) == pytest.approx({"spread": 1, "rank": 16}, rel=0.02)
