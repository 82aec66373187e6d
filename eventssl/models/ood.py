"""Out-of-distribution (OOD) detection: is a clip unlike a classifier's training clips?"""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from .state_keys import register_state_dict_prefix_mapping
from .whitening import Whitening

FORMAT_2_NEIGHBOUR_DIM = 32
_MAX_NEIGHBOUR_COUNT = 10
_EXAMPLES_PER_NEIGHBOUR = 30


def count_ood_neighbours(example_count: int) -> int:
    """Return the number of nearest examples that a clip's score averages."""
    return min(_MAX_NEIGHBOUR_COUNT, max(1, example_count // _EXAMPLES_PER_NEIGHBOUR))


def compute_ood_score_terms(cosines: Tensor, class_scores: Tensor) -> Tensor:
    """Return the two terms [B, 2] of the score: the mean cosine to the nearest examples, and the largest class score.

    Args:
        cosines: [B, examples]
        class_scores: [B, classes]
    """
    neighbour_count = count_ood_neighbours(cosines.shape[1])
    return torch.stack([cosines.topk(neighbour_count).values.mean(1), class_scores.amax(1)], 1)


class OODDetector(nn.Module):
    """Marks the clips that are far from every training example, or that fit no class well.

    Distances are cosines between firing rates, which are the features before whitening. Whitening discards the
    directions in which the training clips do not vary, and those are where a new clip differs from them.

    Args:
        feature_count: the encoder's `dim`.
        class_count: the number of classes among the examples.
        example_shape: the number of examples, and their dimension.
        space_dim: the dimension of the space in which the classes are scored.
        rate_count: the number of firing rates. It is 0 for a detector that was stored in format 2, whose examples and
            distances are in `space`.
    """

    rate_basis: Tensor | None  # [rate_count, example_dim]: orthonormal columns that nearly span the examples
    examples: Tensor  # [example_count, example_dim]: the training clips' normalised rates, in that basis
    weight: Tensor  # [class_count, space_dim], of a linear classifier on unit vectors in `space`
    bias: Tensor  # [class_count]
    scales: Tensor  # [2]: the weight of each term of the score
    threshold: Tensor  # the lowest score of an in-distribution clip

    def __init__(
        self, feature_count: int, class_count: int, example_shape: tuple[int, ...], space_dim: int, rate_count: int
    ) -> None:
        super().__init__()
        self.space = Whitening(feature_count, space_dim)
        shapes = {
            "examples": example_shape,
            "weight": (class_count, space_dim),
            "bias": (class_count,),
            "scales": (2,),
            "threshold": (),
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))
        self.register_buffer("rate_basis", torch.zeros(rate_count, example_shape[1]) if rate_count else None)
        register_state_dict_prefix_mapping(self, "threshold", "least")

    def compute_score(self, features: Tensor, rates: Tensor) -> Tensor:
        """Return scores [B], which are higher for clips that resemble the training clips.

        `streaming/ood.py` computes the same for one clip.

        Args:
            features: [B, feature_count]
            rates: [B, rate_count], the same features before whitening.
        """
        points = self.space(features)
        if self.rate_basis is None:
            queries, examples = (normalize(rows[:, :FORMAT_2_NEIGHBOUR_DIM]) for rows in (points, self.examples))
        else:
            queries, examples = normalize(rates) @ self.rate_basis, self.examples
        class_scores = linear(normalize(points), self.weight, self.bias)
        return compute_ood_score_terms(queries @ examples.T, class_scores) @ self.scales

    def forward(self, features: Tensor, rates: Tensor) -> Tensor:
        """Return booleans [B], true for a clip that is out of distribution. The arguments are as in `compute_score`."""
        return self.compute_score(features, rates) < self.threshold
