"""The splits of labels that are added after pre-training."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import eventssl
from eventssl import EventSSLError
from eventssl.config.inputs import prepare_dataset_for_model
from eventssl.config.resolve import get_inherited_framing, resolve_config
from eventssl.data.dataset import load_dataset
from eventssl.data.event_ranges import compute_range_overlap_mask
from eventssl.data.prepare import prepare_dataset
from eventssl.data.settings import DataSettings
from tests import factories
from tests.data.splits.helpers import format_label_table


def write_label_table(text):
    return factories.write_file(Path("table.csv").absolute(), text)


def resolve_split_names(run, data, label_table):
    """Return the split of each labelled recording by name, after asserting that no events leak between splits."""
    model = eventssl.load_encoder(run)
    provenance = model.provenance.training_data_provenance
    settings = DataSettings(label_file=write_label_table(label_table))
    dataset = load_dataset(data, settings)
    prepared = prepare_dataset(dataset, settings, get_inherited_framing(model), provenance, labelled_only=True)
    test_ranges = prepared.clips.select_recordings(prepared.get_recording_indices("test")).event_ranges
    train_ranges = prepared.clips.select_recordings(prepared.get_recording_indices("train")).event_ranges
    assert not compute_range_overlap_mask(test_ranges, np.concatenate([provenance.trained_ranges, train_ranges])).any()
    assert not compute_range_overlap_mask(train_ranges, provenance.holdout_ranges).any()
    return {recording.name: recording.split for recording in prepared.recordings}


@pytest.mark.parametrize("seed", range(3))
def test_adding_labels_or_files_changes_no_existing_split(long_recordings, tmp_path, seed):
    data, spans, result = long_recordings
    order = np.random.default_rng(seed).permutation(90)
    partial_splits = resolve_split_names(result["out"], data, format_label_table(spans, order[:30]))
    splits = resolve_split_names(result["out"], data, format_label_table(spans, order))
    assert partial_splits.items() <= splits.items()
    assert list(splits.values()).count("test") == 18

    moved = shutil.copytree(data, tmp_path / "moved")
    for batch in (1, 2):
        spans = spans | factories.write_long_recordings(moved, 6, 2, 10 * seed + batch)
        extended_splits = resolve_split_names(result["out"], moved, format_label_table(spans))
        assert splits.items() < extended_splits.items()
        splits = extended_splits


@pytest.mark.parametrize(("overrides", "has_validation"), [({}, False), ({"data.val_fraction": 0.3}, True)])
def test_explicit_val_fraction_applies_to_few_labels(long_recordings, overrides, has_validation):
    data, spans, result = long_recordings
    model = eventssl.load_encoder(result["out"])
    options = {"label_file": write_label_table(format_label_table(spans)), "set": overrides}
    recipe = resolve_config(options, "supervised", None, model, data)
    prepared = prepare_dataset_for_model(model, load_dataset(data, recipe.data), recipe, labelled_only=True)
    assert prepared.splits.is_inherited
    assert bool(len(prepared.get_recording_indices("val"))) == has_validation


def test_label_of_a_whole_file_is_divided_at_the_holdout(long_recordings):
    data, spans, result = long_recordings
    splits = resolve_split_names(result["out"], data, "file,label\n" + "".join(f"{file},{file}\n" for file in spans))
    assert sorted(splits.values()) == ["test"] * 3 + ["train"] * 3


def test_span_across_the_holdout_boundary_gets_one_split(long_recordings):
    data, spans, result = long_recordings
    label_table = format_label_table(spans, slice(9)) + "\ntake01.dat,across,11.5,13"
    splits = resolve_split_names(result["out"], data, label_table)
    assert {name: split for name, split in splits.items() if "take01" in name} == {"take01.dat@12.0-13.0s": "test"}


def test_classifier_without_held_out_labels_is_trained_but_not_scored(long_recordings):
    data, spans, result = long_recordings
    without_holdout = eventssl.pretrain(data, recipe="debug", window_ms=100, set=["data.reserve_fraction=0"])["out"]
    label_file = write_label_table(format_label_table(spans, np.r_[:10, 30:40, 60:70]))
    for run, linear, remedy in ((without_holdout, False, "pre-train again"), (result["out"], True, "explore --pick")):
        model = eventssl.finetune(run, data, linear=linear, label_file=label_file)
        assert ("top1" in model, model["labels"]) == (False, 30)
        assert remedy in model["no_score"]
        assert eventssl.predict(model["out"], data / "take00.dat")["predictions"][0]["label"]
    with pytest.raises(EventSSLError, match="A test score needs 5 labels"):
        eventssl.knn(without_holdout, data, label_file=label_file)


def test_declared_test_split_that_the_encoder_was_trained_on_is_rejected(long_recordings):
    data, _, result = long_recordings
    label_file = write_label_table("file,label,split\ntake00.dat,a,train\ntake01.dat,b,train\ntake02.dat,a,test")
    with pytest.raises(EventSSLError, match="was trained on 1 of the 1 test recordings"):
        eventssl.finetune(result["out"], data, linear=True, label_file=label_file)


def test_overlapping_spans_with_different_labels_are_reported(long_recordings):
    data, spans, result = long_recordings
    label_file = write_label_table(format_label_table(spans, slice(9)) + "\ntake00.dat,across,0,0.9")
    notes = eventssl.finetune(result["out"], data, linear=True, label_file=label_file)["data"]["notes"]
    assert notes[-1].endswith("all are used: take00.dat@0.0-0.9s and take00.dat@0.5-0.8s.")
