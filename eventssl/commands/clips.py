"""`Clips`: a dataset as torch's `Dataset`, for a user's training loop."""

from typing import Any, Literal, NamedTuple, cast, get_args

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from ..augment.targets import LocalizationViews, move_boxes, move_points
from ..augment.views import Views
from ..config.inputs import discover_validated_dataset, prepare_dataset_for_model
from ..config.options import CommandOptions, StrPath
from ..config.recipe import Recipe
from ..config.resolve import resolve_config
from ..console import console
from ..data.clips.store import ClipStore
from ..data.coordinates import map_boxes_to_sensor, map_points_to_sensor
from ..data.dataset import resolve_invariances
from ..data.discovery.discover import DataInput
from ..data.prepared_dataset import PreparedDataset
from ..data.targets import CLASS_LABEL_TASKS, SPATIAL_TASKS, TaskName
from ..errors import EventSSLError
from ..files import compute_digest
from ..methods.view_selection import build_adapted_training_views
from ..models.model import Model
from ..runs.model_file import load_or_copy_model
from ..tasks.base import IDENTITY_VIEWS
from .datasets import prepare_labelled_dataset
from .decorator import wrap_api_errors_and_result

ClipsSplitName = Literal["train", "val", "test", "all"]


class ClipFileSpan(NamedTuple):
    """The file and the time span of a clip. Times count from the file's first event."""

    file: str
    start_s: float
    end_s: float


