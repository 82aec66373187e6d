"""Settings and datasets for inference: new recordings are framed as a trained model's own data was."""

from pathlib import Path

from ..console import log_info
from ..data.dataset import load_dataset
from ..data.discovery.discover import DataInput
from ..data.framing import Framing, SlidingFraming
from ..data.prepared_dataset import PreparedDataset
from ..data.settings import NO_LABEL_FILE
from ..errors import EventSSLError, Parameter
from ..files import require_new_path
from ..models.model import Model
from ..settings import validate_settings
from ..training.device import select_device
from .inputs import prepare_dataset_for_model
from .options import CommandOptions
from .recipe import Recipe, parse_overrides
from .resolve import resolve_config

_DATA_FILE_SUFFIXES = {
    *(".csv", ".tsv", ".json", ".jsonl", ".parquet", ".feather", ".xlsx", ".xls", ".html"),
    *(".npz", ".npy", ".h5", ".hdf5", ".mat", ".pt", ".pth", ".pkl", ".safetensors", ".gz", ".zip"),
}


def require_new_output_file(path: Path, suffix: str) -> None:
    """Raise if `path` exists, or if its suffix names another format than that of `suffix`."""
    if path.suffix.lower() in _DATA_FILE_SUFFIXES - {suffix}:
        raise EventSSLError(f"{path}: the output is a {suffix} file, not {path.suffix}; name it {path.stem}{suffix}")
    require_new_path(path)


def resolve_inference_config(
    model: Model, data: DataInput, options: CommandOptions, needs_labels: bool, keep_all_windows: bool
) -> Recipe:
    """Return the settings with which to apply `model` to `data`.

    Args:
        model: the trained model, whose settings are inherited.
        data: the dataset.
        options: the command's shared options.
        needs_labels: if False, an inherited label file that no longer exists is ignored.
        keep_all_windows: ignore an inherited `max_windows`.
    """
    recipe = resolve_config(options, "supervised", None, model, data)
    changes: dict[str, object] = {}
    if keep_all_windows and not options.get("max_windows"):
        changes["max_windows"] = None
    elif "data.max_windows" not in parse_overrides(options, "supervised") and not options.get("recipe"):
        # The value that is inherited by path would differ between a training dataset and its parent directory.
        changes["max_windows"] = model.provenance.latest_training_dataset.settings.max_windows
    inherited_label_file = None if needs_labels or options.get("label_file") else recipe.data.label_file
    if inherited_label_file and not Path(inherited_label_file).exists():
        changes["label_file"] = NO_LABEL_FILE
    return recipe.model_copy(update={"data": recipe.data.model_copy(update=changes)})


def prepare_inference_dataset(
    recipe: Recipe, model: Model, data: DataInput, options: CommandOptions, needs_labels: bool = False
) -> PreparedDataset:
    """Frame every recording of `data`, and move `model` to the recipe's device.

    A file's clips do not depend on the files or tables around it. It is cut at labelled spans only if `options` names
    the table, or if the spans belong to a public dataset. Ambiguous labels or splits are an error only with
    `needs_labels`.
    """
    model.to(select_device(recipe.device))
    has_label_option = "data.label_file" in parse_overrides(options, "supervised")
    reads_tables = needs_labels or has_label_option
    without_labels = {"label_file": NO_LABEL_FILE, "task": None, "normal_classes": ()}
    dataset = load_dataset(data, recipe.data.model_copy(update={} if reads_tables else without_labels))
    if needs_labels:
        dataset.annotations.require_unambiguous_annotations()
    table_spans = (recording.span for recording in dataset.recordings if recording.span)
    if not has_label_option and any(not span.is_absolute for span in table_spans):
        log_info("Files are taken whole. For a row for each labelled span, name the table with --label-file.")
        dataset = dataset.without_spans()
    return prepare_dataset_for_model(model, dataset, recipe, split=False, per_file=True)


def build_sliding_framing(model: Model, framing: Framing, stride_ms: float | None) -> SlidingFraming:
    """Return `framing` with a window every `stride_ms`. By default, windows do not overlap.

    If `framing` has no `window_ms`, the windows are as long as the clips that `model` was trained on.
    """
    window_ms = framing.window_ms
    if not window_ms:
        if not model.provenance.activity:
            raise EventSSLError("this model was trained on whole clips; pass their length as ", Parameter("window_ms"))
        window_ms = float(f"{model.provenance.activity.length_us / 1000:.3g}")
    changes = {"window_ms": window_ms, "stride_ms": window_ms if stride_ms is None else stride_ms, "bins_per_step": 1}
    return validate_settings(SlidingFraming, framing.model_dump() | changes)
