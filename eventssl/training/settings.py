"""The `pretrain` and `supervised` sections of a recipe."""

from typing import ClassVar, Literal

from pydantic import Field

from ..augment.settings import ViewSettings
from ..settings import Settings


class TrainingLoopSettings(Settings):
    DEFAULT_VALIDATION_COUNT: ClassVar[int] = 10

    epochs: int | None = Field(200, ge=1)  # a budget in epochs. With `minutes` too, the run ends at the first limit
    minutes: float | None = Field(None, gt=0)  # a budget of training time
    # extends `epochs` to this many steps on a small dataset. `--epochs` or `--minutes` replaces all three settings
    min_steps: int = Field(0, ge=0)
    max_steps: int | None = Field(None, ge=1)  # ends the run after this many optimiser steps
    batch_size: int = Field(256, ge=2)  # the number of clips in a step, over all devices
    batch_grows: bool = False  # `batch_size` is for each device. Setting `batch_size` turns this off
    # `muon` is Muon for weight matrices, and AdamW for the other parameters
    optimizer: Literal["adam", "adamw", "sgd", "muon"] = "adam"
    lr: float = Field(1e-3, gt=0)  # the peak learning rate
    muon_lr: float = Field(0.02, gt=0)  # the peak learning rate of the weights that Muon updates
    # a constant learning rate for the method's predictor. Unset, it follows `lr`
    predictor_lr: float | None = Field(None, gt=0)
    weight_decay: float = Field(1e-4, ge=0)  # applies to all parameters except the neurons'
    # the fraction of the run in which the learning rate rises. A cosine schedule then takes it to 0
    warmup: float = Field(0, ge=0, lt=1)
    average: float = Field(0, ge=0, lt=1)  # the decay of an exponential moving average of the weights, or 0 for none
    recalibrate: bool = False  # compute the final batch-norm statistics from frames without augmentation
    precision: Literal["mixed", "float32"] = "mixed"  # `mixed` trains convolutions in 16 bits, where that is faster
    # the number of evenly spaced validations. Unset, 10 in `pretrain` and 20 in `supervised`, at most one an epoch
    validations: int | None = Field(None, ge=0)
    views: ViewSettings = ViewSettings()


class SupervisedLossSettings(Settings):
    cutmix: float = Field(1, ge=0, le=1)  # the fraction of samples that CutMix is applied to
    tet: bool = False  # take the cross-entropy of each time step's logits, not of their mean
    smoothing: float = Field(0, ge=0, lt=1)  # label smoothing


class SupervisedSettings(TrainingLoopSettings):
    DEFAULT_VALIDATION_COUNT: ClassVar[int] = 20

    loss: SupervisedLossSettings = SupervisedLossSettings()
    # with few labels, `finetune` starts from the linear probe and multiplies its learning rates by this
    gentle: float | None = Field(None, gt=0, le=1)
    spread: bool = False  # with few labels, `finetune` also trains on pseudo-labels for the unlabelled clips
