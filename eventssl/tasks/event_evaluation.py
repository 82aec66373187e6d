"""Event-level evaluation: the segments that are predicted in continuous recordings, against their labelled spans."""

from collections import defaultdict
from collections.abc import Sequence

from ..data.event_ranges import EventStatisticsTable
from ..data.recording import Recording
from ..results import Prediction, SegmentScores
from .segments import Segment, compute_segment_scores, merge_windows_into_segments

_WINDOW_TOLERANCE_US = 1000  # label tables round their times


def list_event_spans(recordings: Sequence[Recording], classes: Sequence[str], window_us: int) -> list[Recording]:
    """Return the annotated spans of `classes` among `recordings`.

    There are none if each is one window of `window_us` long, since such spans are samples, as `explore` picks them.
    """
    spans = {r: r.span for r in recordings if r.span and not r.span.is_implicit and r.label in classes}
    are_samples = all(span.stop_us - span.start_us <= window_us + _WINDOW_TOLERANCE_US for span in spans.values())
    return [] if are_samples else list(spans)


def score_predicted_events(
    predictions: Sequence[Prediction], spans: Sequence[Recording], statistics: EventStatisticsTable
) -> SegmentScores:
    """Match the segments of each prediction to the parts of the labelled `spans` that lie within its windows.

    Args:
        predictions: of continuous intervals that do not overlap, with their windows.
        spans: the true events.
        statistics: of the sources of `spans`.
    """
    events_by_file = defaultdict(list)
    for span, (_, start_us, stop_us) in zip(spans, statistics.get_event_ranges(spans).tolist(), strict=True):
        events_by_file[str(span.source)].append(Segment(span.label or "", start_us / 1e6, stop_us / 1e6))
    pairs = []
    for prediction in predictions:
        if windows := prediction.get("windows"):
            start_s = windows[0]["start_s"]
            end_s = windows[-1]["end_s"]
            true_events = [
                event._replace(start_s=max(event.start_s, start_s), end_s=min(event.end_s, end_s))
                for event in events_by_file[prediction["file"]]
                if event.start_s < end_s and event.end_s > start_s
            ]
            pairs.append((true_events, merge_windows_into_segments(windows)))
    return compute_segment_scores(pairs)
