"""The `Task` interface: everything that depends on the kind of target."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Protocol, Self, TypeVar

import torch
from numpy import ndarray
from torch import Tensor

from ..augment.settings import ViewSettings
from ..augment.view import View
from ..augment.views import Views
from ..config.recipe import Recipe, flatten_settings_section
from ..data.clips.store import ClipStore
from ..data.dataset import Dataset
from ..data.geometry import SensorGeometry
from ..data.prepared_dataset import PreparedDataset
from ..data.settings import Cue
from ..data.targets import TaskName
from ..evaluation.features import average_outputs_per_recording
from ..models.encoder import Encoder
from ..models.heads import Head
from ..models.model import Model
from .labelled_split import LabelledSplit

PredictionT = TypeVar("PredictionT")
IDENTITY_VIEWS = ViewSettings(policy="none")


class Metric(NamedTuple):
    key: str  # in a result
    title: str  # in a table or a sentence
    format_spec: str = ".3f"
    is_higher_better: bool = True


class OutputTracker(Protocol):
    """A causal filter on the outputs of one recording's or one camera's windows."""

    def filter_outputs(self, outputs: ndarray, end_s: float) -> ndarray:
        """Return the filtered form [D] of the next window's `outputs` [D]. Idle and skipped windows are left out."""


class Task(ABC, Generic[PredictionT]):
    """A kind of supervised problem. It owns the targets, the head, the loss, the metrics and the prediction rows.

    A subclass is a frozen dataclass that is listed in `TASK_TYPES`. "Outputs" are rows of `Model.predict_outputs`.
    """

    name: ClassVar[TaskName]  # equal to its head's `task_name`
    metrics: ClassVar[tuple[Metric, ...]]  # The first selects the best weights, and ranks runs.
    # Which windows are idle, and get no prediction: those with too little activity, those that have no events or that
    # the end of a recording cuts short, or none.
    idle_rule: ClassVar[Literal["activity", "incomplete", "never"]] = "never"
    has_loss: ClassVar[bool] = True  # If not, `fit_head` is all of its training.

    @classmethod
    def adapt_recipe(cls, recipe: Recipe, dataset: Dataset) -> Recipe:
        """Return `recipe` with the task's defaults, before any framing. Adapting the result again changes nothing.

        By default, no window is left out as idle, and the views change nothing.
        """
        views = flatten_settings_section("supervised.views", IDENTITY_VIEWS)
        return recipe.with_defaults({"framing.idle_fraction": 0, **views})

    @classmethod
    def adapt_to_training_data(
        cls,
        model: Model,
        reference_model: Model,
        recipe: Recipe,
        dataset: PreparedDataset,
        train_indices: ndarray,
        prepare_dataset: Callable[[Recipe], PreparedDataset],
    ) -> tuple[list[Cue], Recipe, PreparedDataset]:
        """Return the cues that the targets depend on, and the recipe and the dataset to train with.

        Args:
            model: the model to train, which may be modified. The caller gives it the returned recipe's framing.
            reference_model: `model` itself, or the pre-trained model for which it is a baseline.
            recipe: the settings that `dataset` was prepared with.
            dataset: the labelled data.
            train_indices: the recordings whose targets may be read.
            prepare_dataset: frames the same recordings again, with other settings.
        """
        return [], recipe, dataset

    @classmethod
    @abstractmethod
    def from_dataset(cls, dataset: PreparedDataset, recipe: Recipe, train_indices: ndarray) -> Self:
        """Return the task to train. It may read the targets of the recordings at `train_indices`."""

    @classmethod
    @abstractmethod
    def from_head(cls, head: Any) -> Self:
        """Return the task of a trained head."""

    @abstractmethod
    def load_targets(self, dataset: PreparedDataset) -> ndarray:
        """Return one row for each of the dataset's recordings. Its classes may be in another order than the task's."""

    @abstractmethod
    def build_head(self, encoder: Encoder) -> Head:
        """Return an untrained head for the encoder, on its device."""

    def fit_head(self, model: Model, split: LabelledSplit) -> bool:
        """Fit the model's head to the frozen encoder's features of `split`, without the training loop.

        Returns:
            False if the task has no such fit, so that the training loop must train the head.
        """
        return False

    def calibrate_head(self, model: Model, split: LabelledSplit) -> None:
        """Adjust the head on the validation split, after the training loop."""
        return

    def adapt_views(self, views: Views) -> Views:
        """Return the views to train with."""
        return views

    def augment_batch(self, view: View, targets: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Return the frames and targets that `compute_loss` takes.

        It transforms the targets by the view's geometry if they depend on it, and applies the task's own augmentation.

        Args:
            view: a random view of B clips.
            targets: B rows of `load_targets`.
            generator: the source of every random draw.
        """
        return view.frames, targets

    def compute_loss(self, model: Model, frames: Tensor, targets: Tensor) -> Tensor:
        """Return the scalar loss for frames [B, T, 2, H, W]. It draws no random numbers, and its shapes are fixed."""
        raise NotImplementedError

    def predict_recordings(self, model: Model, clips: ClipStore) -> ndarray:
        """Return what `compute_metrics` takes: by default, the mean outputs [recordings, D] of each one's clips."""
        return average_outputs_per_recording(model.eval().predict_outputs, clips, model.device)

    @abstractmethod
    def compute_metrics(self, outputs: ndarray, split: LabelledSplit) -> dict[str, Any]:
        """Score the result of `predict_recordings` for the split's clips. It includes the keys of `metrics`."""

    @abstractmethod
    def score_fixed_baselines(self, split: LabelledSplit) -> dict[str, dict[str, Any]]:
        """Return the metrics of the methods that need no network, by their keys in `BASELINE_NAMES`."""

    def score_test_split(self, outputs: ndarray, split: LabelledSplit) -> dict[str, Any]:
        """Return a result's scores and baselines or, if the split cannot be scored, the reason as `no_score`."""
        baselines = self.score_fixed_baselines(split)
        return {"tested": len(split), **self.compute_metrics(outputs, split), "baselines": baselines}

    def create_tracker(self) -> OutputTracker | None:
        """Return a new filter that windows pass through before `decode_outputs`, if the task has one."""
        return None

    @abstractmethod
    def decode_outputs(self, outputs: ndarray, geometry: SensorGeometry) -> PredictionT:
        """Return the prediction for one window or recording.

        Args:
            outputs: [N, D], for each of its clips that is not idle. With N = 0, the prediction is marked idle.
            geometry: that of its recording or camera, with `sensor` set.
        """

    @abstractmethod
    def build_empty_prediction(self) -> PredictionT:
        """Return the prediction for input that was not processed, such as an unreadable file or a skipped window."""

    def average_predictions(self, predictions: Sequence[PredictionT]) -> PredictionT:
        """Return the mean of consecutive windows' predictions. A task that does not override it rejects `smooth_ms`."""
        raise NotImplementedError

    @abstractmethod
    def flatten_prediction(self, prediction: PredictionT) -> list[dict[str, Any]]:
        """Return a prediction's CSV rows, of which there is at least one. Every row has the same columns."""

    def flatten_target(self, target: ndarray) -> dict[str, Any]:
        """Return the cells that `evaluate` adds to the CSV rows of a recording with this row of `load_targets`."""
        return {}

    @staticmethod
    @abstractmethod
    def format_prediction(prediction: Any) -> str:
        """Return one short line for a prediction that is neither idle nor empty."""
