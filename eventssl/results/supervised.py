"""The results of `finetune`, `train` and `evaluate`."""

from typing import NotRequired

from typing_extensions import TypedDict

from .common import CommonReportKeys, FileOverlap, ScoreProvenance, Scores, Suspect, TrainingSummary
from .tasks import TaskScores


class BaselineScores(Scores, TaskScores, total=False):
    steps: int  # that its head was trained for, if the training loop trained it


class ClassifierScores(Scores, TaskScores, total=False):
    baselines: dict[str, BaselineScores]  # the baselines' scores, by name
    confusion: list[list[int]]  # counts, with a row for each true class
    no_score: str  # instead of the scores: why there are none, and how to get them


class PredictionRates(TypedDict):
    """A prediction is accepted if it is neither `idle` nor `unknown`. An idle one has no label, so it is an error."""

    top1: float  # the fraction with the correct label
    top1_ci95: list[float]  # its 95% interval, which allows for the correlation of a recording's windows
    tested: int  # the predictions that were scored
    mean_probability: float  # of the predicted class, and 0 if idle; it equals `top1` for a calibrated model
    idle: float  # the fraction that are idle
    unknown: float  # the fraction that are unknown
    wrong_accepted: float  # the fraction that are wrong, yet accepted


class AcceptanceRate(TypedDict):
    accepted: float  # the fraction that are neither `idle` nor `unknown`
    accepted_ci95: list[float]  # its 95% interval
    tested: int  # the predictions that were scored


class StressScores(TypedDict):
    clips: int  # in the random sample that was perturbed
    # for `none`, `shift`, `half_size`, `slow`, `fast`, `noise` and `hot_pixels`; None if it cannot be measured
    perturbations: dict[str, PredictionRates | None]
    noise_only: NotRequired[AcceptanceRate]  # of clips that hold only noise


class ClassifierResult(CommonReportKeys, ScoreProvenance, ClassifierScores, FileOverlap, TrainingSummary):
    """Of `finetune` and `train`, for any task."""

    task: str  # its name
    stress: NotRequired[StressScores]  # on a small sample of the test split
    pick: str  # how a budget of labels was chosen
    spread_over: NotRequired[int]  # the unlabelled clips that were given pseudo-labels
    relies_on: list[str]  # which of position, size and speed its targets depend on
    calibrated: NotRequired[bool]  # there were labels to calibrate the probabilities on
    suspects: NotRequired[list[Suspect]]  # labels that may be wrong
    linear: bool  # only the head was trained
    labels: int  # that it used, validation included
    validation_labels: int  # those among them that were not trained on
    group: str  # the same for runs that differ only in their seed
    seed: int  # of the run


class SegmentScores(TypedDict):
    true_events: int  # labelled spans that are not `background`
    predicted_events: int  # segments
    matched_events: int  # one-to-one pairs with equal labels and a temporal IoU of at least 0.5
    precision: float  # the fraction of the predicted events that are matched
    recall: float  # the fraction of the true events that are matched
    f1: float  # the harmonic mean of the two
    onset_error_s: float | None  # the mean absolute difference between a pair's starts
    onset_bias_s: float | None  # the mean difference; positive if predictions start late


class NovelClassScores(AcceptanceRate):
    classes: list[str]  # the labels that are not classes of the model
    windows: NotRequired[AcceptanceRate]  # the same for single windows


class EvaluationScores(ClassifierScores, total=False):
    """They count recordings or labelled spans, of the model's classes only. See `PredictionRates`."""

    mean_probability: float  # of the predicted class, and 0 if idle
    idle: float  # the fraction that are idle
    unknown: float  # the fraction that are unknown
    wrong_accepted: float  # the fraction that are wrong, yet neither idle nor unknown
    idle_by_class: list[int]  # the idle recordings of each class, which `confusion` leaves out
    windows: PredictionRates  # the same for single windows
    novel: NovelClassScores  # the recordings of other classes
    events: SegmentScores  # if the labels are spans of longer recordings
    stress: StressScores  # with `stress`


class EvaluateResult(CommonReportKeys, ScoreProvenance, EvaluationScores, FileOverlap):
    warnings: NotRequired[list[str]]  # such as of classes that are not scored
    task: str  # the model's
    classes: list[str]  # the model's, in the order of `confusion`
    group: str  # the same for models that differ only in their seed
