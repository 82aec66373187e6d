import torch
from torch import nn

import eventssl
from eventssl.training.module import TrainingModule
from eventssl.training.settings import TrainingLoopSettings
from eventssl.training.sync_norm import enable_norm_synchronization


def test_snapshot_has_no_synchronized_norm_and_the_same_outputs():
    network = nn.Sequential(nn.Flatten(1, 2), nn.Conv2d(4, 3, 3), nn.Sequential(nn.BatchNorm2d(3, 1e-3)), nn.Flatten())
    frames = torch.rand(4, 2, 2, 8, 8)
    encoder = eventssl.build_encoder(network, {"steps": 2, "size": 8}).calibrate([frames])
    expected = encoder(frames)
    module = TrainingModule(nn.ModuleDict({"encoder": encoder}), None, TrainingLoopSettings())
    enable_norm_synchronization(module.objective, torch.device("cuda"), world_size=2)
    assert any(isinstance(layer, nn.SyncBatchNorm) for layer in encoder.modules())
    snapshot = module.create_encoder_snapshot()
    assert not any(isinstance(layer, nn.SyncBatchNorm) for layer in snapshot.modules())
    assert snapshot(frames).equal(expected)
