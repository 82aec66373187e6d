"""A model as one `.safetensors` file, with its weights, settings and format version. Loading executes no code."""

import copy
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from ..data.framing import Framing
from ..data.provenance import ClipActivity, DatasetProvenance
from ..data.settings import NO_LABEL_FILE, WITHHELD_LABEL_FILE
from ..errors import EventSSLError, Parameter
from ..files import check_format_version, write_atomically
from ..models.custom_backbone import CustomBackbone, reset_neurons_and_copy_network
from ..models.head_registry import HEAD_TYPES
from ..models.model import Model
from ..models.ood import OODDetector
from ..models.provenance import ModelProvenance
from ..models.settings import CUSTOM_ENCODER_NAME, EncoderSettings
from ..models.whitening import Whitening
from ..settings import Settings, validate_settings
from .directory import MODEL_FILE_NAME, has_run_manifest, read_manifest
from .migrations import FIRST_CHECKSUM_VERSION, migrate_model_metadata

MODEL_FORMAT_VERSION = 3
_MAX_RELATIVE_OUTPUT_ERROR = 0.1  # rounding on another machine can flip spikes that are near the threshold


class _StoredModelProvenance(Settings):
    sources: tuple[DatasetProvenance, ...]
    recipe: str
    method: str
    lineage: str
    activity: ClipActivity | None = None


class StoredModelMetadata(Settings):
    format_version: int
    encoder: EncoderSettings
    framing: Framing
    origin: _StoredModelProvenance
    task: str | None
    head: dict[str, Any]  # an instance of the `settings_type` of the task's head


def save_model(model: Model, path: Path) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(serialize_model(model))


def serialize_model(model: Model) -> bytes:
    """Return the contents of the model's file. It holds no path of the user's machine."""
    metadata = StoredModelMetadata(
        format_version=MODEL_FORMAT_VERSION,
        encoder=model.settings,
        framing=model.framing,
        origin=_strip_label_paths_from_provenance(model.provenance),
        task=model.task,
        head=model.head.settings.model_dump(mode="json") if model.head else {},
    ).model_dump(mode="json")
    state = model.state_dict() | {"seen": model.seen, "reserve": model.provenance.reserve}
    if isinstance(model.body, CustomBackbone):
        output = model.body.compute_output_for_fixed_input(model.framing)
        if output.equal(
            model.body.compute_output_for_fixed_input(model.framing)
        ):  # a stochastic network cannot be checked
            state["response"] = output
    tensors = {name: tensor.cpu().clone(memory_format=torch.contiguous_format) for name, tensor in state.items()}
    return save(
        tensors, {"eventssl": json.dumps(metadata | {"checksum": _compute_model_file_checksum(metadata, tensors)})}
    )


def _strip_label_paths_from_provenance(provenance: ModelProvenance) -> _StoredModelProvenance:
    sources = [
        source if source.settings.label_file in (None, NO_LABEL_FILE) else source.with_label_file(WITHHELD_LABEL_FILE)
        for source in provenance.sources
    ]
    return _StoredModelProvenance(
        sources=sources,
        recipe=provenance.recipe,
        method=provenance.method,
        lineage=provenance.lineage,
        activity=provenance.activity,
    )


def _compute_model_file_checksum(metadata: dict[str, Any], tensors: dict[str, Tensor]) -> str:
    checksum = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        checksum.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        checksum.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return checksum.hexdigest()


def load_or_copy_model(source: str | PathLike[str] | Model) -> Model:
    """Return a model in eval mode that the caller may modify: a copy of `source`, or the model at that path."""
    if isinstance(source, Model):
        model = copy.deepcopy(source).eval()
        model.update_framing_from_trained_shapes()
        return model
    model = load_encoder(source)
    latest = model.provenance.latest_training_dataset
    if latest.settings.label_file == WITHHELD_LABEL_FILE and has_run_manifest(source):
        # The model file omits the path of the label file, and the run's manifest has it.
        latest = latest.with_label_file(read_manifest(source)["recipe"]["data"]["label_file"])
        model.provenance = replace(model.provenance, sources=(latest, *model.provenance.sources[1:]))
    return model


