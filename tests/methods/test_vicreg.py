import torch
from lightly.loss import VICRegLoss

from eventssl.methods.settings import MethodSettings
from eventssl.methods.vicreg import VICReg


def test_vicreg_loss_matches_lightly_and_reads_no_value_on_the_host():
    method = VICReg(12, MethodSettings(hidden=16, output=8))
    features = torch.randn(2, 6, 12)
    torch.testing.assert_close(method(*features), VICRegLoss()(*map(method.expander, features)))
    method.to("meta")(*features.to("meta")).backward()  # A meta tensor has no values to read.
