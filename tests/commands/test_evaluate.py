import shutil
import typing

import pandas as pd
import pytest
from pydantic import TypeAdapter

import eventssl
from eventssl import EventSSLError, evaluate
from eventssl.report.summary import summarize_result
from eventssl.runs.directory import read_run_report
from tests import factories
from tests.data.splits.helpers import format_label_table

RATE_KEYS = "top1", "top1_ci95", "tested", "mean_probability", "idle", "unknown", "wrong_accepted"


def assert_matches_declared_type(result):
    assert TypeAdapter(typing.get_type_hints(evaluate)["return"]).validate_python(result, strict=True) == result


@pytest.fixture(scope="module")
def window_classifier(long_recordings, tmp_path_factory):
    """The result of a linear probe on all spans of `long_recordings`, and its label table."""
    data, spans, pretrained = long_recordings
    root = tmp_path_factory.mktemp("windows")
    table = factories.write_file(root / "labels.csv", format_label_table(spans))
    return eventssl.finetune(pretrained["out"], data, root / "run", linear=True, label_file=table), table


def test_declared_test_split_is_scored_as_finetune_scored_it(classifier_run, two_class_dataset):
    result = evaluate(classifier_run, two_class_dataset, "run")
    expected = read_run_report(classifier_run)
    for key in ("top1", "top1_ci95", "balanced", "tested", "confusion", "split"):
        assert result[key] == expected[key]
    assert "declares a test split" in result["data"]["notes"][0]
    model = eventssl.load_encoder(classifier_run)
    model.head.weight.data *= 2  # as if from another seed
    evaluate(model, two_class_dataset, "other")
    comparison = eventssl.compare(["run", "other", shutil.copytree("run", "copy"), classifier_run])
    assert comparison["repeated_runs"] == ["copy"]
    assert comparison["same_split"]
    assert {row["kind"] for row in comparison["rows"]} == {"evaluated", "linear"}


def test_trained_recordings_are_left_out_under_any_name(classifier_run, two_class_dataset, tmp_path):
    data = shutil.copytree(two_class_dataset / "train", tmp_path / "copies")
    with pytest.raises(EventSSLError, match="was trained on the events or the group of all 40"):
        evaluate(classifier_run, data)
    factories.write_recordings(data, ["across/new.dat", "upright/new.dat"], kind=0)
    result = evaluate(classifier_run, data)
    assert (result["tested"], result["confusion"]) == (2, [[1, 0], [1, 0]])
    assert "Left out 40 of 42" in result["data"]["notes"][0]


def test_novel_classes_and_idle_recordings_are_reported_apart(classifier_run, tmp_path):
    data = tmp_path / "data"
    factories.write_recordings(data, [f"upright/{index}.dat" for index in range(3)], kind=1)
    factories.write_recordings(data, ["upright/wrong.dat"], kind=0)
    factories.write_recordings(data, ["upright/idle.dat"], count=5)
    factories.write_recordings(data, ["cube/band.dat"], kind=0)
    factories.write_recordings(data, ["cube/idle.dat"], count=5)
    result = evaluate(classifier_run, data, "run", stress=True)
    assert_matches_declared_type(result)
    assert (result["top1"], result["idle"], result["tested"]) == (0.6, 0.2, 5)
    assert any(note.startswith("The score says nothing about across") for note in summarize_result(result).notes)
    assert (result["confusion"], result["idle_by_class"]) == ([[0, 0], [1, 3]], [0, 1])
    assert result["stress"]["perturbations"]["none"] == {key: pytest.approx(result[key]) for key in RATE_KEYS}

    eventssl.predict(classifier_run, data, "expected.csv")
    rows = pd.read_csv("run/predictions.csv")
    pd.testing.assert_frame_equal(rows.drop(columns="true_label"), pd.read_csv("expected.csv"))
    is_accepted = ~(rows["idle"] | rows["unknown"])
    is_novel = rows["true_label"] == "cube"
    assert (result["novel"]["classes"], result["novel"]["accepted"]) == (["cube"], is_accepted[is_novel].mean())
    assert result["wrong_accepted"] == (is_accepted & (rows["label"] != "upright"))[~is_novel].mean()
    assert result["mean_probability"] == pytest.approx(rows["probability"][~is_novel].fillna(0).mean())

    shutil.rmtree(data / "upright")
    result = evaluate(classifier_run, data, stress=True, folders="cube=class")
    assert_matches_declared_type(result)
    assert "top1" not in result
    assert summarize_result(result).headline.startswith("The model has no class 'cube'.")


