import pytest
from torch import nn

import eventssl
from eventssl import EventSSLError


class Agreement(nn.Module):
    call_count = 0

    def __init__(self, feature_dim):
        super().__init__()
        self.head = nn.Linear(feature_dim, 4)

    def forward(self, f1, f2):
        Agreement.call_count += 1
        return (self.head(f1) - self.head(f2)).square().mean()


class FirstBinsViewMaker:
    call_count = 0

    def __call__(self, counts, steps, generator):
        FirstBinsViewMaker.call_count += 1
        return counts[:, :steps]


@pytest.mark.parametrize("is_by_name", [True, False])
def test_pretrain_calls_a_custom_method_and_view_maker(two_class_dataset, monkeypatch, is_by_name):
    monkeypatch.setattr(Agreement, "call_count", 0)
    monkeypatch.setattr(FirstBinsViewMaker, "call_count", 0)
    method = f"{__name__}:Agreement" if is_by_name else Agreement
    views = f"{__name__}:FirstBinsViewMaker" if is_by_name else FirstBinsViewMaker()
    eventssl.pretrain(two_class_dataset, method=method, views=views, recipe="debug")
    assert Agreement.call_count == 10
    assert FirstBinsViewMaker.call_count >= 20


def test_recipe_file_cannot_name_code_to_import(two_class_dataset, tmp_path):
    (tmp_path / "recipe.yaml").write_text(f"base: debug\nmethod: {{name: '{__name__}:Agreement'}}")
    with pytest.raises(EventSSLError, match="unknown method"):
        eventssl.pretrain(two_class_dataset, recipe="recipe.yaml")


def test_custom_network_of_fixed_shape_gets_whole_clips_and_no_crops(two_class_dataset):
    network = nn.Sequential(nn.Flatten(), nn.Linear(4 * 2 * 32 * 32, 8))
    result = eventssl.pretrain(two_class_dataset, encoder=network, recipe="cpu", set={"pretrain.max_steps": 2})
    assert result["added"] == ["event views", "whitening"]


def test_paper_recipe_adds_no_extension(two_class_dataset):
    settings = {"pretrain.max_steps": 1, "framing.steps": 2, "encoder.layers": "16"}
    assert eventssl.pretrain(two_class_dataset, recipe="paper", size=16, set=settings)["added"] == []


def test_run_group_depends_on_custom_code_and_not_on_the_seed(two_class_dataset):
    def make_method_class(power):
        class PowerDistance(nn.Module):
            def __init__(self, feature_dim):
                super().__init__()
                self.power = power

            def forward(self, f1, f2):
                return (f1 - f2).abs().pow(self.power).mean()

        return PowerDistance

    def compute_group(**options):
        return eventssl.pretrain(two_class_dataset, recipe="debug", set={"pretrain.max_steps": 1}, **options)["group"]

    method_group = compute_group(method=make_method_class(1))
    assert compute_group(method=make_method_class(1), seed=1) == method_group
    assert compute_group(method=make_method_class(2)) != method_group

    # These have the same name and the same source line, so only their bodies tell them apart.

    def take_first_bins(counts, steps, _):
        return counts[:, :steps]

    def take_last_bins(counts, steps, _):
        return counts[:, -steps:]

    views_group = compute_group(views=take_first_bins)
    assert compute_group(views=take_first_bins, seed=1) == views_group
    assert compute_group(views=take_last_bins) != views_group
