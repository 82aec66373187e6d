"""A model whose head takes stage maps, on the sparse CPU kernels."""

from collections.abc import Sequence

import torch
from numpy import ndarray

from ..models.heads import StageMapHead
from ..models.model import Model
from .network import compile_graph_to_callable, prepare_sparse_input


class SparseStageMapNetwork:
    """Maps one clip's counts [T, 2, H, W] to `Model.predict_outputs` [D]. Threads can share it.

    Raises:
        LoweringError: as for `SparseNetwork`.
    """

    def __init__(self, model: Model, head: StageMapHead) -> None:
        self._settings = model.settings
        self._stage_functions = list(map(compile_graph_to_callable, model.lower_stages_to_graphs(head.stage_indices)))
        self._channel_counts = [model.stages[index].channels for index in head.stage_indices]
        self._head = head
        self._run_head = head.compile_clip_function(compile_graph_to_callable) or self._run_head_in_torch

    def __call__(self, counts: ndarray) -> ndarray:
        x = prepare_sparse_input(counts, self._settings)
        maps = []
        for run_stage in self._stage_functions:
            x = run_stage(x)
            maps.append(x)
        return self._run_head(maps)

    @torch.inference_mode()
    def _run_head_in_torch(self, maps: Sequence[ndarray]) -> ndarray:
        tensors = [
            torch.from_numpy(stage_map[None, ..., :channel_count]).permute(0, 1, 4, 2, 3)
            for stage_map, channel_count in zip(maps, self._channel_counts, strict=True)
        ]
        return self._head.reduce_outputs(self._head(tensors))[0].numpy()
