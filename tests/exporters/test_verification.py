import copy

import pytest
import torch

from eventssl.exporters import verification
from eventssl.exporters.verification import compute_output_agreement, verify_export
from tests.exporters.helpers import FRAMES, build_calibrated_encoder


def test_compute_head_output_or_features_agreement_counts_changed_predictions_apart_from_near_ties():
    expected = torch.tensor([[40.0, 0], [0, 40], [1, 0], [0.1, 0]])
    actual = torch.tensor([[45.0, 5], [0, 40], [0, 1], [0, 0.1]])
    assert compute_output_agreement(expected, actual, are_logits=True) == pytest.approx((0.025, 0.5, 0.25), abs=0.02)
    assert compute_output_agreement(expected, expected.flip(0), are_logits=False).match_fraction == 0


def test_verify_export_raises_limits_for_network_that_is_sensitive_to_rounding(monkeypatch):
    model = build_calibrated_encoder(layers="32 " * 12)
    monkeypatch.setattr(verification, "_ROUNDING_NOISE", 1e-3)
    rounded = copy.deepcopy(model).requires_grad_(False)
    rounded.body[0].conv.weight.mul_(1.001)
    agreement, is_within_limits = verify_export(model, rounded.compute_head_output_or_features, FRAMES, 0.001)
    assert agreement.relative_error > 0.001
    assert is_within_limits
    assert not verify_export(model, lambda frames: 2 * model(frames), FRAMES, 0.001)[1]
