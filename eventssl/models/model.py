"""The model that users load and build: an encoder with its provenance, its head and its OOD detector."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from itertools import pairwise
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn

from ..data.framing import Framing
from ..errors import EventSSLError
from ..results import ModelMetadata
from ..settings import validate_settings
from .encoder import Encoder
from .graph import GraphOperation, LoweringError, lower_modules
from .heads import ClassificationHead, Head, StageMapHead
from .ood import OODDetector
from .provenance import ModelProvenance
from .settings import CUSTOM_ENCODER_NAME, EncoderSettings
from .state_keys import register_state_dict_prefix_mapping


def _count_chip_outputs(head: Head | None) -> int:
    """Only a classifier's head can run on a chip."""
    return head.out_features if isinstance(head, ClassificationHead) else 0


class Model(Encoder):
    """The `Encoder` that `load_encoder` and `build_encoder` return.

    It also records what it was trained on. After `finetune` or `train`, it has the head of its `task`. A classifier has
    `classes`, a `temperature` and an out-of-distribution detector.
    """

    def __init__(self, settings: EncoderSettings, framing: Framing, module: nn.Module | None = None) -> None:
        super().__init__(settings, framing, module)
        self.provenance = ModelProvenance()
        self.head: Head | None = None
        self.ood_detector: OODDetector | None = None
        # The (T, H, W) of each input in train mode: the only record that a user's training loop leaves.
        self._trained_shapes: set[tuple[int, int, int]] = set()
        register_state_dict_prefix_mapping(self, "ood_detector.", "novelty.")

    @property
    def task(self) -> str | None:
        """The name of the task that its head is for, such as "classification". None without a head."""
        return self.head.task_name if self.head else None

    @property
    def is_classifier(self) -> bool:
        return isinstance(self.head, ClassificationHead)

    @property
    def classes(self) -> list[str]:
        """The class names, in the order of the logits. Empty if it has no head, or its task has no classes."""
        return self.head.classes if self.head else []

    @property
    def temperature(self) -> float:
        """What calibration has divided the head's logits by. It is 1 for any model but a classifier."""
        return self.head.temperature if isinstance(self.head, ClassificationHead) else 1.0

    @property
    def output_count(self) -> int:
        """D, of `predict_outputs`."""
        return self.require_head().out_features + self.is_classifier

    @property
    def seen(self) -> Tensor:
        """The event ranges [N, 3] of the clips that it was trained on."""
        return self.provenance.seen

    def classify(self, frames: Tensor) -> Tensor:
        """Counts [B, T, 2, H, W] -> logits [B, classes], in the order of `classes`."""
        return self.require_classification_head()(self(frames))

    def compute_head_output_or_features(self, frames: Tensor) -> Tensor:
        """Return what an export computes from counts [B, T, 2, H, W]: the head's output, or else the features."""
        if isinstance(self.head, StageMapHead):
            maps = self._compute_feature_maps(frames)
            precision = maps[-1].dtype  # The head follows a backbone that runs in mixed precision.
            with torch.autocast(frames.device.type, precision) if precision != self._dtype else nullcontext():
                return self.head([maps[index] for index in self.head.stage_indices]).to(self._dtype)
        features = self(frames)
        return self.head(features) if self.head else features

    def predict_outputs(self, frames: Tensor) -> Tensor:
        """Counts [B, T, 2, H, W] -> the values [B, D] that its task decodes.

        A classifier's are its logits, and then 1 if the clip is out of distribution and 0 otherwise.
        """
        head = self.require_head()
        if not self.is_classifier:
            return head.reduce_outputs(self.compute_head_output_or_features(frames))
        rates = self.compute_rates(frames)
        features = self.apply_whitening(rates)
        is_unknown = self.ood_detector(features, rates) if self.ood_detector else torch.zeros_like(features[:, 0])
        return torch.column_stack([head(features), is_unknown])

    def lower_stages_to_graphs(self, stage_indices: Sequence[int]) -> list[list[GraphOperation]]:
        """Return, for each of the ascending `stage_indices`, the operations from the previous one's map to its own."""
        if self.spiking_backbone is None:
            raise LoweringError("only the built-in spiking layers can be lowered stage by stage")
        layers = list(self.spiking_backbone)
        stops = [int(self.stages[index].name) + 1 for index in stage_indices]
        return [lower_modules(layers[start:stop]) for start, stop in pairwise([0, *stops])]

    def require_head(self) -> Head:
        """Return the head. Raise if there is none."""
        if self.head is None:
            raise EventSSLError("this encoder has no classifier or other head; train one with `eventssl finetune`")
        return self.head

    def require_classification_head(self) -> ClassificationHead:
        """Return the head. Raise if there is none, or if it is for another task."""
        head = self.require_head()
        if not isinstance(head, ClassificationHead):
            raise EventSSLError(f"this needs a classifier, and the model's task is {self.task}")
        return head

    def set_head(self, head: Head | None) -> None:
        """Replace or remove the head. The OOD detector was fitted for the previous head, so it is removed."""
        self._check_framing(self.framing, _count_chip_outputs(head))
        self.head = head
        self.ood_detector = None

    def set_framing(self, framing: Framing) -> None:
        self._check_framing(framing, _count_chip_outputs(self.head))
        self.framing = framing

    def get_export_metadata(self) -> ModelMetadata:
        """Return what another tool needs to build this model's input and to read its output."""
        geometry = self.provenance.latest_training_dataset.geometry
        framing = self.framing.model_dump(mode="json") | {"sensor": geometry.sensor, "transpose": geometry.transpose}
        return {
            "framing": framing,
            "scaling": self.settings.scaling,
            "stack": self.settings.stack,
            "classes": self.classes,
            "task": self.task,
            "head": self.head.settings.model_dump(mode="json") if self.head else {},
        }

    def update_framing_from_trained_shapes(self) -> None:
        """If a user's loop trained it, and never on the framing's shape, set the framing to the largest such input."""
        framing_shape = (self.framing.steps, self.framing.size[1], self.framing.size[0])
        if self._trained_shapes and not self.provenance.sources and framing_shape not in self._trained_shapes:
            steps, height, width = max(self._trained_shapes, key=lambda shape: (shape[1] * shape[2], shape[0]))
            changes = {"steps": steps, "size": (width, height)}
            self.framing = validate_settings(Framing, self.framing.model_dump() | changes)

    def calibrate(self, batches: Iterable[Tensor]) -> Self:
        """Set the batch-norm statistics to those of these frames, and switch to eval mode."""
        trained_shapes = set(self._trained_shapes)  # Calibration runs in train mode, but is not training.
        if isinstance(self.head, StageMapHead):  # It may have batch norms too.
            update_bn((batch for batch in batches if len(batch) > 1), _ModelWithHead(self))
        else:
            super().calibrate(batches)
        self._trained_shapes = trained_shapes
        return self.eval()

    def _compute_feature_maps(self, frames: Tensor) -> list[Tensor]:
        stage_maps = super()._compute_feature_maps(frames)
        if self.training and not self.provenance.sources:
            self._trained_shapes.add((frames.shape[1], frames.shape[3], frames.shape[4]))
        return stage_maps


class _ModelWithHead(nn.Module):
    """A module whose `forward` includes the model's head."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, frames: Tensor) -> Tensor:
        return self.model.compute_head_output_or_features(frames)


def build_encoder(name: str | nn.Module = "vgg11", framing: dict[str, Any] | None = None, **settings: Any) -> Model:
    """Build an untrained encoder.

    Args:
        name: a network's name, a `Backbone`, or any module from [B, T, 2, H, W] to [B, D].
        framing: settings of the section `framing`.
        **settings: settings of the section `encoder`.

    Example:
        encoder = build_encoder("small", {"steps": 4, "size": 32}, grid=2)
    """
    module = name if isinstance(name, nn.Module) else None
    network_name = name if module is None else CUSTOM_ENCODER_NAME
    encoder_settings = validate_settings(EncoderSettings, {"name": network_name, **settings})
    return Model(encoder_settings, validate_settings(Framing, framing or {}), module)
