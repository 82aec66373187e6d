"""The summary of `pretrain`, which starts with its outcome: whether it helped, and whether the features collapsed."""

from ..console import format_count_with_noun
from .formatting import AnyResult, ResultSummary, get_clip_or_window_noun, is_difference_significant
from .score_summaries import build_run_notes, find_strongest_baseline, summarize_single_run_scores

PROTOCOL_NAME = "validation kNN"
_RETRIEVAL_NOTE = (
    "Retrieval needs no labels: it is how often a distorted view of a training {noun} finds another view of the same "
    "one. Chance is {chance:.1%}. It measures invariance to the distortions, not accuracy. For that, "
    "label a few {noun}s with `eventssl explore`."
)


def _format_pretraining_outcome(result: AnyResult) -> str:
    if result["collapse"]["collapsed"]:
        return "Pre-training failed: the features collapsed."
    metric = "top1" if "top1" in result else "retrieval"
    _, baseline = find_strongest_baseline(result, metric)
    if not is_difference_significant(result, baseline, metric):
        return "Pre-training shows no clear gain yet, but the features did not collapse."
    if result[metric] > baseline[metric]:
        return "Pre-training helped, and the features did not collapse."
    return "Pre-training has not helped yet, but the features did not collapse."


def _describe_collapse(result: AnyResult, noun: str) -> str:
    from ..evaluation.label_free import MIN_RANK, MIN_SPREAD  # It imports torch, which `cache` must not wait for.

    collapse = result["collapse"]
    text = (
        f"The final features have a spread of {collapse['spread']:.3f} and an effective rank of "
        f"{collapse['rank']:.1f}. A spread below {MIN_SPREAD} or a rank below {MIN_RANK} is a collapse"
    )
    if collapse["collapsed"]:
        return f"{text}: all {noun}s look alike to the encoder, so do not use it."
    if any("collapsed" in warning for warning in result.get("warnings", ())):
        return f"{text}. The warning of a collapse below is from a training step, and the final features recovered."
    return f"{text}."


def summarize_pretraining(result: AnyResult) -> ResultSummary:
    """A result has no `collapse` if it has very few clips, or is from a release before 0.3.0."""
    noun = get_clip_or_window_noun(result["data"])
    if "baselines" not in result:
        headline = (
            f"Pre-trained on {format_count_with_noun(result['clips'], noun)} of {result['data']['name']}, with no "
            "score. `eventssl knn` shows whether it helped, and `eventssl explore` what to label."
        )
        return ResultSummary(headline, None, build_run_notes(result))
    summary = summarize_single_run_scores(result, PROTOCOL_NAME)
    if "collapse" not in result:
        return summary
    notes = [_describe_collapse(result, noun)]
    if "retrieval" in result:
        notes.append(_RETRIEVAL_NOTE.format(noun=noun, chance=1 / result["tested"]))
    return summary._replace(
        headline=f"{_format_pretraining_outcome(result)} {summary.headline}", notes=[*notes, *summary.notes]
    )
