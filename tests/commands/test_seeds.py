import json
from pathlib import Path

import pandas as pd
import pytest

import eventssl
from eventssl import EventSSLError


def test_seeds_match_separate_runs_and_report_their_mean(two_class_dataset, pretrained_run):
    with pytest.raises(EventSSLError, match="absent"):
        eventssl.pretrain("absent", "runs", recipe="debug", seeds=2)
    eventssl.pretrain(two_class_dataset, "runs", recipe="debug", seeds=1)
    result = eventssl.pretrain(out="runs", seeds=2, resume=True)
    first, second, separate = (eventssl.load_encoder(run) for run in (*result["runs"], pretrained_run))
    assert next(first.parameters()).equal(next(separate.parameters()))
    assert not next(first.parameters()).equal(next(second.parameters()))
    scores = pd.Series([json.loads(Path(run, "report.json").read_text())["top1"] for run in result["runs"]])
    (row,) = eventssl.compare("runs")["rows"]
    assert [row] == result["rows"]
    assert (row["top1"], row["spread"]) == pytest.approx((scores.mean(), scores.std()))
    assert f"{result['controls']['untrained']:.1%} for the untrained encoder" in result._repr_html_()
    with pytest.raises(EventSSLError, match="such as runs/seed0"):
        eventssl.knn("runs", two_class_dataset)


def test_seeds_without_labels_list_their_runs(two_class_dataset):
    result = eventssl.pretrain(two_class_dataset / "train/across", "runs", recipe="debug", seeds=2, set=["seed=5"])
    assert (result["runs"], result["rows"]) == (["runs/seed5", "runs/seed6"], [])
    assert json.loads(Path("runs/seed6/report.json").read_text())["seed"] == 6
    with pytest.raises(EventSSLError, match="seed was 5 and is now 0"):
        eventssl.pretrain(out="runs", seeds=2, seed=0, resume=True)
