"""The result of `analyze`."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from .common import (
    CommonReportKeys,
    ScoreProvenance,
)


class OperationCounts(TypedDict):
    dense_macs: float  # multiply-accumulates for a clip, including those of zeros
    acs: float  # accumulates that spikes cause
    macs: float  # multiply-accumulates of inputs that are not spikes


class LayerOperations(OperationCounts):
    name: str  # of the layer


class SpikeActivitySummary(OperationCounts):
    layers: list[LayerOperations]  # the same for each layer
    firing_rates: dict[str, float]  # by layer
    energy_uj: float  # an estimate for a clip
    assumptions: str  # of that estimate


class AnalyzeResult(CommonReportKeys, ScoreProvenance, SpikeActivitySummary):
    tested: int  # the recordings that were measured
    # a classifier's `top1` and its `spread`, at each `deviation` of weight noise
    noise: NotRequired[list[dict[str, float]]]
    # a classifier's top `eigenvalues`, `trace` and `trace_error`, on that many `clips`
    hessian: NotRequired[dict[str, Any]]
