import pytest
import torch
from torch import nn
from torch.testing import assert_close

from eventssl.training.muon import Muon


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="needs torch.optim.Muon, from torch 2.9")
@pytest.mark.parametrize("shape", [(16, 4, 3, 3), (48, 2, 3, 3)])
def test_muon_matches_torch_muon_for_weights_and_adamw_for_the_rest(shape):
    initial_weight = torch.randn(shape)
    initial_bias = torch.randn(5)
    weight = nn.Parameter(initial_weight.clone())
    bias = nn.Parameter(initial_bias.clone())
    expected_weight = nn.Parameter(initial_weight.flatten(1).clone())
    expected_bias = nn.Parameter(initial_bias.clone())
    options = {"lr": 0.1, "weight_decay": 0.2}
    optimizers = [
        Muon([{"params": [weight], "muon": True}, {"params": [bias]}], **options),
        torch.optim.Muon([expected_weight], momentum=0.9, **options),
        torch.optim.AdamW([expected_bias], **options),
    ]
    for _ in range(4):
        for actual, expected in ((weight, expected_weight), (bias, expected_bias)):
            actual.grad = torch.randn(actual.shape)
            expected.grad = actual.grad.view(expected.shape).clone()
        for optimizer in optimizers:
            optimizer.step()
    total_update = expected_weight.view(shape) - initial_weight * 0.98**4
    assert (weight - expected_weight.view(shape)).norm() < 0.03 * total_update.norm()  # Both iterate in bfloat16.
    assert_close(bias, expected_bias)


def test_muon_unscales_gradients_and_skips_an_overflow():
    overflow_step = 2
    state_dicts = []
    for is_scaled in (False, True):
        torch.manual_seed(0)
        layer = nn.Linear(6, 4)
        scaler = torch.amp.GradScaler("cpu", 1024, enabled=is_scaled)
        optimizer = Muon([{"params": [layer.weight], "muon": True}, {"params": [layer.bias]}], lr=0.1, weight_decay=0.1)
        for step, x in enumerate(torch.randn(4, 5, 6)):
            if step == overflow_step and not is_scaled:
                continue
            optimizer.zero_grad()
            scaler.scale(layer(x).square().mean() * (torch.inf if step == overflow_step else 1)).backward()
            scaler.step(optimizer)
            scaler.update()
        state_dicts.append(layer.state_dict())
    assert_close(*state_dicts)
    assert optimizer._step_supports_amp_scaling  # Otherwise the scaler would synchronise to decide whether to step.
