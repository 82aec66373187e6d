import pytest

import eventssl
from eventssl.config.recipe import build_recipe, list_shipped_recipes, load_recipe_settings
from eventssl.settings import flatten_settings
from tests import factories

DATASET_WRITERS = {
    "table5": factories.write_n_mnist,
    "table6": factories.write_n_cars,
    "table9": factories.write_n_caltech101,
}


@pytest.mark.parametrize("name", list_shipped_recipes())
def test_shipped_recipe_trains_for_two_steps(name, tmp_path):
    data = DATASET_WRITERS.get(name.partition("/")[2][:6], factories.write_cifar10_dvs)(tmp_path / "data")
    settings = {"pretrain.max_steps": 2, "supervised.max_steps": 2, "framing.steps": 2}
    options = {
        "recipe": name,
        "batch_size": 2,
        "size": 32 if "table6" in name or name == "chip" else 16,
        "set": settings,
    }
    assert eventssl.train(data, **options)["steps"] == 2
    if "/" not in name or name == "paper/table9":
        assert eventssl.pretrain(data, **options)["steps"] == 2


@pytest.mark.parametrize("name", [name for name in list_shipped_recipes() if name.startswith("paper")])
def test_paper_recipe_keeps_the_published_settings(name):
    settings = flatten_settings(build_recipe(load_recipe_settings(name)).model_dump())
    expected = {"framing.steps": 10, "encoder.scaling": "counts", "encoder.grid": 1, "method.name": "simsiam"}
    expected |= flatten_settings({"encoder.neuron": {"decay": 0.25, "threshold": 0.5, "surrogate": "rect"}})
    expected |= {
        "method.one_way": False,
        "method.crops.count": 0,
        "encoder.stack": 1,
        "encoder.whiten": 0,
        "pretrain.views.m": 3,
        "pretrain.views.n": 2,
        "pretrain.epochs": 600,
        "supervised.loss.tet": False,
        "supervised.loss.smoothing": 0,
    }
    for section in ("pretrain", "supervised"):
        fit = {
            "batch_size": 256,
            "optimizer": "adam",
            "lr": 1e-3,
            "weight_decay": 1e-4,
            "warmup": 0,
            "average": 0,
            "min_steps": 0,
        }
        views = {
            "time_crop": 1,
            "zoom": (1, 1),
            "aspect": 1,
            "part": 1,
            "follow": False,
            "drop": 0,
            "noise": 0,
            "polarity": False,
            "reverse": False,
        }
        expected |= flatten_settings({section: fit | {"recalibrate": False, "predictor_lr": None, "views": views}})
    assert {key: settings[key] for key in expected} == expected
