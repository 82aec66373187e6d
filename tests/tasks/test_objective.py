import torch

from eventssl import Batch, Views, build_encoder
from eventssl.tasks.classification import ClassificationTask
from eventssl.tasks.objective import TaskObjective


def test_all_random_draws_are_in_prepare_inputs():
    model = build_encoder("small", {"steps": 2, "size": 16}, layers="16")
    task = ClassificationTask(["a", "b", "c"])
    model.set_head(task.build_head(model))
    torch.nn.init.normal_(model.head.weight)
    objective = TaskObjective(model, Views(), task)
    counts = torch.poisson(torch.ones(4, 2, 2, 16, 16))
    generator = torch.Generator().manual_seed(0)

    inputs = objective.prepare_inputs(Batch(counts, torch.tensor([0, 1, 2, 1]), 2, generator))
    random_states = [generator.get_state(), torch.get_rng_state()]
    loss = objective.compute_loss(inputs)

    assert inputs["targets"].shape == (4, 3)
    assert ((inputs["targets"] > 0) & (inputs["targets"] < 1)).any()  # CutMix has mixed them.
    assert generator.get_state().equal(random_states[0])
    assert torch.get_rng_state().equal(random_states[1])
    assert objective(Batch(counts, torch.tensor([0, 1, 2, 1]), 2, generator.manual_seed(0))).equal(loss)
