import numpy as np
import pandas as pd
import pytest

import eventssl
from eventssl import EventSSLError
from tests import factories


def test_sweep_groups_seeds_resumes_and_can_be_compared(pretrained_run, classifier_run, two_class_dataset, tmp_path):
    rows = eventssl.sweep(pretrained_run, two_class_dataset, "sweep", labels=[4, "10%"], seeds=2, pick="typical")[
        "rows"
    ]
    assert len({tuple(pd.read_csv(f"{row['runs'][0]}/split.csv")["used"]) for row in rows}) == 1
    assert {(row["kind"], len(row["runs"])) for row in rows} == {("linear", 2), ("fine-tuned", 2), ("from scratch", 2)}
    for row in rows:
        scores = [pd.read_json(f"{run}/report.json", typ="series")["top1"] for run in row["runs"]]
        assert (row["top1"], row["spread"]) == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))

    assert eventssl.sweep(pretrained_run, two_class_dataset, "sweep", resume=True)["rows"] == rows
    other_dataset = factories.write_class_directories(tmp_path / "other", seed=9)
    with pytest.raises(EventSSLError, match="labelled_data was"):
        eventssl.sweep(pretrained_run, other_dataset, "sweep", resume=True)
    with pytest.raises(EventSSLError, match=r"supervised.epochs was 10"):
        eventssl.sweep(pretrained_run, two_class_dataset, "sweep", resume=True, epochs=3)

    assert eventssl.compare(["sweep", classifier_run])["same_split"]
    assert not eventssl.compare(["sweep", pretrained_run], "mixed")["same_split"]
    assert "different splits" in (tmp_path / "mixed/report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seeds": 0}, "`seeds` must be at least 1, got 0"),
        ({"seeds": 10**15}, "`seeds` must be from 1 to 1000"),
        ({"devices": 2}, "sweep requires devices=1, got 2"),
    ],
)
def test_sweep_names_an_invalid_argument(pretrained_run, two_class_dataset, arguments, message):
    with pytest.raises(EventSSLError, match=message):
        eventssl.sweep(pretrained_run, two_class_dataset, **arguments)
