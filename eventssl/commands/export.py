"""`export`: write a model as one file, and verify it against the original."""

from functools import partial
from pathlib import Path

from ..config.options import StrPath
from ..console import log_info
from ..data.discovery.discover import DataInput
from ..exporters.formats import resolve_export_target, write_verified_export
from ..exporters.sample_clips import load_export_verification_clips
from ..files import require_new_path
from ..models.model import Model
from ..results import ExportResult
from ..runs.model_file import load_or_copy_model
from .decorator import wrap_api_errors_and_result


@wrap_api_errors_and_result
def export(
    run: StrPath | Model,
    out: StrPath,
    *,
    format: str | None = None,
    encoder_only: bool = False,
    stateful: bool = False,
    int8: bool = False,
    data: DataInput = None,
) -> ExportResult:
    """Write a model as one file, which is read back and verified before it is kept.

    Args:
        run: a run, an exported file or an `Encoder`.
        out: a new file.
        format: safetensors, onnx or nir. By default, that of the file's suffix.
        encoder_only: leave out the head.
        stateful: for ONNX, one time step, with the membranes as inputs and outputs.
        int8: for ONNX, store the weights in 8 bits.
        data: recordings to verify it on. By default, the run's data if that still exists, or else simulated clips.

    Example:
        export("runs/classifier", "model.onnx", int8=True)
    """
    target = resolve_export_target(Path(out), format, stateful=stateful, int8=int8)
    require_new_path(target.path)
    model = load_or_copy_model(run).cpu()
    if encoder_only:
        model.set_head(None)
    run_path = None if isinstance(run, Model) else Path(run)
    agreement, checked_on = write_verified_export(
        model, target, partial(load_export_verification_clips, model, data, run_path)
    )
    if model.framing.crops_to_subject and target.format != "safetensors":
        log_info(
            "The file takes frames that are cropped to the subject, as `read_frames` returns them. "
            "For frames of the whole sensor, train with --set framing.min_crop=1."
        )
    return {
        "command": "export",
        "out": str(target.path),
        "format": target.format,
        "relative_error": agreement.relative_error,
        "agreement": agreement.match_fraction,
        "checked_on": checked_on,
        **model.get_export_metadata(),
    }
