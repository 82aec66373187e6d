from types import SimpleNamespace

import numpy as np
import pytest

import eventssl
from eventssl.config.resolve import resolve_config
from eventssl.tasks.base import IDENTITY_VIEWS
from eventssl.tasks.regression import RegressionTask
from tests.tasks.blobs import generate_blob, write_labelled_recordings


@pytest.mark.parametrize(
    ("options", "min_crop", "changed_views"),
    [
        ({}, 1, set()),
        ({"invariant_to": "flip,polarity"}, 1, {"polarity"}),
        ({"invariant_to": "size"}, 1, set()),  # a zoom would move the subject
        ({"invariant_to": "position"}, 0, {"shift"}),
        ({"invariant_to": "position,size"}, 0, {"shift", "zoom", "aspect"}),
        ({"set": {"supervised.views.drop": 0.5}}, 1, {"drop"}),
    ],
)
def test_recipe_preserves_every_cue_that_the_user_does_not_give_up(options, min_crop, changed_views):
    dataset = SimpleNamespace(has_instants=False)
    recipe = RegressionTask.adapt_recipe(resolve_config(options, "supervised"), dataset)
    assert recipe.framing.min_crop == min_crop
    assert {name for name, value in recipe.supervised.views if value != getattr(IDENTITY_VIEWS, name)} == changed_views
    assert RegressionTask.adapt_recipe(recipe, dataset) == recipe


def test_speed_is_learnt_from_clips_that_differ_only_in_duration(pretrained_run, tmp_path):
    speeds = np.linspace(100, 400, 40)
    pairs = [(generate_blob(4, 16, round(24e6 / speed), speed, seed), speed) for seed, speed in enumerate(speeds)]
    data = write_labelled_recordings(tmp_path / "speeds", "value", pairs)
    result = eventssl.finetune(pretrained_run, data, linear=True, sensor=32, set={"framing.steps": 12})
    assert result["mae"] < 0.7 * result["baselines"]["median"]["mae"]
    assert eventssl.load_encoder(result["out"]).framing.window_ms == 264