class Clips(Dataset[tuple[Tensor, int | Tensor]]):
    """A dataset's clips as (counts [T, 2, H, W], target), framed and split as the commands do for this encoder.

    Clips are read from the frame cache on demand, also in a `DataLoader`'s workers. `sources[i]` has the `file`,
    `start_s` and `end_s` of clip i. `views` are random views that suit the data, and `augment` moves targets with them.

    The target depends on `task`. For classification and anomaly, it is an index into `classes`, or -1 if there is none.
    For multilabel it is [classes], and for regression [1]. Keypoints are [points, 2], in the order of `target_names`,
    and NaN if missing. Boxes are [boxes, 5]: x, y, width, height and an index into `classes`, which is -1 for padding.
    Coordinates are fractions of the frame, and `map_to_sensor` converts them.

    Args:
        data: a dataset, as the commands take it.
        encoder: a run, an exported file or an `Encoder`.
        split: "train", "val" or "test", which hold only labelled clips if the data has labels; or "all". Without
            labels, "test" is the encoder's held-out set.
        **options: the commands' options, such as `window_ms` or `invariant_to`.

    Example:
        clips = Clips("recordings", encoder, split="train")
        for counts, labels in DataLoader(clips, batch_size=32, shuffle=True, num_workers=2):
            features = encoder(clips.views(counts))
    """

    @wrap_api_errors_and_result
    def __init__(
        self, data: DataInput, encoder: StrPath | Model, split: ClipsSplitName = "train", **options: Any
    ) -> None:
        if split not in get_args(ClipsSplitName):
            raise EventSSLError(f'split must be "train", "val", "test" or "all", not {split!r}')
        model = load_or_copy_model(encoder).cpu()
        recipe = resolve_config(cast(CommandOptions, options), "pretrain", None, model, data)
        prepared = _prepare_dataset_for_split(model, data, split, recipe)
        self._store = prepared.clips
        if split != "all":
            self._store = self._store.drop_clips(~prepared.get_split_mask(split)[self._store.table["recording"]])
        if not len(self._store):
            raise EventSSLError(f'{prepared.dataset.name} has no clips in the split "{split}"; try split="all"')
        self._arguments = data, model, split, options
        self._fingerprint = compute_digest(self._store.event_ranges, prepared.clips.report.rules.cache_key)
        recording_indices = self._store.table["recording"]
        self.task: TaskName = prepared.task
        self._targets = (prepared.labels if self.task in CLASS_LABEL_TASKS else prepared.frame_targets)[
            recording_indices
        ]
        self._geometries = prepared.get_recording_geometries(recording_indices) if self.task in SPATIAL_TASKS else []
        self.target_names: list[str] = prepared.target_names
        self.classes: list[str] = prepared.classes
        self.sources = [
            ClipFileSpan(prepared.recordings[index].file_name, start_us / 1e6, stop_us / 1e6)
            for index, start_us, stop_us in self._store.table[["recording", "start_us", "stop_us"]].tolist()
        ]
        self.views: Views = _build_views(model, recipe, prepared, self._store)

    def __len__(self) -> int:
        return len(self._store)

    def __getitem__(self, index: int) -> tuple[Tensor, int | Tensor]:
        target = self._targets[int(index)]
        counts = self._store.load_frames(np.array([int(index)]))[0]
        return counts, int(target) if self.task in CLASS_LABEL_TASKS else torch.tensor(target, dtype=torch.float32)

    def augment(
        self, counts: Tensor, targets: Tensor, generator: torch.Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return a random view of each clip of the batch `counts` [B, T, 2, H, W], and its `targets` in that view.

        A point that leaves the view becomes NaN, and such a box becomes padding.
        """
        view = self.views.draw(counts, generator=generator)
        if self.task == "keypoints":
            return view.frames, move_points(view, targets, self.target_names)
        return view.frames, move_boxes(view, targets) if self.task == "detection" else targets

    def map_to_sensor(self, coordinates: Tensor, index: int) -> Tensor:
        """Convert points [..., 2] or boxes [..., 4] from fractions of the frame of clip `index` to sensor pixels."""
        if not self._geometries or coordinates.shape[-1] not in (2, 4):
            raise EventSSLError(
                "map_to_sensor needs the task keypoints or detection, and coordinates [..., 2] or [..., 4]; "
                f"got {self.task} and {list(coordinates.shape)}"
            )
        map_to_sensor = map_points_to_sensor if coordinates.shape[-1] == 2 else map_boxes_to_sensor
        pixels = map_to_sensor(coordinates.detach().cpu().double().numpy(), self._geometries[index])
        return torch.from_numpy(pixels).to(coordinates)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the clip store. A spawned worker opens the cache itself, instead of receiving a copy of it."""
        return {name: value for name, value in vars(self).items() if name != "_store"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        data, model, split, options = state["_arguments"]
        with console.capture():
            reopened = Clips(data, model, split, **options)
        if (reopened.sources, reopened._fingerprint) != (state["sources"], state["_fingerprint"]):
            raise EventSSLError("the data has changed since these Clips were created; create them again")
        vars(self).update(state, _store=reopened._store)


def _build_views(model: Model, recipe: Recipe, prepared: PreparedDataset, clips: ClipStore) -> Views:
    """Return the views that `recipe` pre-trains with, without those that could falsify the targets."""
    if prepared.task == "regression":  # Any transform may change what the value measures.
        return Views(IDENTITY_VIEWS, stack=model.settings.stack)
    invariances = resolve_invariances(recipe.data, prepared.dataset)
    views = build_adapted_training_views(model, recipe.pretrain.views, invariances, clips).changed(part=1)
    if prepared.task in SPATIAL_TASKS:
        return LocalizationViews.from_views(views, prepared.target_names if prepared.task == "keypoints" else ())
    return views


def _prepare_dataset_for_split(model: Model, data: DataInput, split: ClipsSplitName, recipe: Recipe) -> PreparedDataset:
    """Prepare `data` as `embed` does for "all", as `finetune` does if it has labels, and else as `pretrain` does."""
    dataset = discover_validated_dataset(data, recipe)
    if split == "all":
        labelled_only = dataset.task not in CLASS_LABEL_TASKS
        return prepare_dataset_for_model(model, dataset, recipe, split=False, labelled_only=labelled_only)
    if dataset.task != "classification" or len(dataset.classes) > 1:
        return prepare_labelled_dataset(dataset, recipe, model, model)
    return prepare_dataset_for_model(model, dataset, recipe, frame_test=split == "test")
