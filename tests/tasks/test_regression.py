import pandas as pd
import pytest
import torch

import eventssl
from eventssl import EventSSLError
from tests import factories
from tests.tasks.blobs import generate_blob


def test_linear_fit_recovers_position_and_evaluate_repeats_its_score(regression_result, position_dataset):
    assert regression_result["task"] == "regression"
    assert regression_result["mae"] < 1 < 3 < regression_result["baselines"]["median"]["mae"]
    assert set(regression_result["baselines"]) == {"untrained", "median"}

    result = eventssl.evaluate(regression_result["out"], position_dataset, "evaluation")
    rows = pd.read_csv("evaluation/predictions.csv")
    values = pd.read_csv(position_dataset / "labels.csv", index_col="file")["value"]
    assert rows["true_value"].tolist() == pytest.approx(values[rows["file"].str.split("/").str[-1]].tolist())
    errors = rows["value"] - rows["true_value"]
    assert [result["mae"], regression_result["mae"]] == pytest.approx([errors.abs().mean()] * 2, abs=1e-3)


def test_stream_predict_and_spikingjelly_give_the_same_values(regression_result, position_dataset):
    model = eventssl.load_encoder(regression_result["out"])
    events = generate_blob(6, duration_us=430_000, speed_px_per_s=40)
    factories.write_npy(position_dataset.parent / "moving.npy", events)
    (prediction,) = eventssl.predict(model, position_dataset.parent / "moving.npy", smooth_ms=200)["predictions"]
    stream = eventssl.Stream(model, smooth_ms=200)
    rows = stream.push(events) + stream.flush()
    assert rows == prediction["windows"]
    # The blob is at 8, 12, 16 and 20 on average. The last window is cut short.
    assert [row["value"] for row in rows] == pytest.approx([108, 110, 114, 118, None], abs=1.5)

    frames = eventssl.read_frames(model, position_dataset / "3.npy")
    with torch.no_grad():
        value = eventssl.to_spikingjelly(model)(frames.transpose(0, 1)).mean().item()
    assert value == pytest.approx(
        eventssl.predict(model, position_dataset / "3.npy")["predictions"][0]["value"], abs=0.1
    )


@pytest.mark.parametrize(("command", "option"), [("predict", "segments"), ("evaluate", "stress")])
def test_options_of_classifiers_are_rejected_by_name(regression_result, position_dataset, command, option):
    with pytest.raises(EventSSLError, match=f"`{option}` needs a classifier, and the model's task is regression"):
        getattr(eventssl, command)(regression_result["out"], position_dataset, **{option: True})


def test_compare_rejects_runs_of_different_tasks(regression_result, classifier_run):
    with pytest.raises(EventSSLError, match=r"different tasks \(classification, regression\)"):
        eventssl.compare([regression_result["out"], classifier_run])
