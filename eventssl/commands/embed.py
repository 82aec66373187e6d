"""`embed`: write the features of each recording or window to a file."""

from pathlib import Path
from typing import Unpack

import numpy as np

from ..config.inference import prepare_inference_dataset, require_new_output_file, resolve_inference_config
from ..config.options import CommandOptions, StrPath
from ..data.discovery.discover import DataInput
from ..errors import EventSSLError, Parameter
from ..evaluation.embedding import embed_recordings, embed_windows
from ..evaluation.rows import list_recordings_with_output_rows
from ..files import write_atomically
from ..models.model import Model
from ..results import EmbedResult
from ..runs.model_file import load_or_copy_model
from .decorator import wrap_api_errors_and_result


@wrap_api_errors_and_result
def embed(
    encoder: StrPath | Model, data: DataInput, out: StrPath, *, windows: bool = False, **options: Unpack[CommandOptions]
) -> EmbedResult:
    """Write an `.npz` of `features`, `files`, `labels`, `start_s`, `end_s` and `idle`.

    Args:
        encoder: a run, an exported file or an `Encoder`.
        data: a directory, a recording or events.
        out: a new file.
        windows: write a row for each window, instead of their mean over each recording.
        **options: the command's options.

    Example:
        embed("runs/encoder", "recordings", "features.npz")
    """
    path = Path(out)
    require_new_output_file(path, ".npz")
    model = load_or_copy_model(encoder)
    recipe = resolve_inference_config(model, data, options, needs_labels=True, keep_all_windows=windows)
    prepared = prepare_inference_dataset(recipe, model, data, options, needs_labels=True)
    if windows and not prepared.clips.framing.window_ms:
        raise EventSSLError(
            "this encoder takes recordings whole, so ", Parameter("windows", True), " needs ", Parameter("window_ms")
        )
    recording_count = len(np.setdiff1d(list_recordings_with_output_rows(prepared), list(prepared.problems)))
    if not recording_count:
        raise EventSSLError(f"{prepared.dataset.name} has no events to use")

    only_framed = bool(options.get("max_windows"))
    table = embed_windows(model, prepared, only_framed) if windows else embed_recordings(model, prepared)
    with write_atomically(path, exclusive=True) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, **table._asdict())
    result: EmbedResult = {
        "command": "embed",
        "out": str(path),
        "recordings": recording_count,
        "dim": model.dim,
        "data": prepared.to_summary(),
        "notes": prepared.notes,
    }
    if windows:
        result["windows"] = int(np.isfinite(table.features[:, 0]).sum())
    return result
