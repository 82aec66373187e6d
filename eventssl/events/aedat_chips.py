"""The chips that AEDAT headers name: their sensor sizes, and the layouts of their AEDAT 2.0 addresses in jAER."""

from typing import NamedTuple

from numpy import ndarray

from .stream import Size


class BitField(NamedTuple):
    shift: int
    bit_count: int

    def extract_values(self, addresses: ndarray) -> ndarray:
        return addresses >> self.shift & (1 << self.bit_count) - 1


class AddressLayout(NamedTuple):
    """The fields of an int32 address."""

    x: BitField
    y: BitField
    p: BitField
    camera: BitField  # the camera index in a multiplexed file
    non_event_mask: int  # the bits that mark a sync, frame, IMU or trigger word
    on_value: int = 1  # the value of `p` for an ON event
    is_mirrored: bool = True  # x counts from the right, and y from the bottom


_SIGN_BIT = -(1 << 31)
DVS128_LAYOUT = AddressLayout(BitField(1, 7), BitField(8, 7), BitField(0, 1), BitField(24, 7), 1 << 15, on_value=0)
DVS128_STEREO_LAYOUT = DVS128_LAYOUT._replace(camera=BitField(15, 1), non_event_mask=_SIGN_BIT)
DVS640_LAYOUT = AddressLayout(BitField(1, 10), BitField(11, 10), BitField(0, 1), BitField(0, 0), _SIGN_BIT)
DAVIS_LAYOUT = AddressLayout(BitField(12, 10), BitField(22, 9), BitField(11, 1), BitField(0, 4), _SIGN_BIT | 1 << 10)
DVS128_SIZE = (128, 128)
DVS640_SIZE = (640, 480)


class Chip(NamedTuple):
    layout: AddressLayout
    size: Size


# By a substring of the chip's name in lower case. The first match applies.
_CHIPS = {
    "128stereo": Chip(DVS128_STEREO_LAYOUT, DVS128_SIZE),
    "flyeye": Chip(DVS128_STEREO_LAYOUT, DVS128_SIZE),
    "dvs128": Chip(DVS128_LAYOUT, DVS128_SIZE),
    "tmpdiff128": Chip(DVS128_LAYOUT, DVS128_SIZE),
    "dvs640": Chip(DVS640_LAYOUT, DVS640_SIZE),
    "davis128": Chip(DAVIS_LAYOUT, (128, 128)),
    "davis208": Chip(DAVIS_LAYOUT, (208, 192)),
    "davis240": Chip(DAVIS_LAYOUT, (240, 180)),
    "dvs240": Chip(DAVIS_LAYOUT, (240, 180)),
    "sbret": Chip(DAVIS_LAYOUT, (240, 180)),
    "davis346": Chip(DAVIS_LAYOUT, (346, 260)),
    "davis640": Chip(DAVIS_LAYOUT, (640, 480)),
    "dvxplorer": Chip(DAVIS_LAYOUT._replace(is_mirrored=False), (640, 480)),
}


def find_chip(name: str) -> Chip | None:
    """Return the chip that a jAER class name or a cAER source description names, if it is known."""
    return next((chip for substring, chip in _CHIPS.items() if substring in name.lower()), None)
