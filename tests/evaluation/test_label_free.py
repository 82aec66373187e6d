from pathlib import Path

import torch

import eventssl
from eventssl.evaluation.label_free import check_feature_collapse


def test_unlabelled_pretraining_reports_retrieval_and_no_collapse(long_recordings):
    result = long_recordings[2]
    assert result["baselines"].keys() == {"untrained", "raw_frames"}
    assert result["tested"] == 32
    assert not result["collapse"]["collapsed"]
    assert "top1" not in result
    html = Path(result["out"], "report.html").read_text()
    assert "did not collapse" in html
    assert "<code>eventssl explore</code>" in html
    assert "`" not in html
    assert f"Of the {result['data']['windows']['used']} windows that are used, {result['clips']} " in html


def test_silent_encoder_is_reported_as_collapsed(long_recordings):
    data, _, pretrain_result = long_recordings
    encoder = eventssl.load_encoder(pretrain_result["out"])
    for parameter in encoder.parameters():
        torch.nn.init.zeros_(parameter)
    result = eventssl.pretrain(data, encoder=encoder, set={"pretrain.max_steps": 1})
    assert result["collapse"]["collapsed"]
    assert result["retrieval"] == 1 / result["tested"]
    assert "Pre-training failed" in Path(result["out"], "report.html").read_text()


def test_collapse_in_the_last_training_step_counts():
    expected = {"collapsed": True, "spread": 1e-7, "rank": 1}
    assert check_feature_collapse(None, None, {"spread": 1e-7, "rank": 1, "loss": 0}) == expected
