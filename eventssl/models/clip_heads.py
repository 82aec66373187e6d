"""The heads of multi-label classification, regression and anomaly detection."""

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import normalize

from ..settings import Settings
from .encoder import Encoder
from .heads import LinearHead, StageMapHead
from .layers import pool_to_grid


class MultilabelHeadSettings(Settings):
    classes: list[str] = Field(min_length=1)  # in the order of the logits


class MultilabelHead(LinearHead):
    """Features [..., dim] -> logits [..., classes]. The sigmoid of each is its class's probability."""

    task_name = "multilabel"
    settings_type = MultilabelHeadSettings
    output_name = "logits"

    def __init__(self, encoder: Encoder, settings: MultilabelHeadSettings) -> None:
        super().__init__(encoder, settings, len(settings.classes))


class RegressionHeadSettings(Settings):
    offset: float  # the training targets' median
    scale: float = Field(gt=0)  # their standard deviation


class RegressionHead(LinearHead):
    """Features [..., dim] -> a value [..., 1] in the labels' unit. Its weights are for standardised targets."""

    task_name = "regression"
    settings_type = RegressionHeadSettings
    output_name = "value"

    def __init__(self, encoder: Encoder, settings: RegressionHeadSettings) -> None:
        super().__init__(encoder, settings, 1)

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features) * self.settings.scale + self.settings.offset

    @torch.no_grad()
    def to_linear_layer(self) -> nn.Linear:
        layer = nn.Linear(self.in_features, 1, device="meta")
        layer.weight = nn.Parameter(self.weight * self.settings.scale)
        layer.bias = nn.Parameter(self.bias * self.settings.scale + self.settings.offset)
        return layer


class AnomalyHeadSettings(Settings):
    grid: int = Field(ge=1, le=64)  # the side that the first stage's map is pooled to
    example_count: int = Field(ge=1)
    rank: int = Field(ge=1)  # of the subspace that the examples are stored in
    neighbour_count: int = Field(ge=1)


class AnomalyHead(StageMapHead):
    """The first stage's map -> a score [B, 1]: the mean cosine distance to the nearest normal clips, over `unit`.

    Later stages, and the whitening, discard what did not vary in pre-training, which is where an anomaly shows.
    """

    task_name = "anomaly"
    settings_type = AnomalyHeadSettings
    output_name = "anomaly_score"
    stage_indices = (0,)
    out_features = 1

    basis: Tensor  # [features, rank]: orthonormal columns that nearly span the examples
    examples: Tensor  # [example_count, rank]: normal clips' features, in that basis
    unit: Tensor  # the distance that has a score of 1

    def __init__(self, encoder: Encoder, settings: AnomalyHeadSettings) -> None:
        super().__init__(encoder, settings)
        if settings.neighbour_count > settings.example_count:
            raise ValueError("neighbour_count must not exceed example_count")
        self.register_buffer("basis", torch.zeros(encoder.stages[0].channels * settings.grid**2, settings.rank))
        self.register_buffer("examples", torch.zeros(settings.example_count, settings.rank))
        self.register_buffer("unit", torch.ones(()))

    def compute_unit_features(self, maps: list[Tensor]) -> Tensor:
        """Return the firing rates of the first of `maps` on the grid, as unit vectors [B, features]."""
        rates = maps[0].mean(1, keepdim=True).permute(0, 1, 3, 4, 2)
        return normalize(pool_to_grid(rates, self.settings.grid)[:, 0])

    def forward(self, maps: list[Tensor]) -> Tensor:
        cosines = self.compute_unit_features(maps) @ self.basis @ self.examples.T
        return compute_neighbour_distance(cosines, self.settings.neighbour_count) / self.unit


def compute_neighbour_distance(cosines: Tensor, neighbour_count: int) -> Tensor:
    """Cosines [B, examples] -> the mean cosine distance [B, 1] to the nearest examples."""
    return 1 - cosines.topk(neighbour_count).values.mean(1, keepdim=True)
