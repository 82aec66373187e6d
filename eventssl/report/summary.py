"""Summarise a result as a headline, a table and notes. The terminal, notebooks and the HTML page all start with these.

`_RESULT_KINDS` is the only place in `report` that depends on which command produced a result.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from . import command_summaries, evaluation_summaries, model_summary, pretraining_summary, score_summaries
from .formatting import AnyResult, ResultSummary


class _ResultSummarizer(NamedTuple):
    summarize: Callable[[AnyResult], ResultSummary]
    protocol_name: str = ""  # how its accuracy was measured; empty if it has no accuracy of its own


def _create_accuracy_result_summarizer(protocol_name: str, advice: Sequence[str] = ()) -> _ResultSummarizer:
    summarize = partial(score_summaries.summarize_single_run_scores, protocol_name=protocol_name, advice=advice)
    return _ResultSummarizer(summarize, protocol_name)


_SWEEP_ADVICE = "To see what pre-training added, `eventssl sweep` trains from scratch on the same labels."
_RESULT_KINDS = {
    "analyze": _ResultSummarizer(command_summaries.summarize_analysis),
    "cache": _ResultSummarizer(command_summaries.summarize_caches),
    "compare": _ResultSummarizer(score_summaries.summarize_comparison),
    "download": _ResultSummarizer(command_summaries.summarize_download),
    "embed": _ResultSummarizer(command_summaries.summarize_embedding),
    "evaluate": _ResultSummarizer(evaluation_summaries.summarize_evaluation, "evaluated"),
    "explore": _ResultSummarizer(command_summaries.summarize_exploration),
    "export": _ResultSummarizer(command_summaries.summarize_export),
    "finetune": _create_accuracy_result_summarizer("fine-tuned", [_SWEEP_ADVICE]),
    "inspect": _ResultSummarizer(command_summaries.summarize_inspection),
    "knn": _create_accuracy_result_summarizer("kNN"),
    "linear": _create_accuracy_result_summarizer("linear"),
    "model": _ResultSummarizer(model_summary.summarize_model),
    "predict": _ResultSummarizer(command_summaries.summarize_predictions),
    "pretrain": _ResultSummarizer(pretraining_summary.summarize_pretraining, pretraining_summary.PROTOCOL_NAME),
    "seeds": _ResultSummarizer(score_summaries.summarize_seed_runs),
    "simulate": _ResultSummarizer(command_summaries.summarize_simulation),
    "sweep": _ResultSummarizer(score_summaries.summarize_comparison),
    "train": _create_accuracy_result_summarizer("from scratch"),
}


def _get_result_summarizer(result: AnyResult) -> _ResultSummarizer:
    """A result's kind is its `command`, except that a linear probe and an inspected model are kinds of their own."""
    if result["command"] == "inspect" and "model" in result:
        return _RESULT_KINDS["model"]
    return _RESULT_KINDS["linear" if result.get("linear") else result["command"]]


def summarize_result(result: AnyResult) -> ResultSummary:
    return _get_result_summarizer(result).summarize(result)


def get_evaluation_protocol_name(result: AnyResult) -> str:
    """Return how the result's accuracy was measured, such as "kNN" or "fine-tuned"."""
    return _get_result_summarizer(result).protocol_name
