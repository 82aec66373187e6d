import sys
from pathlib import Path

import pytest
import torch

import eventssl
from eventssl import EventSSLError
from eventssl.exporters import formats, onnx
from eventssl.exporters.onnx import load_export_runner
from eventssl.models.head_registry import HEAD_TYPES
from tests import custom_layers
from tests.exporters.helpers import build_calibrated_encoder


def test_export_rejects_onnx_option_for_another_format():
    with pytest.raises(EventSSLError, match="int8=True is for ONNX"):
        eventssl.export(build_calibrated_encoder(), "m.nir", int8=True)


@pytest.mark.parametrize(
    ("name", "format", "expected"),
    [
        ("m.ONNX", None, "onnx"),
        ("m.tflite.nir", None, "nir"),
        ("m", None, "safetensors"),
        ("m-1.2", None, "safetensors"),
        ("m.v2", "onnx", "onnx"),
        ("m.bin", "safetensors", "safetensors"),
        ("m.h5", "nir", "nir"),
    ],
)
def test_format_comes_from_the_argument_or_the_suffix(name, format, expected):
    assert formats.resolve_export_target(Path(name), format).format == expected


@pytest.mark.parametrize(
    ("name", "format", "message"),
    [
        ("m.tflite", None, ".tflite is not an export format; use one of the suffixes safetensors, onnx, nir$"),
        ("m.onnx.GZ", None, ".gz is not an export format"),
        ("m.onxx", None, ".onxx is not an export format.*or pass `format`"),
        ("m.nir", "onnx", ".nir names another format; use .onnx"),
        ("m.pt", "safetensors", ".pt names another format"),
        ("m.h5", "onnx", ".h5 names another format"),
        ("m.tflite", "tflite", "`format` must be one of safetensors, onnx, nir, got 'tflite'"),
    ],
)
def test_suffix_of_another_format_is_rejected(name, format, message):
    with pytest.raises(EventSSLError, match=message):
        formats.resolve_export_target(Path(name), format)


def test_export_discards_file_that_fails_verification(tmp_path, monkeypatch):
    encoder = build_calibrated_encoder(grid=2)
    monkeypatch.setattr(onnx, "write_model", lambda model, path: path.touch())
    monkeypatch.setattr(onnx, "load_export_runner", lambda path: lambda frames: encoder.eval()(frames.flip(0)))
    with pytest.raises(EventSSLError, match="differs from the original"):
        eventssl.export(encoder, "m.onnx")
    assert not list(tmp_path.iterdir())


def test_export_names_missing_extra(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "find_spec", lambda name: None)
    with pytest.raises(EventSSLError, match=r"pip install 'eventssl\[onnx\]'"):
        eventssl.export(build_calibrated_encoder(), "m.onnx")
    assert not list(tmp_path.iterdir())


def test_export_keeps_existing_file(classifier_run, tmp_path):
    (tmp_path / "m.safetensors").write_text("mine")
    with pytest.raises(EventSSLError, match="already exists"):
        eventssl.export(classifier_run, "m.safetensors")
    assert (tmp_path / "m.safetensors").read_text() == "mine"


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of files")
@pytest.mark.parametrize("name", ["m.nir", "m.onnx", "m.safetensors"])
def test_export_reports_full_disk_and_leaves_no_file(classifier_run, tmp_path, name):
    import resource

    eventssl.export(classifier_run, f"warm-{name}")  # so that nothing is left to compile and cache
    (tmp_path / f"warm-{name}").unlink()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        with pytest.raises(EventSSLError, match=f"cannot write {name}"):
            eventssl.export(classifier_run, name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_stage_map_head_is_exported_as_onnx_and_safetensors(monkeypatch):
    monkeypatch.setitem(HEAD_TYPES, "two_stage", custom_layers.TwoStageHead)
    model = custom_layers.build_stage_map_model()
    expected = model.compute_head_output_or_features(custom_layers.FRAMES)
    assert eventssl.export(model, "m.onnx")["task"] == "two_stage"
    torch.testing.assert_close(load_export_runner("m.onnx")(custom_layers.FRAMES), expected, atol=1e-2, rtol=1e-2)
    loaded = eventssl.load_encoder(eventssl.export(model, "m.safetensors")["out"])
    assert loaded.compute_head_output_or_features(custom_layers.FRAMES).equal(expected)
    monkeypatch.delitem(HEAD_TYPES, "two_stage")
    with pytest.raises(EventSSLError, match="its task is 'two_stage'"):
        eventssl.load_encoder("m.safetensors")


@pytest.mark.parametrize(
    ("convert", "target"),
    [
        (lambda model: eventssl.export(model, "m.nir"), "NIR"),
        (lambda model: eventssl.export(model, "m.onnx", stateful=True), "stateful ONNX"),
        (eventssl.to_spikingjelly, "spikingjelly"),
    ],
)
def test_step_by_step_formats_reject_a_stage_map_head(convert, target):
    with pytest.raises(EventSSLError, match=f"^{target} cannot express the two_stage head"):
        convert(custom_layers.build_stage_map_model())