def test_training_data_is_scored_on_its_held_out_set(long_recordings, window_classifier):
    data, _, _ = long_recordings
    trained, table = window_classifier
    result = evaluate(trained["out"], data, "run", label_file=table)
    assert (result["split"], result["top1"]) == (trained["split"], trained["top1"])
    assert (result["shared_files"], result["tested_files"]) == (trained["shared_files"], trained["tested_files"])
    assert result["shared_files"] == len(set(pd.read_csv("run/predictions.csv")["file"])) > 0
    assert any("also gave training data" in note for note in summarize_result(trained).notes)
    assert 0 < result["events"]["true_events"] == result["tested"]
    trained_split = pd.read_csv(f"{trained['out']}/split.csv").query("split == 'test'")
    assert pd.read_csv("run/split.csv")["recording"].tolist() == trained_split["recording"].tolist()


def test_long_recordings_are_scored_by_span_and_by_window(window_classifier, tmp_path):
    spans = factories.write_long_recordings(tmp_path / "data", files=2, clips=5, seed=7)
    start_s, end_s, _ = spans["take70.dat"][0]
    spans["take70.dat"][0] = start_s, end_s, "upright"  # a label error
    factories.write_file(tmp_path / "data/labels.csv", format_label_table(spans))
    result = evaluate(window_classifier[0]["out"], tmp_path / "data", stress=True)
    assert_matches_declared_type(result)
    assert (result["top1"], result["tested"], result["tested_files"], result["shared_files"]) == (0.9, 10, 2, 0)
    assert (result["windows"]["top1"], result["windows"]["tested"]) == (0.9, 30)
    assert result["windows"]["top1_ci95"] == pytest.approx(result["top1_ci95"])  # a span's windows all agree
    assert result["stress"]["perturbations"]["none"] == {
        key: pytest.approx(result["windows"][key]) for key in RATE_KEYS
    }
    events = result["events"]
    assert (events["true_events"], events["predicted_events"], events["matched_events"]) == (10, 10, 9)
    assert events["onset_error_s"] < 0.05
    summary = summarize_result(result)
    assert summary.headline == (
        "Accuracy is 90.0% on 10 unseen spans of data (95% confidence interval 59.6-98.2%), "
        "and 90.0% on their 30 single windows."
    )
    assert any("they come from 2 files" in note for note in summary.notes)


def test_background_gaps_are_novel_to_a_model_without_that_class(window_classifier, tmp_path):
    spans = factories.write_long_recordings(tmp_path / "data", files=1, clips=4, seed=8)
    factories.write_file(tmp_path / "data/labels.csv", format_label_table(spans))
    result = evaluate(window_classifier[0]["out"], tmp_path / "data", gaps="background")
    assert (result["tested"], result["events"]["f1"]) == (4, 1)
    assert [result["novel"][key] for key in ("classes", "tested", "accepted")] == [["background"], 3, 0]


def test_unusable_inputs_are_rejected(classifier_run, pretrained_run, two_class_dataset, tmp_path):
    with pytest.raises(EventSSLError, match="has no classifier"):
        evaluate(pretrained_run, two_class_dataset)
    with pytest.raises(EventSSLError, match="has no labels"):
        evaluate(classifier_run, factories.write_recordings(tmp_path / "flat", ["1.dat", "2.dat"]))
