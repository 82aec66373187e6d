import math
from itertools import groupby

import pytest
from torch.optim.optimizer import register_optimizer_step_pre_hook

import eventssl


def test_learning_rates_warm_up_and_decay_but_the_predictor_rate_is_constant(two_class_dataset):
    settings = {"max_steps": 20, "warmup": 0.25, "lr": 0.1, "muon_lr": 0.3, "predictor_lr": 0.01}
    rates = []

    def record_rates(optimizer, *_):
        rates.append([group["lr"] for group in optimizer.param_groups])

    with register_optimizer_step_pre_hook(record_rates):
        eventssl.pretrain(two_class_dataset, recipe="debug", set={"pretrain": settings})
    factors = [min(1, step / 5 + 0.02) * math.cos(math.pi * step / 40) ** 2 for step in range(20)]
    rates_by_step = [row for row, _ in groupby(rates)]  # `Muon.step` also calls `AdamW.step`, and so the hook.
    assert rates_by_step == [pytest.approx([0.3 * factor, 0.1 * factor, 0.01]) for factor in factors]
