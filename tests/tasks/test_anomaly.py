import shutil

import numpy as np
import pytest
import torch
from sklearn.neighbors import NearestNeighbors
from torch.nn.functional import adaptive_avg_pool2d

import eventssl
from eventssl.tasks.anomaly import AnomalyTask
from eventssl.tasks.labelled_split import LabelledSplit
from tests import factories
from tests.tasks.blobs import generate_blob


def test_score_is_proportional_to_the_distance_to_the_nearest_normal_clips(cropping_encoder, tmp_path):
    for seed, (directory, x) in enumerate([("train/gear", 10)] * 20 + [("test/gear", 10), ("test/chip", 20)] * 5):
        factories.write_npy(tmp_path / f"parts/{directory}/{seed}.npy", generate_blob(x, seed=seed))
    result = eventssl.finetune(cropping_encoder, "parts", task="anomaly", sensor=32)
    assert (result["task"], result["linear"], result["auroc"], result["true_positive_rate"]) == ("anomaly", True, 1, 1)
    assert result["false_positive_rate"] <= 0.4
    assert set(result["baselines"]) == {"untrained", "raw_frames"}

    shutil.copytree("parts/test", "next-day")  # Without its splits, the data does not show which class is normal.
    assert eventssl.evaluate(result["out"], "next-day")["auroc"] == 1

    model = eventssl.load_encoder(result["out"])
    with torch.no_grad():
        normal_features, test_features = (
            adaptive_avg_pool2d(model.maps(eventssl.read_frames(model, path))[0].mean(1), 8).flatten(1)
            for path in ("parts/train", "parts/test")
        )
    distances, _ = NearestNeighbors(n_neighbors=5, metric="cosine").fit(normal_features).kneighbors(test_features)
    scores = [row["anomaly_score"] for row in eventssl.predict(model, "parts/test")["predictions"]]
    assert scores == pytest.approx(distances.mean(1) / model.head.unit.item(), rel=0.02)


def test_scores_leave_out_unlabelled_recordings_and_need_both_kinds():
    outputs = np.array([[0.5], [1.5], [1.2], [2], [9]])
    split = LabelledSplit(None, np.arange(5), np.array([0, 0, 1, 1, np.nan]))
    expected = {"tested": 4, "auroc": 0.75, "true_positive_rate": 1, "false_positive_rate": 0.5, "baselines": {}}
    assert AnomalyTask().score_test_split(outputs, split) == expected
    assert "no_score" in AnomalyTask().score_test_split(outputs[:2], LabelledSplit(None, np.arange(2), np.zeros(2)))
