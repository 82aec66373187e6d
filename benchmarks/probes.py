"""The linear probe against scikit-learn, on generated features."""

import math
import time
import warnings

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from eventssl.evaluation.folds import RecordingLabelsAndGroups
from eventssl.evaluation.linear import PENALTIES, compute_held_out_loss, fit_logistic_regression

from .timing import TableRow


def generate_features(sample_count, width, class_count):
    """Return features and labels of overlapping classes. The variances decay by direction, as an encoder's do."""
    rng = np.random.default_rng(0)
    labels = np.arange(sample_count) % class_count
    centres = rng.standard_normal((class_count, width), np.float32) * 0.45 / np.arange(1, width + 1) ** 0.2
    points = (centres[labels] + rng.standard_normal((sample_count, width))) / np.arange(1, width + 1) ** 0.25
    return (points @ np.linalg.qr(rng.standard_normal((width, width)))[0]).astype(np.float32), labels


def fit_with_scikit_learn(features, labels, fold):
    """Return a prediction function. The penalties, fold and selection are eventssl's, and each fit is warm-started."""
    train_indices, eval_indices = fold
    mean = features.mean(0)
    scale = features.var(0).mean() ** 0.5
    features = (features - mean) / scale
    model = LogisticRegression(warm_start=True)
    best_loss = math.inf
    for penalty in PENALTIES:
        model.set_params(C=1 / (2 * penalty * len(train_indices))).fit(features[train_indices], labels[train_indices])
        logits = model.decision_function(features[eval_indices])
        loss = compute_held_out_loss(torch.from_numpy(logits), torch.from_numpy(labels[eval_indices]))
        if loss >= best_loss:
            break
        best_penalty = penalty
        best_loss = loss
        best_weights = model.coef_.copy(), model.intercept_.copy()
    model.coef_, model.intercept_ = best_weights
    model.set_params(C=1 / (2 * best_penalty * len(features))).fit(features, labels)
    return lambda queries: model.predict((queries - mean) / scale)


def fit_with_eventssl(features, labels, fold):
    label_set = RecordingLabelsAndGroups(labels, np.arange(len(features)), labels.max() + 1)
    weight, bias, _ = fit_logistic_regression(torch.from_numpy(features), label_set, [fold])
    return lambda queries: (torch.from_numpy(queries) @ weight.T + bias).argmax(1).numpy()


def benchmark_linear_probe(_, train_count=50_000, width=1024, class_count=1000):
    features, labels = generate_features(train_count + 10_000, width, class_count)
    fold = np.split(np.arange(train_count), [train_count * 4 // 5])
    times = []
    cells = []
    for fit_probe in (fit_with_eventssl, fit_with_scikit_learn):
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            predict_labels = fit_probe(features[:train_count], labels[:train_count], fold)
        times.append(time.perf_counter() - start)
        top1 = (predict_labels(features[train_count:]) == labels[train_count:]).mean()
        cells.append(f"{times[-1]:.1f} s, top-1 {top1:.1%}")
    title = f"linear probe: {train_count:,} x {width:,} features, {class_count:,} classes"
    yield TableRow(title, *cells, f"{times[1] / times[0]:.1f}x")
