from types import SimpleNamespace

import numpy as np
import pytest

import eventssl
from eventssl.report.summary import summarize_result
from eventssl.tasks.labelled_split import LabelledSplit
from eventssl.tasks.multilabel import MultilabelTask
from tests.tasks.blobs import generate_blob, write_labelled_recordings

TASK = MultilabelTask(["a", "b", "c"])


def test_scores_map_classes_by_name_and_leave_out_absent_ones():
    labels = np.array([[1, 0, 1], [0, 1, 0], [0, 1, 0]], np.float32)
    dataset = SimpleNamespace(classes=["b", "a", "new"], targets=labels, recordings=[None] * 3)
    split = LabelledSplit(dataset, np.arange(3), TASK.load_targets(dataset))
    scores = TASK.score_test_split(np.array([[2, 3, -1], [3, -1, -1], [-1, -2, -1]]), split)
    assert scores["ap_by_class"] == pytest.approx({"a": (1 + 2 / 3) / 2, "b": 1})
    assert (scores["map"], scores["f1"]) == pytest.approx((11 / 12, 2 / 3))
    assert scores["baselines"]["frequency"]["map"] == pytest.approx(0.5)
    assert [" c:" in scores["warnings"][0], "class new" in scores["warnings"][1]] == [True, True]


def test_empty_and_decoded_predictions_have_the_same_columns():
    (cells,) = TASK.flatten_prediction(TASK.decode_outputs(np.array([[3, 1, -9], [-1, 1, 9]]), None))
    assert cells == pytest.approx({"idle": False, "labels": "a;b", "p(a)": 0.731, "p(b)": 0.731, "p(c)": 0.5}, abs=1e-3)
    assert list(TASK.flatten_prediction(TASK.build_empty_prediction())[0]) == list(cells)


def test_fine_tuning_predicts_classes_that_differ_only_in_position(cropping_encoder, tmp_path):
    label_sets = [["left"], ["right"], ["left", "right"]] * 12
    pairs = []
    for seed, names in enumerate(label_sets):
        events = np.concatenate([generate_blob({"left": 8, "right": 24}[name], seed=seed) for name in names])
        pairs.append((np.sort(events, order="t"), ";".join(names)))
    data = write_labelled_recordings(tmp_path / "sides", "label", pairs)
    result = eventssl.finetune(cropping_encoder, data, sensor=32)
    assert (result["task"], result["map"], result["baselines"]["linear_probe"]["map"]) == ("multilabel", 1, 1)
    (class_table,) = summarize_result(result).extra_tables
    assert class_table.columns[1:] == ["this model", "frozen encoder", "untrained encoder", "class frequencies"]
    assert [row[:2] for row in class_table.rows] == [["left", "1.000"], ["right", "1.000"]]
    rows = eventssl.predict(result["out"], [data / f"{index}.npy" for index in range(3)])["predictions"]
    assert [row["labels"] for row in rows] == label_sets[:3]
