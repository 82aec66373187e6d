import pytest
import torch

import eventssl
from eventssl import EventSSLError
from eventssl.config.resolve import resolve_config
from eventssl.runs.directory import RunDirectory
from eventssl.runs.manifest import build_run_manifest
from tests import factories


def test_resume_names_the_setting_or_input_that_changed(tmp_path):
    data = factories.write_split_dataset(tmp_path / "data", 5, 2)
    eventssl.pretrain(data, "run", recipe="debug")
    with pytest.raises(EventSSLError, match=r"pretrain.batch_size was 16 and is now 4"):
        eventssl.pretrain(data, "run", resume=True, batch_size=4)
    factories.write_class_directories(data / "train", 6, seed=1)
    with pytest.raises(EventSSLError, match="training_data was 10 clips"):
        eventssl.pretrain(data, "run", resume=True)
    with pytest.raises(EventSSLError, match="is a pretrain run"):
        eventssl.train(data, "run", resume=True)


def test_fixed_budget_section_rejects_a_budget_that_could_otherwise_change():
    run = RunDirectory("sweep", "run")
    with run.open_run_for_writing(build_run_manifest(run, resolve_config({"epochs": 1}, "supervised"), ["simulated"])):
        pass
    resumed = RunDirectory("sweep", "run", resume=True)
    longer = resolve_config({"epochs": 2}, "supervised", resumed)
    assert build_run_manifest(resumed, longer, ["simulated"])["recipe"]["supervised"]["epochs"] == 2
    with pytest.raises(EventSSLError, match=r"supervised\.epochs was 1 and is now 2"):
        build_run_manifest(resumed, longer, ["simulated"], fixed_budget_section="supervised")


@pytest.mark.parametrize("argument", ["method", "views"])
def test_resume_rejects_changed_code_with_the_same_name(two_class_dataset, argument):
    def build_arguments(scale):
        class Method(torch.nn.Module):
            def __init__(self, dim):
                super().__init__()

            def forward(self, first, second):
                return scale * (first - second).square().mean()

        def create_views(counts, steps, generator):
            return scale * counts.unflatten(1, (steps, -1)).sum(2)

        settings = {"pretrain.max_steps": 1}
        return {argument: Method if argument == "method" else create_views, "recipe": "debug", "set": settings}

    data = two_class_dataset / "train/across"
    eventssl.pretrain(data, "run", **build_arguments(1))
    eventssl.pretrain(data, "run", resume=True, **build_arguments(1))
    with pytest.raises(EventSSLError, match=f"settings of your {argument} changed"):
        eventssl.pretrain(data, "run", resume=True, **build_arguments(2))
