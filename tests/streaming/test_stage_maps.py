import torch
from torch.testing import assert_close

from eventssl.streaming.stage_maps import SparseStageMapNetwork
from tests import custom_layers


def test_sparse_outputs_equal_those_of_torch():
    model = custom_layers.build_stage_map_model()
    network = SparseStageMapNetwork(model, model.head)
    outputs = torch.stack([torch.from_numpy(network(clip.numpy())) for clip in custom_layers.FRAMES])
    assert outputs.std(0).min() > 0
    assert_close(outputs, model.predict_outputs(custom_layers.FRAMES), atol=1e-2, rtol=1e-2)
