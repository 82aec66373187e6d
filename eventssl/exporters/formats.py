"""The export formats: choosing one, and writing a file that is kept only if it passes verification."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor

from ..console import format_count_with_noun
from ..errors import EventSSLError, Parameter
from ..files import write_atomically
from ..models.custom_backbone import CustomBackbone
from ..models.model import Model
from ..runs.model_file import load_encoder, serialize_model
from .verification import OutputAgreement, Runner, verify_export

# For each format, the packages of the extra that has its name.
_REQUIRED_PACKAGES = {"safetensors": (), "onnx": ("onnx", "onnxscript", "onnxruntime"), "nir": ("nir", "nirtorch")}
_FORMAT_LIST = ", ".join(_REQUIRED_PACKAGES)
# The suffixes of other model, array, text and archive formats. An explicit `format` does not make them acceptable.
_FOREIGN_SUFFIXES = frozenset({
    "caffemodel", "ckpt", "engine", "ggml", "gguf", "hef", "jit", "keras", "lite", "mlmodel", "mlpackage", "mnn", "ort",
    "pb", "pbtxt", "plan", "pt", "pt2", "pte", "pth", "ptl", "rknn", "tflite", "torchscript", "trt",
    "h5", "hdf5", "joblib", "mat", "msgpack", "npy", "npz", "pickle", "pkl",
    "csv", "html", "json", "txt", "xml", "yaml", "yml",
    "7z", "bz2", "gz", "tar", "tgz", "xz", "zip", "zst",
})  # fmt: skip
# Rounding flips a few spikes near the threshold, and those flip others. Rounding to 8 bits flips many more.
_MAX_FLOAT_ERROR = 0.1
_MAX_QUANTIZED_ERROR = 0.5


@dataclass(frozen=True)
class ExportTarget:
    """A file to write, and its format."""

    path: Path
    format: str
    onnx_options: dict[str, bool]  # the switches that are on


def _infer_format_from_suffix(path: Path) -> str:
    suffix = path.suffix[1:].lower()
    if suffix in _REQUIRED_PACKAGES:
        return suffix
    if not suffix or re.fullmatch(r"v?\d+", suffix):  # a version, as in `model-1.2`, names no format
        return "safetensors"
    remedy = () if suffix in _FOREIGN_SUFFIXES else (", or pass ", Parameter("format"))
    raise EventSSLError(
        f"cannot write {path}: .{suffix} is not an export format; use one of the suffixes {_FORMAT_LIST}", *remedy
    )


def _check_format_matches_suffix(path: Path, format: str) -> None:
    if format not in _REQUIRED_PACKAGES:
        raise EventSSLError(Parameter("format"), f" must be one of {_FORMAT_LIST}, got {format!r}")
    suffix = path.suffix[1:].lower()
    matching_suffixes = ("nir", "h5", "hdf5") if format == "nir" else (format,)  # a NIR file is HDF5
    if suffix in {*_REQUIRED_PACKAGES, *_FOREIGN_SUFFIXES} and suffix not in matching_suffixes:
        raise EventSSLError(f"cannot write {format} to {path}: .{suffix} names another format; use .{format}")


def resolve_export_target(path: Path, format: str | None, **onnx_options: bool) -> ExportTarget:
    """Take the format from `format`, or else from the suffix of `path`, and reject options that do not apply to it."""
    format = format or _infer_format_from_suffix(path)
    _check_format_matches_suffix(path, format)
    enabled_options = [name for name, is_enabled in onnx_options.items() if is_enabled]
    if enabled_options and format != "onnx":
        raise EventSSLError(Parameter(enabled_options[0], True), f" is for ONNX, and {path} is a {format} file")
    return ExportTarget(path, format, dict.fromkeys(enabled_options, True))


def _write_export_and_load_runner(
    model: Model, target: ExportTarget, temporary_path: Path, is_for_chip: bool
) -> Runner:
    """Write `model` to `temporary_path`, and return a function that runs that file."""
    if target.format == "safetensors":
        temporary_path.write_bytes(serialize_model(model))
        module = model.body.reinitialize_weights() if isinstance(model.body, CustomBackbone) else None
        return load_encoder(temporary_path, module).compute_head_output_or_features
    if not all(map(find_spec, _REQUIRED_PACKAGES[target.format])):
        raise EventSSLError(f"{target.format} export needs an extra: pip install 'eventssl[{target.format}]'")
    exporter = import_module(".speck" if is_for_chip else f".{target.format}", __package__)
    exporter.write_model(model, temporary_path, **target.onnx_options)
    return exporter.load_export_runner(temporary_path)


def write_verified_export(
    model: Model, target: ExportTarget, load_clips: Callable[[], tuple[Tensor, str]]
) -> tuple[OutputAgreement, str]:
    """Write `model`, read the file back, and keep it only if its outputs agree with the model's.

    Args:
        model: on the CPU. For Speck without a head, its whitening is removed.
        target: a path that does not exist yet, and the format.
        load_clips: returns counts [B, T, 2, H, W] to verify on, and the name of their source. It is called after the
            file is written, so that a model which the format cannot express fails before any data is read.

    Returns:
        The agreement, and a description of the clips that it was measured on.
    """
    is_for_chip = target.format == "nir" and model.settings.is_for_speck_chip
    if is_for_chip and model.head and not model.is_classifier:
        raise EventSSLError(
            f"Speck outputs spikes, so it cannot express the {model.task} head; export it as ONNX, or pass ",
            Parameter("encoder_only", True),
        )
    if is_for_chip and not model.head:
        model.whitening = None  # the chip outputs spikes
    # A chip model's convolutions already have 8-bit weights, so only its classifier is rounded, and only in NIR.
    if model.settings.is_for_speck_chip:
        is_quantized = is_for_chip and model.is_classifier
    else:
        is_quantized = "int8" in target.onnx_options
    max_error = _MAX_QUANTIZED_ERROR if is_quantized else _MAX_FLOAT_ERROR
    if target.format == "safetensors":
        max_error = 0
    with torch.no_grad(), torch.random.fork_rng([]), write_atomically(target.path, exclusive=True) as temporary_path:
        runner = _write_export_and_load_runner(model, target, temporary_path, is_for_chip)
        frames, source_name = load_clips()
        clips_description = f"{format_count_with_noun(len(frames), 'clip')} of {source_name}"
        agreement, is_within_limits = verify_export(model, runner, frames, max_error)
        if not is_within_limits:
            remedy = ". Its weights do not suit 8 bits; train the whole network for longer" if is_quantized else ""
            raise EventSSLError(
                f"the {target.format} export differs from the original by {agreement.relative_error:.1%}, and agrees "
                f"with it on {agreement.match_fraction:.0%} of {clips_description}, so it was not kept{remedy}"
            )
    return agreement, clips_description
