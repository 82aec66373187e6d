import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from eventssl.evaluation.metrics import compute_accuracies_with_intervals, compute_confusion_matrix


def test_metrics_match_scikit_learn_and_scipy():
    rng = np.random.default_rng(0)
    labels = rng.integers(7, size=400)
    scores = rng.random((400, 7)) + 0.4 * np.eye(7)[labels]
    predictions = scores.argmax(1)
    accuracies = compute_accuracies_with_intervals(scores, labels)
    expected_interval = binomtest((predictions == labels).sum(), 400).proportion_ci(method="wilson")
    assert accuracies["balanced"] == pytest.approx(metrics.balanced_accuracy_score(labels, predictions))
    assert accuracies["top5"] == metrics.top_k_accuracy_score(labels, scores, k=5)
    assert accuracies["top1_ci95"] == pytest.approx(expected_interval)
    assert compute_confusion_matrix(scores, labels) == metrics.confusion_matrix(labels, predictions).tolist()
