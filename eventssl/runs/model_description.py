"""What a model file says of itself, for someone who was given only the file."""

from os import PathLike
from pathlib import Path

from ..data.provenance import DatasetProvenance
from ..models.settings import CUSTOM_ENCODER_NAME
from ..results import ModelDescription
from .directory import MODEL_FILE_NAME, has_run_manifest
from .model_file import load_encoder, read_model_metadata


def is_model_path(path: object) -> bool:
    """Return whether `path` names a `.safetensors` file, or a run directory that has a model."""
    if not isinstance(path, str | PathLike):
        return False
    if Path(path).is_dir():
        return has_run_manifest(path) and Path(path, MODEL_FILE_NAME).is_file()
    return Path(path).suffix.lower() == ".safetensors"


def describe_model_file(path: Path) -> ModelDescription:
    """Describe the model at `path`. A custom network has no `parameters` or `dim`, as the file has no code."""
    file_path, metadata = read_model_metadata(path)
    model = None if metadata.encoder.name == CUSTOM_ENCODER_NAME else load_encoder(file_path)
    origin = metadata.origin
    geometry = (origin.sources[0] if origin.sources else DatasetProvenance()).geometry
    return {
        "file": str(file_path),
        "bytes": file_path.stat().st_size,
        "network": metadata.encoder.name,
        "parameters": sum(parameter.numel() for parameter in model.parameters()) if model else None,
        "dim": model.dim if model else None,
        "task": metadata.task,
        "classes": list(metadata.head.get("classes", ())),
        "sensor": geometry.sensor,
        "roi": geometry.roi,
        "window_ms": metadata.framing.window_ms,
        "clip_ms": origin.activity.length_us / 1000 if origin.activity else None,
        "steps": metadata.framing.steps,
        "size": metadata.framing.size,
        "method": origin.method,
        "recipe": origin.recipe,
        "training_files": [len(source.file_digests) for source in origin.sources],
    }