def load_encoder(path: str | PathLike[str], module: nn.Module | None = None) -> Model:
    """Read an encoder, with its head if it has one, in eval mode.

    Args:
        path: a run directory, or an exported `.safetensors` file.
        module: if the network is your own, an instance that is built the same way. It is copied.

    Example:
        encoder = load_encoder("runs/encoder")
    """
    path = _find_model_file(Path(path))
    with _report_damaged_file(path):
        metadata, tensors = _read_model_file(path)
        if module is not None and metadata.encoder.name != CUSTOM_ENCODER_NAME:
            raise EventSSLError(f"{path} holds a {metadata.encoder.name}, so it takes no module")
        # Build on the meta device, so that corrupt metadata cannot allocate memory.
        with torch.device("meta" if module is None else "cpu"):
            model = _build_model(metadata, tensors, module)
        event_ranges: dict[str, Any] = {name: tensors.pop(name) for name in ("seen", "reserve") if name in tensors}
        model.provenance = ModelProvenance(**event_ranges, **dict(metadata.origin))
        if module is None:
            model.load_state_dict(tensors, assign=True)
        else:
            _load_custom_weights(model, tensors, path)
    return model.eval()


def read_model_metadata(path: Path) -> tuple[Path, StoredModelMetadata]:
    """Return the model file that `path` denotes, and its metadata. No network is built."""
    path = _find_model_file(path)
    with _report_damaged_file(path):
        return path, _read_model_file(path)[0]


@contextmanager
def _report_damaged_file(path: Path) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, OSError, ValueError, TypeError, KeyError, RuntimeError) as error:
        raise EventSSLError(
            f"{path} is damaged, or is not an eventssl encoder ({str(error).splitlines()[0]})"
        ) from error


def _find_model_file(path: Path) -> Path:
    """Return the model file in the run directory `path`, or `path` itself if it is a file."""
    if not path.exists():
        raise EventSSLError(f"{path} does not exist; pass a run directory or an exported .safetensors file")
    if not path.is_dir():
        return path
    if (path / MODEL_FILE_NAME).exists():
        return path / MODEL_FILE_NAME
    if nested_files := sorted(path.glob(f"*/{MODEL_FILE_NAME}")):
        raise EventSSLError(f"{path} holds several runs; pass one of them, such as {nested_files[0].parent}")
    raise EventSSLError(
        f"{path} holds no encoder; pass a run directory, and finish it with ",
        Parameter("resume", True),
        " if it was stopped",
    )


def _read_model_file(path: Path) -> tuple[StoredModelMetadata, dict[str, Tensor]]:
    """Return the migrated metadata and the tensors. Raise ValueError if the checksum does not match."""
    with safe_open(path, "pt") as file:
        metadata = dict(json.loads((file.metadata() or {}).get("eventssl", "{}")))
        check_format_version(path, metadata.get("format_version"), MODEL_FORMAT_VERSION)
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    has_checksum = metadata["format_version"] >= FIRST_CHECKSUM_VERSION
    if has_checksum and metadata.pop("checksum") != _compute_model_file_checksum(metadata, tensors):
        raise ValueError("its checksum is wrong")
    return validate_settings(StoredModelMetadata, migrate_model_metadata(metadata, tensors), str(path)), tensors


def _build_model(metadata: StoredModelMetadata, tensors: dict[str, Tensor], module: nn.Module | None) -> Model:
    """Return a model with the submodules that the file has weights for. No weights are loaded."""
    model = Model(
        metadata.encoder, metadata.framing, None if module is None else reset_neurons_and_copy_network(module)
    )
    if "whitening.matrix" in tensors:
        model.whitening = Whitening(model.dim, metadata.encoder.whiten)
    if metadata.task is not None:
        if metadata.task not in HEAD_TYPES:
            raise ValueError(f"its task is {metadata.task!r}, which this release does not have")
        head_type = HEAD_TYPES[metadata.task]
        model.set_head(head_type(model, head_type.settings_type.model_validate(metadata.head)))
    if "novelty.examples" in tensors:
        class_count, space_dim = tensors["novelty.weight"].shape
        rate_count = len(tensors.get("novelty.rate_basis", ()))
        example_shape = tensors["novelty.examples"].shape
        model.ood_detector = OODDetector(model.dim, class_count, example_shape, space_dim, rate_count)
    return model


def _load_custom_weights(model: Model, tensors: dict[str, Tensor], path: Path) -> None:
    """Load the weights of a user's network. The file holds no code, so compare the output with the stored one."""
    assert isinstance(model.body, CustomBackbone)
    expected = tensors.pop("response", None)
    problem = f"{path} was trained with another network than this module"
    try:
        model.load_state_dict(tensors)
    except RuntimeError as error:
        raise EventSSLError(f"{problem}: {str(error).splitlines()[1].strip()[:200]}") from error
    if expected is None:
        return
    actual = model.body.compute_output_for_fixed_input(model.framing)
    if actual.shape != expected.shape or (actual - expected).norm() > _MAX_RELATIVE_OUTPUT_ERROR * expected.norm():
        raise EventSSLError(f"{problem}: the weights fit, but the outputs differ. Build it with the same settings")
