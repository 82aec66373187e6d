import shutil

import pytest
from torch import nn

import eventssl
from eventssl import EventSSLError
from eventssl.report.summary import summarize_result
from eventssl.runs.model_file import save_model


def test_inspect_describes_a_shared_classifier_file_and_writes_nothing(classifier_run, two_class_dataset, tmp_path):
    path = shutil.copy(classifier_run / "encoder.safetensors", tmp_path / "shared.safetensors")
    result = eventssl.inspect(path)
    description = result["model"]
    assert list(tmp_path.iterdir()) == [path]
    assert (description["task"], description["classes"]) == ("classification", ["across", "upright"])
    assert (description["steps"], description["size"], description["window_ms"]) == (2, (16, 16), None)
    assert description["bytes"] == path.stat().st_size
    assert description["sensor"] == eventssl.inspect(two_class_dataset, recipe="debug")["sensor"]
    assert dict(summarize_result(result).table.rows)["classes"] == "across, upright"


def test_inspect_describes_a_run_that_was_trained_on_windows(long_recordings):
    result = eventssl.inspect(long_recordings[2]["out"])
    rows = dict(summarize_result(result).table.rows)
    assert (rows["window"], rows["classes"]) == ("100 ms", "none")
    assert rows["training"] == "last stage simsiam, from the recipe debug; on data of 3 files"


def test_inspect_describes_a_custom_network_without_its_code(tmp_path):
    module = nn.Sequential(nn.Flatten(), nn.Linear(2 * 2 * 8 * 8, 4))
    save_model(eventssl.build_encoder(module, {"steps": 2, "size": 8}), tmp_path / "own.safetensors")
    rows = dict(summarize_result(eventssl.inspect("own.safetensors")).table.rows)
    assert (rows["input"], rows["training"]) == ("2 frames of 8x8", "not trained by eventssl")


def test_inspect_rejects_a_damaged_model_file(tmp_path):
    (tmp_path / "bad.safetensors").write_bytes(b"not a model")
    with pytest.raises(EventSSLError, match=r"bad\.safetensors is damaged"):
        eventssl.inspect("bad.safetensors")
