"""The `method` section of a recipe."""

from pydantic import Field, JsonValue, field_validator

from ..settings import Settings


class MultiCropSettings(Settings):
    """The contrastive loss between small crops. A crop's other augmentations are those of `pretrain.views`."""

    count: int = Field(0, ge=0, le=64)  # the number of crops of each clip; 0 disables the loss term
    weight: float = Field(1, gt=0)  # the weight of the term in the total loss
    side: float = Field(0.5, gt=0, le=1)  # a crop's side in pixels, as a fraction of the frame's side
    zoom: tuple[float, float] = (0.4, 0.6)  # the range of the side that a crop shows, as a fraction of the frame's side
    m: int = Field(1, ge=1, le=4)  # how many of NDA's transforms are applied to a crop
    # the fraction of the network's time steps in the crops, and in the whole views that accompany them
    part: float = Field(0.5, gt=0, le=1)
    temperature: float = Field(0.12, gt=0)  # the temperature of the contrastive loss
    # the output width of the crops' projector, whose hidden width is `method.hidden`
    output: int = Field(128, ge=1, le=16384)
    # the fraction of a batch's clips that also get the method's two whole views
    whole_share: float = Field(1, gt=0, le=1)

    @field_validator("count")
    @classmethod
    def _reject_single_crop(cls, count: int) -> int:
        if count == 1:
            raise ValueError("must be 0 or at least 2, because each crop is compared with the clip's other crops")
        return count


class MethodSettings(Settings):
    name: str = "simsiam"  # `simsiam`, `simclr`, `vicreg` or `byol`
    hidden: int = Field(2048, ge=1, le=16384)  # the width of the projector's hidden layers
    output: int = Field(2048, ge=1, le=16384)  # the width of the projector's output
    bottleneck: int = Field(512, ge=1, le=16384)  # the hidden width of SimSiam's predictor
    # in SimSiam and BYOL, only the first view predicts, and the second view gets no spatial transform
    one_way: bool = False
    temperature: float = Field(0.2, gt=0)  # the temperature of SimCLR's loss
    momentum: float = Field(0.99, ge=0, lt=1)  # the initial momentum of BYOL's teacher; it rises to 1
    crops: MultiCropSettings = MultiCropSettings()
    options: dict[str, JsonValue] = Field(default_factory=dict)  # the settings of a custom `Objective`
