"""How training updates the parameters of neurons and of a momentum teacher."""

import pytest
import torch
from torch.testing import assert_close

import eventssl
from eventssl.config.recipe import build_recipe, load_recipe_settings
from eventssl.kernels.neuron import get_neuron_parameters
from eventssl.methods.objective import Batch
from eventssl.methods.registry import build_objective
from eventssl.models.model import Model
from eventssl.training.optim import build_optimizer


def build_debug_objective(changes):
    recipe = build_recipe(load_recipe_settings("debug") | changes)
    encoder = Model(recipe.encoder, recipe.framing)
    return build_objective(encoder, eventssl.Views(recipe.pretrain.views), recipe.method), recipe


@pytest.mark.parametrize("kind", ["plif", "psn"])
def test_neuron_parameters_get_gradients_without_weight_decay_or_muon(kind):
    objective, recipe = build_debug_objective({"encoder.neuron.kind": kind})
    neuron_parameters = get_neuron_parameters(objective)
    (group,) = [
        group
        for group in build_optimizer(objective, recipe.pretrain).param_groups
        if set(group["params"]) & set(neuron_parameters)
    ]
    assert (set(group["params"]), group["weight_decay"], group.get("muon")) == (set(neuron_parameters), 0, None)
    objective(Batch(torch.rand(8, *recipe.framing.shape).round(), None, 2, torch.Generator()))[0].backward()
    assert all(weight.grad.any() for weight in neuron_parameters)


def test_plif_learns_its_decay_although_the_recipe_has_single_step_views(two_class_dataset):
    eventssl.train(
        two_class_dataset, "run", recipe="debug", set={"encoder.neuron.kind": "plif", "supervised.validations": 0}
    )
    trained = eventssl.load_encoder("run")
    assert all(map(torch.ne, get_neuron_parameters(trained), get_neuron_parameters(trained.create_untrained_copy())))


def test_byol_teacher_gets_no_gradient_and_follows_the_student_by_its_momentum():
    objective, recipe = build_debug_objective({"method.name": "byol", "method.momentum": 0.8, "method.one_way": False})
    objective(Batch(torch.rand(8, *recipe.framing.shape).round(), None, 2, torch.Generator()))[0].backward()
    student, teacher = (next(network.parameters()) for network in (objective.encoder, objective.whole.teacher))
    assert student.grad.any() and teacher.grad is None
    before = teacher.clone()
    student.data += 1
    objective.after_step(0.5)
    assert_close(teacher, before + 0.1)
