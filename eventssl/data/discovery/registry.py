"""The registry of public datasets, with their paths as the publisher, tonic or spikingjelly writes them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...errors import EventSSLError
from ...events.stream import Size
from ..settings import Invariance


class DatasetVariant(NamedTuple):
    """One distribution of a dataset, with its own file format and directory layout."""

    name: str
    pattern: str  # matches the end of a file's path; its named groups are `label`, `split`, `id` and `user`
    expected_counts: Mapping[str | None, int]  # recordings by split; the key is None if there is no official split
    transpose: bool = False
    columns: str | None = None
    time_unit: Any = "us"
    recordings_per_file: int = 1
    rotate: bool = False  # the files store the image rotated by 180 degrees


class DatasetSpec(NamedTuple):
    """What all variants of a dataset have in common."""

    sensor: Size | None  # None if each recording is a crop
    invariant_to: tuple[Invariance, ...]
    variants: tuple[DatasetVariant, ...]
    required_pattern: str = ""  # if the file names are generic, at least one path must also contain this
    test_fraction: float = 0.1  # the conventional size of a generated test split


class DatasetPathMatch(NamedTuple):
    """The match of a file's path with `DatasetVariant.pattern`."""

    name: str  # the matched end of the path
    fields: Mapping[str, str]  # the pattern's named groups


GESTURE_SESSION_PATTERN = r"user(?P<user>\d\d)_(?:fluorescent|fluorescent_led|lab|led|natural)"
_CIFAR_STEM = r"cifar10_(?P<label>[a-z]+)_(?P<id>\d{1,3})\."
_CALTECH_STEM = r"(?P<label>[^/]+)/image_\d{4}\."
_ASL_STEM = r"(?P<label>[a-ik-y])/(?P=label)_\d{4}\."
_ALL_INVARIANCES: tuple[Invariance, ...] = ("flip", "polarity", "time")
DATASET_SPECS = {
    "cifar10-dvs": DatasetSpec(
        (128, 128),
        _ALL_INVARIANCES,
        (
            DatasetVariant("original", _CIFAR_STEM + "aedat", {"train": 9000, "test": 1000}, transpose=True),
            DatasetVariant("spikingjelly", _CIFAR_STEM + "npz", {"train": 9000, "test": 1000}),  # already transposed
            DatasetVariant("tonic", _CIFAR_STEM + "aedat4", {"train": 9000, "test": 1000}),
        ),
    ),
    "n-caltech101": DatasetSpec(
        (240, 180),
        _ALL_INVARIANCES,
        (
            DatasetVariant("original", _CALTECH_STEM + "bin", {None: 8709}),
            DatasetVariant("spikingjelly", _CALTECH_STEM + "npz", {None: 8709}),
        ),
        required_pattern=r"(?i)caltech|/(BACKGROUND_Google|Faces_easy|Motorbikes|accordion|car_side|yin_yang)/",
    ),
    "n-cars": DatasetSpec(
        None,
        _ALL_INVARIANCES,
        (
            DatasetVariant(
                "original",
                r"(?:(?:n-cars_)?(?P<split>train|test)/)?(?P<label>cars|background)/obj_\d+_td\.dat",
                {"train": 15422, "test": 8607},
            ),
        ),
    ),
    "n-mnist": DatasetSpec(
        (34, 34),
        ("polarity", "time"),
        (
            DatasetVariant(
                "original", r"(?P<split>Train|Test)/(?P<label>\d)/\d{5}\.bin", {"train": 60000, "test": 10000}
            ),
            DatasetVariant(
                "spikingjelly",
                r"events_np/(?P<split>train|test)/(?P<label>\d)/\d{5}\.npz",
                {"train": 60000, "test": 10000},
            ),
        ),
    ),
    "dvs-gesture": DatasetSpec(
        (128, 128),
        (),
        (
            DatasetVariant(
                "original", GESTURE_SESSION_PATTERN + r"\.aedat", {"train": 1176, "test": 288}, recordings_per_file=12
            ),
            DatasetVariant(
                "spikingjelly",
                rf"(?:train|test)/(?P<label>\d|10)/{GESTURE_SESSION_PATTERN}_\d+\.npz",
                {"train": 1176, "test": 288},
            ),
            DatasetVariant(
                "tonic",
                rf"{GESTURE_SESSION_PATTERN}/(?P<label>\d|10)\.npy",
                {"train": 1077, "test": 264},
                columns="xypt",
                time_unit="ms",
            ),
        ),
    ),
    "asl-dvs": DatasetSpec(
        (240, 180),
        ("polarity", "time"),
        (
            DatasetVariant("original", _ASL_STEM + "mat", {None: 100800}, rotate=True),
            DatasetVariant("spikingjelly", f"events_np/{_ASL_STEM}npz", {None: 100800}),  # already rotated
        ),
        test_fraction=0.2,
    ),
    "poker-dvs": DatasetSpec(
        (35, 35),
        _ALL_INVARIANCES,
        (
            DatasetVariant(
                "tonic",
                r"pips_(?P<split>train|test)/(?P<label>cl|di|he|sp)/\d+\.npy",
                {"train": 48, "test": 20},
                columns="txyp",
            ),
        ),
    ),
}


def get_dataset_spec(name: str) -> DatasetSpec:
    """Return the registry's entry for `name`, or raise an error that lists the valid names."""
    if name not in DATASET_SPECS:
        raise EventSSLError(f"unknown dataset {name!r}; choose from {', '.join(DATASET_SPECS)}")
    return DATASET_SPECS[name]
