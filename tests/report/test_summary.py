import numpy as np
import pytest

from eventssl.evaluation.metrics import compute_accuracies_with_intervals
from eventssl.report.summary import get_evaluation_protocol_name, summarize_result


@pytest.mark.parametrize(
    ("command", "linear", "protocol_name"),
    [
        ("knn", False, "kNN"),
        ("pretrain", False, "validation kNN"),
        ("finetune", False, "fine-tuned"),
        ("finetune", True, "linear"),
        ("train", False, "from scratch"),
    ],
)
def test_summary_names_the_protocol_and_the_strongest_baseline(command, linear, protocol_name):
    labels = np.arange(100) % 2
    result = {
        **compute_accuracies_with_intervals(np.eye(2)[labels], labels),
        "command": command,
        "linear": linear,
        "data": {"name": "gestures", "classes": ["a", "b"], "notes": []},
        "split": {"name": "test"},
        "baselines": {
            "untrained": compute_accuracies_with_intervals(np.eye(2)[1 - labels], labels),
            "raw_frames": compute_accuracies_with_intervals(np.ones((100, 2)), labels),
        },
    }
    summary = summarize_result(result)
    assert get_evaluation_protocol_name(result) == protocol_name
    assert summary.headline == (
        f"Accuracy ({protocol_name}) is 100.0% on 100 test recordings of gestures "
        "(95% confidence interval 96.3-100.0%): "
        "50.0 points above raw frames (50.0%, the strongest baseline)."
    )
    assert any("eventssl sweep" in note for note in summary.notes) == (protocol_name == "fine-tuned")
