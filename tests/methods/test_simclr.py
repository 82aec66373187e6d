import torch
from lightly.loss import NTXentLoss

from eventssl.methods.settings import MethodSettings
from eventssl.methods.simclr import SimCLR


def test_simclr_loss_matches_lightly_and_reads_no_value_on_the_host():
    method = SimCLR(12, MethodSettings(hidden=16, output=8, temperature=0.3))
    features = torch.randn(2, 6, 12)
    torch.testing.assert_close(method(*features), NTXentLoss(0.3)(*map(method.projector, features)))
    method.to("meta")(*features.to("meta")).backward()  # A meta tensor has no values to read.
