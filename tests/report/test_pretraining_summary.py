import pytest

from eventssl.evaluation.metrics import compute_wilson_interval
from eventssl.report.summary import summarize_result


def build_retrieval_scores(fraction):
    return {"retrieval": fraction, "retrieval_ci95": compute_wilson_interval(fraction, 500)}


@pytest.mark.parametrize(
    ("retrieval", "collapsed", "expected_outcome"),
    [  # Against 20% of 500, a two-proportion z-test at the 5% level rejects from 25.2% up and from 15.3% down.
        (0.26, False, "Pre-training helped,"),
        (0.24, False, "Pre-training shows no clear gain"),
        (0.16, False, "Pre-training shows no clear gain"),
        (0.14, False, "Pre-training has not helped"),
        (0.9, True, "Pre-training failed: the features collapsed."),
    ],
)
def test_outcome_follows_the_collapse_and_the_gap_to_the_strongest_baseline(retrieval, collapsed, expected_outcome):
    result = {
        **build_retrieval_scores(retrieval),
        "command": "pretrain",
        "tested": 500,
        "data": {"name": "hours", "notes": []},
        "baselines": {"untrained": build_retrieval_scores(0.2), "raw_frames": build_retrieval_scores(0.05)},
        "collapse": {"collapsed": collapsed, "spread": 0.5, "rank": 30},
    }
    summary = summarize_result(result)
    assert summary.headline.startswith(expected_outcome)
    assert ("did not collapse" in summary.headline) != collapsed
    assert [row[0] for row in summary.table.rows] == ["this model", "untrained encoder", "raw frames"]
