"""The results of `pretrain`, `knn`, `explore` and `embed`."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from .common import (
    CommandOutput,
    CommonReportKeys,
    DataSummary,
    EncoderSummary,
    ScoreProvenance,
    Scores,
    SplitSummary,
    Suspect,
    TrainingSummary,
)


class ValidationProbeScores(Scores, total=False):
    """Pre-training's kNN on validation data if that has labels, and otherwise retrieval on training clips."""

    baselines: dict[str, Scores]  # the baselines' scores, by name
    encoder: EncoderSummary  # what was scored
    split: SplitSummary  # on which split


class CollapseCheck(TypedDict):
    """The final features of up to 256 training clips, before whitening; or the last step's, if those collapsed."""

    collapsed: bool  # whether `spread` is below 0.01 or `rank` below 2
    spread: float  # the RMS distance of the normalised features from their mean, from 0 to 1
    rank: float  # their effective rank


class PretrainResult(CommonReportKeys, TrainingSummary, ValidationProbeScores):
    data: DataSummary  # the first dataset
    collapse: NotRequired[CollapseCheck]  # whether the features collapsed, given at least 8 clips
    added: list[str]  # what the run adds to the paper's method
    group: str  # the same for runs that differ only in their seed
    seed: int  # of the run


class KnnScores(Scores):
    baselines: dict[str, Scores]  # the scores of the baselines `untrained` and `raw_frames`
    labels: NotRequired[int]  # the recordings that vote
    confusion: NotRequired[list[list[int]]]  # counts, with a row for each true class
    near_duplicates: NotRequired[list[dict[str, Any]]]  # pairs of recordings, if there are no labels


class KnnResult(CommonReportKeys, ScoreProvenance, KnnScores):
    relies_on: list[str]  # which of position, size and speed it needs to tell the classes apart
    group: str  # the same for runs that differ only in their seed


class Picked(TypedDict):
    file: str  # that has the clip
    start_s: float  # of the clip
    end_s: float  # of the clip
    reason: str  # `typical`, `unsure` or `test`


class ExploreResult(CommonReportKeys):
    data: DataSummary  # that was explored
    clips: int  # in all
    shown: int  # clips on the map
    labels: int  # that the data has
    clusters: list[float]  # each one's fraction of the clips
    picks: list[Picked]  # the clips to label
    suspects: list[Suspect]  # labels that may be wrong


class EmbedResult(CommandOutput):
    windows: NotRequired[int]  # that got a row
    recordings: int  # that were read
    dim: int  # of the features
    data: DataSummary  # that was embedded
    notes: list[str]  # about the data
