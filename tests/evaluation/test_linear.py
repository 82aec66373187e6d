import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from eventssl.evaluation import linear
from eventssl.evaluation.folds import RecordingLabelsAndGroups
from tests.evaluation.synthetic_features import generate_overlapping_classes


def test_logistic_regression_matches_scikit_learn(monkeypatch):
    monkeypatch.setattr(linear, "PENALTIES", (1e-2,))
    features, labels = generate_overlapping_classes()
    train_features = features[:300]
    label_set = RecordingLabelsAndGroups(labels[:300], np.arange(300), 7)
    weight, bias, _ = linear.fit_logistic_regression(torch.from_numpy(train_features), label_set, [])
    variance = train_features.var(0).mean()
    reference = LogisticRegression(C=1 / (2e-2 * 300 * variance), tol=1e-6, max_iter=999)
    expected = reference.fit(train_features, label_set.labels).predict_proba(features)
    assert np.allclose((torch.from_numpy(features) @ weight.T + bias).softmax(1), expected, atol=5e-3)
