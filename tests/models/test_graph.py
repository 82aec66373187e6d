import pytest
from torch import nn

from eventssl import LIF, Backbone, SpikingBackbone
from eventssl.models.graph import (
    AveragePooling,
    BatchNorm,
    BranchSumOperation,
    Convolution,
    GridPooling,
    LoweringError,
    NeuronFiringOperation,
    fold_batch_norms,
    lower_module,
)
from eventssl.models.layers import SpikingConvBlock


def list_operation_types(operations):
    """Return the operations' types, with each `Add` as the pair of its branches' types."""
    return [
        (list_operation_types(operation.main), list_operation_types(operation.shortcut))
        if isinstance(operation, BranchSumOperation)
        else type(operation)
        for operation in operations
    ]


def test_backbone_lowers_to_operations_in_execution_order():
    block = [Convolution, BatchNorm, NeuronFiringOperation]
    residual_sum = [*block, Convolution, BatchNorm], [Convolution, BatchNorm]
    expected = [*block, AveragePooling, residual_sum, NeuronFiringOperation, GridPooling, *block]
    assert list_operation_types(SpikingBackbone("8p r16 d4g2").lower_to_graph()) == expected


def test_fold_batch_norms_folds_inside_branches_and_keeps_norm_without_convolution():
    operations = SpikingBackbone("r16").lower_to_graph()
    operations.append(BatchNorm(nn.BatchNorm2d(16)))
    expected = [([Convolution, NeuronFiringOperation, Convolution], [Convolution]), NeuronFiringOperation, BatchNorm]
    assert list_operation_types(fold_batch_norms(operations)) == expected


def test_lowering_omits_layer_after_last_stage():
    backbone = SpikingBackbone("8")
    backbone.append(SpikingConvBlock(8, 8, LIF()))
    assert list_operation_types(backbone.lower_to_graph()) == [Convolution, BatchNorm, NeuronFiringOperation]


@pytest.mark.parametrize("base_class", [Backbone, SpikingBackbone])
def test_lower_module_rejects_backbone_that_overrides_only_forward(base_class):
    class Reversing(base_class):
        def forward(self, frames):
            return [frames.flip(1)]

    backbone = Reversing("8") if base_class is SpikingBackbone else Reversing()
    with pytest.raises(LoweringError, match="Reversing defines no `lower_to_graph`"):
        lower_module(backbone)


def test_lower_module_accepts_subclass_that_inherits_forward():
    class Narrow(SpikingBackbone):
        def __init__(self):
            super().__init__("8")

    assert list_operation_types(lower_module(Narrow())) == [Convolution, BatchNorm, NeuronFiringOperation]
