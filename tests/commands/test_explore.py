import shutil
from pathlib import Path

import pandas as pd
import pytest

import eventssl
from eventssl import EventSSLError


def test_labelled_picks_train_a_classifier_that_picks_new_clips(long_recordings, tmp_path):
    data, _, pretrain_result = long_recordings
    eventssl.explore(pretrain_result["out"], data, "first", pick=40)
    first_picks = pd.read_csv("first/picks.csv")
    labels = (first_picks["start_s"] * 2 // 1 % 2).map({0: "across", 1: "upright"})
    first_picks.assign(label=labels).to_csv("labels.csv", index=False)
    classifier = eventssl.finetune(pretrain_result["out"], data, linear=True, label_file="labels.csv")
    assert (classifier["labels"], classifier["tested"], classifier["top1"]) == (32, 8, 1)
    second_picks = pd.DataFrame(eventssl.explore(classifier["out"], data, "second", pick=20)["picks"])
    assert pd.read_csv("second/picks.csv")["label"].fillna("").tolist()[:20] == [""] * 20
    assert sorted(pd.read_csv("second/picks.csv")["label"][20:]) == sorted(labels)
    assert second_picks["reason"].value_counts().to_dict() == {"typical": 8, "unsure": 8, "test": 4}
    assert second_picks.merge(first_picks, on=["file", "start_s"]).empty

    with pytest.raises(EventSSLError, match="Give that table again"):
        eventssl.explore(classifier["out"], shutil.copytree(data, tmp_path / "moved"), pick=5)
    Path("labels.csv").unlink()
    assert len(eventssl.predict(classifier["out"], data)["predictions"]) == 3


def test_explore_rejects_a_negative_pick_count(classifier_run, two_class_dataset):
    with pytest.raises(EventSSLError, match="`pick` must be a number"):
        eventssl.explore(classifier_run, two_class_dataset, pick=-1)
