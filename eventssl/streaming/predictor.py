"""A model's outputs for clips. `predict` and `Stream` both compute them here, so their rows agree."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from ..kernels.cpu.sparse_linear import SparseLinear
from ..models.graph import LoweringError
from ..models.heads import LinearHead, StageMapHead
from ..models.model import Model
from ..models.whitening import fuse_linear_layers
from .network import SparseNetwork
from .ood import SparseOODDetector
from .stage_maps import SparseStageMapNetwork


class _SparseLinearModel:
    """The sparse network, a linear head that is fused with any whitening, and any OOD detector."""

    def __init__(self, model: Model, head: LinearHead) -> None:
        self._network = SparseNetwork(model)
        self._output_count = model.output_count
        weight, bias = fuse_linear_layers(*filter(None, [model.whitening, head.to_linear_layer()]))
        self._linear = SparseLinear(weight.numpy(), bias.numpy())
        self._ood_detector = SparseOODDetector(model.ood_detector, model.whitening) if model.ood_detector else None

    def __call__(self, counts: ndarray) -> ndarray:
        rates = self._network(counts)
        head_outputs = self._linear(rates)
        outputs = np.zeros(self._output_count, np.float32)
        outputs[: len(head_outputs)] = head_outputs
        if self._ood_detector:
            outputs[-1] = self._ood_detector.compute_score(rates) < self._ood_detector.threshold
        return outputs


class ClipPredictor:
    """Maps a clip's counts to the outputs [D] of `Model.predict_outputs`.

    On a CPU it uses the sparse kernels. A model that they do not implement, or one on another device, runs in torch.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        head = model.require_head()
        self._sparse_model: Callable[[ndarray], ndarray] | None = None
        if model.device.type == "cpu":
            with suppress(LoweringError):
                if isinstance(head, LinearHead):
                    self._sparse_model = _SparseLinearModel(model, head)
                elif isinstance(head, StageMapHead):
                    self._sparse_model = SparseStageMapNetwork(model, head)

    def predict_clip(self, counts: ndarray) -> ndarray:
        """[T, 2, H, W] -> [D]"""
        if self._sparse_model:
            return self._sparse_model(counts)
        return self.predict_batch(torch.from_numpy(counts[None]).to(self._model.device))[0].cpu().numpy()

    @torch.no_grad()
    def predict_batch(self, frames: Tensor) -> Tensor:
        """[B, T, 2, H, W] -> [B, D]"""
        if self._sparse_model:
            with ThreadPoolExecutor(torch.get_num_threads()) as pool:
                return torch.from_numpy(np.stack(list(pool.map(self._sparse_model, frames.numpy()))))
        return self._model.predict_outputs(frames)
