import pytest

from eventssl import EventSSLError
from eventssl.config.recipe import load_recipe_settings
from eventssl.config.resolve import resolve_config
from eventssl.models.spec import GRID_OVERRIDES
from tests import factories


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_recipe_file_overrides_its_base_and_options_override_it(tmp_path, encoding):
    factories.write_file(
        tmp_path / "r.yaml", "base: cpu\r\npretrain:\r\n  lr: 3e-4\r\n  batch_size: 8\r\n".encode(encoding)
    )
    recipe = resolve_config({"recipe": "r.yaml", "epochs": 3, "set": ["pretrain.batch_size=4"]}, "pretrain")
    fit = recipe.pretrain
    assert (recipe.encoder.name, fit.lr, fit.batch_size, fit.epochs, fit.minutes) == ("small", 3e-4, 4, 3, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pretrain: {epocs: 3}", "unknown setting 'pretrain.epocs'; did you mean 'pretrain.epochs'"),
        ("pretrain:\n  lr: 0,01", "pretrain.lr cannot be '0,01'"),
        ("seed: 1\nseed: 2", "seed is given twice"),
        ("base: r.yaml", "loop"),
        ("framing: {size: 16000}", "limit"),
        ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
    ],
)
def test_load_recipe_settings_names_the_file_and_the_cause(tmp_path, text, cause):
    factories.write_file(tmp_path / "r.yaml", text)
    with pytest.raises(EventSSLError, match=f"r.yaml.*{cause}"):
        load_recipe_settings("r.yaml")


def test_overriding_steps_resets_the_stack_unless_that_is_overridden_too():
    def resolve_steps_and_stack(*changes):
        recipe = resolve_config({"recipe": "cpu", "set": changes}, "pretrain")
        return recipe.framing.steps, recipe.encoder.stack

    assert [
        resolve_steps_and_stack(),
        resolve_steps_and_stack("framing.steps=10"),
        resolve_steps_and_stack("encoder.stack=2", "framing.steps=10"),
    ] == [
        (16, 8),
        (10, 1),
        (10, 2),
    ]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("base: cpu", {}, {}),
        ("pretrain: {views: {time_crop: 0.5}}", {}, {"time_crop": 0.5}),
        ("base: cpu", {"pretrain.views.follow": True}, {"follow": True}),
        ("pretrain: {views: {time_crop: 0.3, adaptive: true}}", {}, {}),
        ("pretrain: {views: {time_crop: 0.3}}", {"pretrain.views.adaptive": True}, {}),
    ],
)
def test_user_setting_is_explicit_unless_its_adaptation_is_requested(tmp_path, text, options, expected):
    factories.write_file(tmp_path / "r.yaml", text)
    recipe = resolve_config({"recipe": "r.yaml", "set": options}, "pretrain")
    assert recipe.get_explicit_settings("pretrain.views") == expected


@pytest.mark.parametrize("base", ["default", "cpu"])
def test_budget_in_a_file_replaces_the_whole_budget_of_its_base(tmp_path, base):
    factories.write_file(tmp_path / "r.yaml", f"base: {base}\npretrain: {{epochs: 3}}")
    settings = resolve_config({"recipe": "r.yaml"}, "pretrain").pretrain
    assert (settings.epochs, settings.minutes, settings.min_steps) == (3, None, 0)


def test_grid_in_a_file_overrides_the_default_grid_of_a_network(tmp_path):
    factories.write_file(tmp_path / "r.yaml", "encoder: {grid: 2}")
    for network in GRID_OVERRIDES:
        assert resolve_config({"recipe": "r.yaml"}, "pretrain", network=network).encoder.grid == 2
