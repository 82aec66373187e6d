"""Ridge regression on frozen features, with a penalty that is chosen by cross-validation."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

_PENALTIES = (100, 10, 1, 0.1, 0.01, 0.001)  # in units of a sample's mean squared distance from the mean
_DEFAULT_PENALTY = 1  # for a single sample, which cannot be cross-validated
_FOLD_COUNT = 5


class RidgeFit(NamedTuple):
    weight: ndarray  # [outputs, D]
    bias: ndarray  # [outputs]
    held_out_predictions: ndarray  # [N, outputs], each from a fit without its own fold


def fit_cross_validated_ridge(features: ndarray, targets: ndarray, groups: ndarray) -> RidgeFit:
    """Fit `targets` [N, outputs] to `features` [N, D].

    Folds do not divide the `groups` [N]. With too few of those, they are contiguous blocks of the samples.
    """
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import GroupKFold, KFold, cross_val_predict

    features = features.astype(np.float64)
    unit = max(features.var(0).sum(), 1e-12)
    penalty: float = _DEFAULT_PENALTY
    predictions = targets
    if len(features) > 1:
        if len(np.unique(groups)) >= _FOLD_COUNT:
            folds = list(GroupKFold(_FOLD_COUNT).split(features, groups=groups))
        else:
            folds = list(KFold(min(_FOLD_COUNT, len(features))).split(features))
        candidates = {
            candidate: cross_val_predict(Ridge(candidate * unit), features, targets, cv=folds).reshape(targets.shape)
            for candidate in _PENALTIES
        }
        penalty, predictions = min(candidates.items(), key=lambda item: np.square(item[1] - targets).mean())
    ridge = Ridge(penalty * unit).fit(features, targets)
    return RidgeFit(ridge.coef_.reshape(targets.shape[1], -1), np.atleast_1d(ridge.intercept_), predictions)
