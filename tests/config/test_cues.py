import pytest

import eventssl
from eventssl.config.cues import preserve_dataset_crops
from eventssl.config.resolve import resolve_config
from eventssl.data.dataset import load_dataset
from tests import factories


@pytest.mark.parametrize(
    ("write_dataset", "settings", "expected"),
    [
        (factories.write_n_cars, {}, 1),
        (factories.write_n_cars, {"framing.min_crop": 0.5}, 0.5),
        (factories.write_n_mnist, {}, 0),
    ],
)
def test_only_recordings_that_are_crops_are_framed_whole(tmp_path, write_dataset, settings, expected):
    recipe = resolve_config({"recipe": "cpu", "set": settings}, "pretrain")
    dataset = load_dataset(write_dataset(tmp_path / "data"), recipe.data)
    assert preserve_dataset_crops(recipe, dataset).framing.min_crop == expected


def test_encoder_that_is_pretrained_on_crops_stores_whole_frames(tmp_path):
    recipe = factories.write_file(
        tmp_path / "tiny.yaml", b"base: cpu\nencoder: {layers: 16p 16}\npretrain: {max_steps: 1}"
    )
    run = eventssl.pretrain(factories.write_n_cars(tmp_path / "data"), recipe=recipe)["out"]
    assert not eventssl.load_encoder(run).framing.crops_to_subject
