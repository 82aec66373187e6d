"""The parts that the results of several commands share."""

from typing import NotRequired

from typing_extensions import TypedDict


class FileCounts(TypedDict):
    found: int  # files in the dataset
    used: int  # recordings and tables
    passed_over: int  # files that are skipped, such as side files
    problems: int  # files that look like events and cannot be read


class DatasetDecisionsSummary(TypedDict):
    files: FileCounts  # the number with each role
    decisions: list[dict[str, str]]  # each with its `subject`, `value` and `source`


class InspectedData(DatasetDecisionsSummary):
    name: str  # of the directory or the file
    kind: str | None  # the registered dataset and its variant, if it is one
    sensor: str  # its size, and any region
    notes: list[str]  # warnings and remarks about the data


class WindowSummary(TypedDict):
    window_ms: float  # a window's length
    used: int  # windows
    left_out: int  # as idle, or by `max_windows`


class DataSummary(InspectedData):
    windows: WindowSummary | None  # None if recordings are taken whole
    classes: list[str]  # their names, in the order of their indices
    recordings: dict[str, int]  # in each split


class EncoderSummary(TypedDict):
    name: str  # its network
    neuron: str | None  # the kind, if it is one of our spiking networks
    method: str  # how it was last trained
    lineage: str  # the same for encoders that differ only in their seed


class SplitSummary(TypedDict):
    name: str  # such as `test`, `validation` or `cross-validation`
    fingerprint: str  # of the scored recordings' events and labels
    untested_classes: NotRequired[list[str]]  # those with no scored recording, if there are any


class ScoreProvenance(TypedDict):
    """The encoder, data and split that a score refers to."""

    encoder: EncoderSummary  # what was scored
    data: DataSummary  # on which data
    split: SplitSummary  # on which split


class AccuraciesWithIntervals(TypedDict):
    top1: float
    top5: float
    balanced: float
    top1_ci95: list[float]
    top5_ci95: list[float]
    balanced_ci95: list[float]
    tested: int


class Scores(TypedDict, total=False):
    """It has accuracies where there are labels, and `retrieval` where there are none."""

    top1: float  # the fraction of recordings that are classified correctly
    top5: float  # the fraction whose class is among the five most probable
    balanced: float  # the mean of the classes' top-1
    top1_ci95: list[float]  # its 95% interval
    top5_ci95: list[float]  # its 95% interval
    balanced_ci95: list[float]  # its 95% interval
    tested: int  # the recordings that were scored
    k: int  # kNN's neighbours
    by_k: dict[str, float]  # top-1 for each k
    retrieval: float  # the fraction of views whose nearest neighbour is the other view of their recording
    retrieval_ci95: list[float]  # its 95% interval
    readout: str  # the readout of a baseline's features


class CommandOutput(TypedDict):
    command: str  # that produced the result
    out: str  # the directory or file that it wrote


class CommonReportKeys(CommandOutput):
    format_version: int  # of `report.json`


class TrainingSummary(TypedDict, total=False):
    steps: int  # updates of the weights
    epochs: float  # passes over the training clips
    minutes: float  # of training
    clips: int  # that it trained on
    device: str  # that it trained on
    kernels: str  # `numba`, `triton` or `reference`
    warnings: list[str]  # such as of collapsed features
    invariant_to: list[str]  # the invariances that the views used
    time_crop: float  # of the views, after they were adapted to the data
    loss: float  # at the end
    spread: float  # of the features, from 0 if they have collapsed to 1
    rank: float  # the features' effective rank
    firing_rate: float  # the layers' mean
    val_top1: float  # of the classifier that was kept
    chosen_step: int  # at which that classifier was kept


class Suspect(TypedDict):
    """A label that its nearest neighbours contradict."""

    file: str  # that has the label
    start_s: float  # of its span
    end_s: float  # of its span
    label: str  # as it was given
    suggested: str  # the neighbours' label
    support: float  # the fraction of their vote that goes to `label`


class FileOverlap(TypedDict, total=False):
    tested_files: int  # that the test recordings come from
    shared_files: int  # those among them of which another part was trained on
