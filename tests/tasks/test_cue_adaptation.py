"""Classes that differ in one property of a moving ring, through `finetune` on frames that are cropped to it."""

import numpy as np
import pytest

import eventssl
from tests.data.clips.scenes import generate_ring
from tests.factories import write_npy

SENSOR = 96, 96


def generate_clip(rng, label, difference):
    differs = {name: label and difference == name for name in ("position", "size", "speed", "shape")}
    centre = rng.uniform(30, 66, 2)
    if difference == "position":
        centre[0] = rng.uniform(26, 36) + 34 * label
    speed = 2.5 if differs["speed"] else 1
    ring = generate_ring(centre, 12 if differs["size"] else 8, round(600 * speed), rng.integers(1 << 30))
    events = ring.to_structured_array()
    if differs["shape"]:  # a bar, which also has more events than the ring
        events = np.repeat(events, 2)
        events["y"] = centre[1] + rng.integers(-1, 2, len(events))
    return events


@pytest.fixture(scope="module")
def cropping_encoder(two_class_dataset, tmp_path_factory):
    settings = {"framing.min_crop": 0, "framing.bins_per_step": 3}
    return eventssl.pretrain(two_class_dataset, tmp_path_factory.mktemp("cropping"), recipe="debug", set=settings)[
        "out"
    ]


def fit_probe(encoder, directory, difference, **options):
    rng = np.random.default_rng(0)
    for split in "train", "test":
        for index in range(40):
            write_npy(directory / f"{split}/{'ab'[index % 2]}/{index}.npy", generate_clip(rng, index % 2, difference))
    return eventssl.finetune(encoder, directory, "run", linear=True, sensor=SENSOR, time_unit="us", **options)


@pytest.mark.parametrize("difference", ["position", "size", "speed"])
def test_classes_that_differ_only_in_a_cue_are_learnt_and_the_cue_is_named(cropping_encoder, tmp_path, difference):
    result = fit_probe(cropping_encoder, tmp_path / "data", difference)
    assert difference in result["relies_on"]
    assert ("position" in result["relies_on"]) == (difference == "position")
    assert result["top1"] >= 0.95


def test_cue_that_only_correlates_with_a_shape_is_not_relied_on(cropping_encoder, tmp_path):
    result = fit_probe(cropping_encoder, tmp_path / "data", "shape")
    assert result["relies_on"] == []
    assert eventssl.load_encoder("run").framing.min_crop == 0


def test_invariant_to_overrides_the_labels(cropping_encoder, tmp_path):
    result = fit_probe(cropping_encoder, tmp_path / "data", "position", invariant_to="position,size")
    assert result["relies_on"] == ["speed"]
    assert result["top1"] < 0.8
