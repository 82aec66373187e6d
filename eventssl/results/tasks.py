"""The scores and the predictions of the tasks other than classification."""

from .localization import DetectionScores, KeypointScores, LocalizationPredictionKeys


class TaskScores(KeypointScores, DetectionScores, total=False):
    """A result has the keys of its own task."""

    f1: float  # multilabel: over all pairs of a recording and a class, at a probability of 0.5
    mae: float  # regression: the mean absolute error, in the labels' unit
    rmse: float  # regression: the root mean squared error
    r2: float | None  # regression: the coefficient of determination; None if all targets are equal
    auroc: float  # anomaly: the area under the ROC curve
    true_positive_rate: float  # anomaly: the fraction of anomalous recordings that score above 1
    false_positive_rate: float  # anomaly: the fraction of normal recordings that score above 1


class TaskPredictionKeys(LocalizationPredictionKeys, total=False):
    """A row has the keys of its model's task."""

    labels: list[str] | None  # multilabel: the classes whose `probabilities` exceed 0.5
    value: float | None  # regression: in the labels' unit
    anomaly_score: float | None  # anomaly: about 5% of normal clips score above 1
