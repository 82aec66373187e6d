import pandas as pd
import pytest
from torch.testing import assert_close

import eventssl
from eventssl.tasks.regression import RegressionTask


def test_head_without_closed_form_trains_on_a_frozen_encoder(
    cropping_encoder, position_dataset, regression_result, monkeypatch
):
    monkeypatch.setattr(RegressionTask, "fit_head", lambda *_: False)
    settings = {"supervised.max_steps": 3, "data.val_fraction": 0.2}
    eventssl.finetune(cropping_encoder, position_dataset, "run", linear=True, sensor=32, set=settings)
    result = eventssl.finetune(cropping_encoder, position_dataset, "run", resume=True, set={"supervised.max_steps": 6})
    model = eventssl.load_encoder("run")
    assert_close(model.body.state_dict(), cropping_encoder.body.state_dict(), rtol=0, atol=0)
    assert model.head.weight.any()
    assert result["steps"] == result["baselines"]["untrained"]["steps"] == 6
    errors = pd.read_csv("run/metrics.csv")["val_mae"]
    assert result["val_mae"] == pytest.approx(errors.min())
    assert errors.min() < errors.max()

    comparison = eventssl.compare(["run", regression_result["out"]], "table")
    assert [row["score"] for row in comparison["rows"]] == [regression_result["mae"], result["mae"]]
    assert pd.read_csv("table/table.csv")["mae"].is_monotonic_increasing
