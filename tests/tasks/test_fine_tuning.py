import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close

import eventssl
from eventssl import load_encoder
from eventssl.evaluation import linear_classifier
from eventssl.methods import view_selection
from eventssl.tasks import label_subset
from tests.training.hooks import call_after_step


def test_fine_tuning_learns_and_keeps_the_last_best_validation_step(pretrained_run, two_class_dataset):
    result = eventssl.finetune(pretrained_run, two_class_dataset, "run", epochs=40, set={"supervised.max_steps": None})
    assert result["top1"] > 0.9
    metrics = pd.read_csv("run/metrics.csv").dropna(subset="val_top1")
    assert result["chosen_step"] == metrics["step"][metrics["val_top1"] == metrics["val_top1"].max()].max()


def test_top_layers_are_added_only_with_many_labels(two_class_dataset, monkeypatch):
    run = eventssl.pretrain(two_class_dataset, recipe="debug", set=["encoder.top=16"])["out"]
    assert load_encoder(eventssl.finetune(run, two_class_dataset)["out"]).settings.layers == "16p 32"
    monkeypatch.setattr(label_subset, "_FEW_LABELS_PER_CLASS", 5)
    fine_tuned = load_encoder(eventssl.finetune(run, two_class_dataset, set={"supervised.muon_lr": 1e-9})["out"])
    from_scratch = load_encoder(eventssl.train(two_class_dataset, like=run)["out"])
    assert fine_tuned.settings.layers == from_scratch.settings.layers == "16p 32p 16"
    assert_close(fine_tuned.body[1].conv.weight, load_encoder(run).body[1].conv.weight)


def test_explicit_settings_are_not_adapted_to_the_data(pretrained_run, two_class_dataset, monkeypatch):
    learning_rates = []

    def record_learning_rates(module):
        learning_rates.append((module._settings.lr, module._settings.muon_lr))

    call_after_step(monkeypatch, 1, record_learning_rates)
    monkeypatch.setattr(view_selection, "compute_scene_stationarity", lambda _: 1)
    settings = {"supervised.max_steps": 1, "supervised.lr": 0.003, "supervised.views.time_crop": 0.3}
    result = eventssl.finetune(pretrained_run, two_class_dataset, labels=10, set=settings | {"data.val_fraction": 0.2})
    assert learning_rates == [(0.003, pytest.approx(0.01))]
    assert (result["time_crop"], result["validation_labels"]) == (0.3, 2)

    settings = {"supervised.max_steps": 1, "encoder.top": 16, "encoder.grid": 2}
    result = eventssl.train(two_class_dataset, recipe="debug", set=settings)
    encoder_settings = load_encoder(result["out"]).settings
    assert (encoder_settings.layers, encoder_settings.grid, result["time_crop"]) == ("16p 32p 16", 2, 1)


@pytest.mark.parametrize("frequent_class", [0, 1])
def test_fine_tuning_keeps_the_prior_shift_correction(pretrained_run, two_class_dataset, monkeypatch, frequent_class):
    """Without pseudo-labels and with a new head, training sees only the evenly drawn labels."""
    is_frequent = torch.arange(2) == frequent_class
    ratios = np.where(is_frequent, 1.98, 0.02)
    monkeypatch.setattr(linear_classifier, "estimate_prior_ratios_from_blocks", lambda *_: ratios)
    monkeypatch.setattr(linear_classifier, "compute_prior_offsets", lambda *_: 1000.0 * is_frequent)
    monkeypatch.setattr(linear_classifier, "_is_significantly_worse", lambda *_: True)
    settings = {"supervised.max_steps": 1, "supervised.gentle": None}
    result = eventssl.finetune(pretrained_run, two_class_dataset, labels=6, set=settings)
    prediction_counts = np.sum(result["confusion"], axis=0)
    assert prediction_counts[frequent_class] >= 0.8 * prediction_counts.sum()
