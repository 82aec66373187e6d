import numpy as np
import pytest
from scipy.stats import binomtest

from eventssl.evaluation.prediction_scores import PredictionScorer, compute_clustered_interval

IDLE_ROW = {"idle": True, "unknown": False, "label": None, "probability": None, "probabilities": None}


def build_row(label, probability, unknown=False):
    probabilities = {name: probability if name == label else 1 - probability for name in "ab"}
    return {**IDLE_ROW, "idle": False, "unknown": unknown, "label": label, "probabilities": probabilities}


ROWS = [
    build_row("a", 0.9),
    build_row("a", 0.7, unknown=True),
    build_row("b", 0.8),
    build_row("b", 0.6, True),
    IDLE_ROW,
]


def test_idle_is_an_error_and_unknown_keeps_its_label():
    rates = PredictionScorer(["a", "b"]).compute_prediction_rates(ROWS, np.zeros(5, int), np.arange(5))
    assert rates.pop("top1_ci95") == pytest.approx(binomtest(2, 5).proportion_ci(method="wilson"))
    expected = {"top1": 0.4, "tested": 5, "mean_probability": 0.6, "idle": 0.2, "unknown": 0.4, "wrong_accepted": 0.2}
    assert rates == pytest.approx(expected)
    assert PredictionScorer(["a", "b"]).compute_acceptance_rate(ROWS, np.arange(5))["accepted"] == 0.4


def test_background_is_correct_for_an_idle_row_and_is_never_accepted():
    scorer = PredictionScorer(["a", "b"], background_class="b")
    rates = scorer.compute_prediction_rates(ROWS, np.ones(5, int), np.arange(5))
    assert (rates["top1"], rates["wrong_accepted"]) == (0.6, 0.2)
    assert scorer.compute_acceptance_rate(ROWS, np.arange(5))["accepted"] == 0.2


def test_copies_of_a_value_do_not_narrow_the_interval():
    values = np.arange(20) < 15
    interval = compute_clustered_interval(values.repeat(50), np.arange(20).repeat(50))
    assert interval == pytest.approx(binomtest(15, 20).proportion_ci(method="wilson"))


@pytest.mark.parametrize(("concentration", "max_width"), [(1, 0.6), (1000, 0.2)])
def test_interval_covers_the_mean_of_correlated_values(concentration, max_width):
    rng = np.random.default_rng(0)
    cluster_indices = np.arange(8).repeat(30)
    rates = rng.beta(0.7 * concentration, 0.3 * concentration, (300, 8))
    samples = rng.random((300, 240)) < rates[:, cluster_indices]
    lower, upper = np.array([compute_clustered_interval(sample, cluster_indices) for sample in samples]).T
    assert ((lower < 0.7) & (upper > 0.7)).mean() > 0.92
    assert np.median(upper - lower) < max_width
