"""The `views` section of a recipe."""

from typing import Literal

from pydantic import Field, PositiveFloat

from ..settings import Settings


class ViewSettings(Settings):
    """The defaults give NDA alone. Flip, polarity swap and reversal apply only if the labels are invariant to them."""

    # NDA, one of the two baseline augmentations of the NDA paper, or none
    policy: Literal["nda", "photometric", "eventdrop", "none"] = "nda"
    m: int = Field(1, ge=1, le=4)  # how many of NDA's roll, rotation, shear and cutout are applied
    n: int = Field(2, ge=1, le=3)  # the intensity of those transforms
    time_crop: float = Field(1, gt=0, le=1)  # the minimum duration of a temporal crop, as a fraction of the clip
    # the range of the factor by which a view's motion is sped up. Above 1, it is limited to 1 / `part`. It applies only
    # to windows: a whole clip is divided into frames by its own duration, so its frames do not depend on its speed
    speed: tuple[PositiveFloat, PositiveFloat] = (1, 1)
    follow: bool = False  # centre a zoomed view near a random event of the clip, so that it is seldom empty
    adaptive: bool = False  # disable `time_crop` and `follow` on data whose scene is stationary within a clip
    part: float = Field(1, gt=0, le=1)  # the fraction of the network's time steps that a view has
    zoom: tuple[float, float] = (1, 1)  # the range of the side that a view shows, as a fraction of the frame's side
    # the maximum further translation of a view, as a fraction of the frame's side
    shift: float = Field(0, ge=0, le=0.5)
    aspect: float = Field(1, ge=1)  # the maximum factor by which a view's aspect ratio changes
    drop: float = Field(0, ge=0, lt=1)  # the maximum fraction of events to drop; the kept one is log-uniform
    # with `drop`, the more that a view is thinned, the closer its event count is to that of the batch's typical view
    equalize: bool = False
    # the strength of random changes in contrast, which scale the counts by region, by polarity and by edge strength
    contrast: float = Field(0, ge=0, le=2)
    noise: float = Field(0, ge=0, lt=1)  # the maximum mean number of noise events to add to each element of a frame
    polarity: bool = False  # swap ON and OFF with probability 0.5, if the data is invariant to polarity
    reverse: bool = False  # reverse time with probability 0.5, if the data is invariant to time

    @property
    def has_transforms_beyond_nda(self) -> bool:
        """Whether any transform other than `policy` is enabled."""
        return self != ViewSettings(policy=self.policy, m=self.m, n=self.n, adaptive=self.adaptive)
