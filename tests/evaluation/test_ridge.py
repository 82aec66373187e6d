import numpy as np
import pytest

from eventssl.evaluation.ridge import fit_cross_validated_ridge


def test_fit_recovers_a_linear_map():
    features = np.random.default_rng(0).normal(size=(200, 3))
    weight = np.array([[1, -2, 0.5], [0, 3, 1]])
    fit = fit_cross_validated_ridge(features, features @ weight.T + [4, -1], np.zeros(200))
    assert np.column_stack([fit.weight, fit.bias]) == pytest.approx(np.column_stack([weight, [4, -1]]), abs=1e-3)


def test_folds_do_not_reward_memorising_a_group():
    rng = np.random.default_rng(0)
    groups = np.tile(np.arange(20), 5)
    targets = rng.normal(size=(20, 1))[groups]
    fit = fit_cross_validated_ridge(rng.normal(size=(20, 50))[groups], targets, groups)
    assert np.square(fit.held_out_predictions - targets).mean() > targets.var() / 2
