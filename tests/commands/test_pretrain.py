import eventssl
from eventssl.config.pretraining import PretrainArguments, resolve_pretrain_config
from eventssl.runs.directory import RunDirectory
from tests.commands.training_runs import load_weights
from tests.data.target_helpers import write_dot_dataset


def test_pretrain_gives_different_weights_for_a_different_seed(two_class_dataset, pretrained_run):
    eventssl.pretrain(two_class_dataset, "other", recipe="debug", seed=1)
    assert not load_weights("other")["body.0.conv.weight"].equal(load_weights(pretrained_run)["body.0.conv.weight"])


def test_pretrain_spends_a_time_budget_and_resumes_with_a_larger_one(two_class_dataset):
    first = eventssl.pretrain(two_class_dataset, "run", recipe="debug", minutes=0.01, set={"pretrain.max_steps": None})
    assert first["minutes"] >= 0.01
    assert eventssl.pretrain(out="run", resume=True, epochs=first["steps"])["steps"] == 2 * first["steps"]


def test_pretraining_for_instants_uses_windows_of_the_whole_sensor(tmp_path):
    write_dot_dataset(tmp_path / "d")
    arguments = PretrainArguments("d", None, None, None, None)
    for options, window_ms in (({}, 100), ({"window_ms": 50}, 50)):
        framing = resolve_pretrain_config(RunDirectory("pretrain", "run"), arguments, options).model.framing
        assert (framing.window_ms, framing.find_subject) == (window_ms, False)
