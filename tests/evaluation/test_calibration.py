import pytest
import torch

from eventssl.evaluation.calibration import fit_temperature


def test_fit_temperature_recovers_the_scale_of_overconfident_logits():
    true_logits = 2 * torch.randn(20_000, 5)
    labels = torch.multinomial(true_logits.softmax(1), 1)[:, 0]
    accuracy = (true_logits.argmax(1) == labels).float().mean().item()
    assert fit_temperature(3 * true_logits, accuracy) == pytest.approx(3, rel=0.05)
