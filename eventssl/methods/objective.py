"""`Objective`: the part of a training step that draws views, runs the encoder and computes the loss."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, distributed, nn

from ..augment.view import View
from ..augment.views import ViewSource
from ..models.model import Model
from ..settings import Settings

Inputs = dict[str, Tensor]  # The result of `Objective.prepare_inputs`, by name.
Loss = Tensor | tuple[Tensor, dict[str, Tensor]]  # A scalar, alone or with named terms to log.


@dataclass(frozen=True)
class Batch:
    """The clips of one training step that this process handles."""

    counts: Tensor  # event counts [B, bins, 2, H, W], with one or more bins in each frame
    labels: Tensor | None  # [B]; None in pre-training
    steps: int  # T, the number of frames in a clip
    generator: torch.Generator  # seeded for this step, so that a resumed run draws the same values
    progress: float = 0  # the completed fraction of the run, from 0 to 1

    def view(self, views: ViewSource, size: int | tuple[int, int] | None = None, copies: int = 1) -> View:
        """Draw random views [copies * B, ...] of the clips, at the clips' size or at `size` (width, height)."""
        output_size = (size, size) if isinstance(size, int) else size
        return views.draw(self.counts, self.steps, self.generator, output_size, copies)

    def plain(self) -> Tensor:
        """Return the clips without augmentation, as event counts [B, T, 2, H, W]."""
        return self.counts.unflatten(1, (self.steps, -1)).sum(2)

    @staticmethod
    def gathered(values: Tensor) -> Tensor:
        """Concatenate `values` [B, ...] from every process, with gradients, for a loss over the global batch."""
        if not distributed.is_initialized():
            return values
        from lightly.utils.dist import gather

        return torch.cat(gather(values.contiguous()))


@dataclass(frozen=True)
class Group:
    """A parameter group whose optimiser settings differ from the run's."""

    parameters: Iterable[nn.Parameter]  # the parameters in the group
    lr: float | None = None  # the peak learning rate. Unset, it is the run's
    constant: bool = False  # the learning rate does not follow the schedule
    muon: bool = True  # Muon updates the weight matrices, if it is the run's optimiser and `lr` is unset
    weight_decay: float | None = None  # the weight decay. Unset, it is the run's


class Objective(nn.Module):
    """The base class of training objectives. Pass a subclass to `pretrain` as `method`.

    A subclass overrides either `forward`, or both `prepare_inputs` and `compute_loss`, as the built-in objectives do.

    Args:
        encoder: the encoder that is trained and saved.
        views: the run's views.
        settings: an instance of the class's `Settings`, from `method.options`.
    """

    Settings: ClassVar[type[Settings]] = Settings
    method_extensions: ClassVar[tuple[str, ...]] = ()  # What it adds to its method, for the result key `added`.
    uses_every_parameter = False  # True if every step does, which lets DDP skip its search for unused parameters.

    def __init__(self, encoder: Model, views: ViewSource, settings: Any) -> None:
        super().__init__()
        self.encoder = encoder
        self.views = views
        self.settings = settings

    def forward(self, batch: Batch) -> Loss:
        """Return the scalar loss of `batch`, alone or with a dictionary of named terms to log."""
        return self.compute_loss(self.prepare_inputs(batch))

    def prepare_inputs(self, batch: Batch) -> Inputs:
        """Draw the views and every other random value of a step, and return them as a dictionary of tensors."""
        raise NotImplementedError(f"{type(self).__name__} must override forward, or prepare_inputs and compute_loss")

    def compute_loss(self, inputs: Inputs) -> Loss:
        """Compute what `forward` returns from the result of `prepare_inputs`.

        It draws no random value and reads no tensor's value on the host, and its shapes depend only on the shapes of
        `inputs`. Every step therefore runs the same sequence of kernels.
        """
        raise NotImplementedError(f"{type(self).__name__} overrides prepare_inputs, so it must override compute_loss")

    def parameter_groups(self) -> Iterable[Group]:
        """Return the `Group`s. Other parameters get the run's optimiser settings, and frozen ones are not updated."""
        return ()

    def after_step(self, progress: float) -> None:
        """Called without gradients after each optimiser step, for example to update a momentum teacher."""
