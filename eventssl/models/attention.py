"""QKFormer's two kinds of attention (Zhou et al., NeurIPS 2024). They have no weights, and each pixel is a token."""

from torch import Tensor, nn

from ..kernels import Neuron, NeuronStateTracker, fire_neurons
from .graph import AttentionOperation, FireFunction, GraphOperation

_SELF_ATTENTION_SCALE = 0.125


class Attention(nn.Module):
    """Spikes [B, T, H, W, projection_count * width] -> spikes [B, T, H, W, width]."""

    projection_count: int  # concatenated along the input's channels: queries, keys and, if there are 3, values

    def __init__(self, width: int, head_count: int, neuron: Neuron) -> None:
        super().__init__()
        self.width = width
        self.head_count = head_count
        self.neuron = neuron

    def forward(self, x: Tensor, state_tracker: NeuronStateTracker | None = None) -> Tensor:
        return self.compute_attention(
            x, self.head_count, lambda current: fire_neurons(current, self.neuron, state_tracker)
        )

    def lower_to_graph(self) -> list[GraphOperation]:
        return [
            AttentionOperation(self.compute_attention, self.projection_count * self.width, self.head_count, self.neuron)
        ]

    @staticmethod
    def compute_attention(x: Tensor, head_count: int, fire: FireFunction) -> Tensor:
        """Map spikes [..., H, W, projection_count * width] to [..., H, W, width], with `fire` as the neurons."""
        raise NotImplementedError

    def count_dense_and_sparse_additions(self, x: Tensor) -> tuple[int, float]:
        """Return the number of additions for the input `x`: with its zeros counted, and with them skipped."""
        raise NotImplementedError


class QKAttention(Attention):
    """Q-K attention: a token's keys pass in the heads where the sum of its queries fires a neuron."""

    projection_count = 2

    @staticmethod
    def compute_attention(x: Tensor, head_count: int, fire: FireFunction) -> Tensor:
        q, k = x.unflatten(-1, (2, head_count, -1)).unbind(-3)
        return (fire(q.sum(-1))[..., None] * k).flatten(-2)

    def count_dense_and_sparse_additions(self, x: Tensor) -> tuple[int, float]:
        q, _ = x.chunk(2, -1)
        return q.numel(), q.sum().item()


class SelfAttention(Attention):
    """Spiking self-attention: q k^T v, without a softmax, is the neurons' current."""

    projection_count = 3

    @staticmethod
    def compute_attention(x: Tensor, head_count: int, fire: FireFunction) -> Tensor:
        tokens = x.flatten(-3, -2)
        q, k, v = tokens.unflatten(-1, (3, head_count, -1)).transpose(-4, -2).unbind(-3)  # [..., heads, tokens, D]
        attended = (q @ k.mT) @ v if q.shape[-2] < q.shape[-1] else q @ (k.mT @ v)
        return fire(_SELF_ATTENTION_SCALE * attended.transpose(-3, -2).flatten(-2).unflatten(-2, x.shape[-3:-1]))

    def count_dense_and_sparse_additions(self, x: Tensor) -> tuple[int, float]:
        """Count as q (k^T v): one addition for each key and value that fire together, and one row for each query."""
        q, k, v = x.unflatten(-1, (3, self.head_count, -1)).unbind(-3)
        head_width = q.shape[-1]
        return 2 * q.numel() * head_width, (k.sum(-1) * v.sum(-1)).sum().item() + q.sum().item() * head_width
