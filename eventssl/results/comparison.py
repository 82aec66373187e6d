"""The results of `compare`, `sweep`, and `pretrain` with `seeds`."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from .common import CommonReportKeys, SplitSummary


class ComparedRow(TypedDict):
    kind: str  # such as `kNN` or `fine-tuned`
    encoder: str  # its network, its neuron unless that is `lif`, and its method
    group: str  # of its runs
    data: str  # its name
    split: SplitSummary  # that was scored
    labels: int | None  # that each run used
    task: str  # of its runs
    metric: str  # the task's main result key, such as `top1`
    score: float  # that metric's mean over seeds
    top1: NotRequired[float]  # the same, for classification
    spread: float | None  # the standard deviation over seeds
    control: float | None  # the mean score of the better baseline: the untrained encoder or raw frames
    runs: list[str]  # their directories, one for each seed
    differences: dict[str, Any]  # its value of each setting or input in which the rows differ


class RunComparison(TypedDict):
    rows: list[ComparedRow]  # one for each set of runs that differ only in their seed
    same_split: bool  # all were scored on the same recordings
    repeated_runs: list[str]  # left out, because an earlier run of their row has the same seed


class CompareResult(CommonReportKeys, RunComparison):
    """Of `compare` and `sweep`."""


class SeedsResult(CompareResult):
    """Of `pretrain` with `seeds`. Without validation labels, it has no `rows`."""

    runs: list[str]  # each seed's directory
    controls: dict[str, float]  # each baseline's top-1, as a mean over the seeds
