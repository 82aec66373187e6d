import pytest

import eventssl
from eventssl import EventSSLError
from eventssl.data.annotations.load import load_annotations
from eventssl.data.discovery.discover import discover_dataset
from eventssl.data.settings import DataSettings
from tests import factories
from tests.factories import write_file


def test_load_annotations_leaves_manifest_unchanged(four_recordings):
    table = write_file(four_recordings / "labels.csv", "file,label\na,p\n")
    manifest = discover_dataset(four_recordings, DataSettings())
    with_table = load_annotations(manifest, DataSettings())
    without_table = load_annotations(manifest, DataSettings(label_file="none"))
    assert (with_table.classes, with_table.tables) == (["p"], {table.as_posix()})
    assert (without_table.classes, without_table.tables) == (["x", "y"], set())
    assert manifest == discover_dataset(four_recordings, DataSettings())


def test_run_stores_annotation_settings_and_export_omits_table_path(tmp_path):
    data = factories.write_class_directories(
        factories.write_class_directories(tmp_path / "d/train").parent / "other", 3, seed=1
    ).parent
    rows = "".join(f"{path.relative_to(data)},is {path.parent.name}\n" for path in data.rglob("*.bin"))
    table = write_file(tmp_path / "private/mine.csv", "take,kind\n" + rows)
    options = {"folders": {"other": "test"}, "label_file": table, "label_columns": "take=file,kind=label"}
    run = eventssl.pretrain(data, recipe="debug", **options)["out"]
    result = eventssl.knn(run, data)
    assert (result["tested"], result["data"]["classes"]) == (6, ["is across", "is upright"])
    eventssl.export(run, "e.safetensors")
    assert b"private" not in (tmp_path / "e.safetensors").read_bytes()
    with pytest.raises(EventSSLError, match="label_file"):
        eventssl.knn("e.safetensors", data)
    assert eventssl.knn("e.safetensors", data, label_file=table)["tested"] == 6


def test_pretrain_holds_out_pooled_test_directory(two_class_dataset):
    pool = [two_class_dataset / "test", two_class_dataset / "train"]
    settings = {"data.val_fraction": 0, "data.test_fraction": 0.01}
    assert eventssl.pretrain(pool, recipe="debug", set=settings)["clips"] == 38
    assert eventssl.pretrain(pool, recipe="debug", set=settings, folders="test=train")["clips"] == 38 + 14


def test_full_label_budget_includes_declared_validation_split(tmp_path, monkeypatch):
    monkeypatch.setattr("eventssl.data.splits.label_budget.MIN_VALIDATION_LABELS", 1)
    factories.write_class_directories(factories.write_split_dataset(tmp_path / "d", 6, 2) / "val", 4, seed=3)
    assert eventssl.train("d", labels="100%", recipe="debug")["labels"] == 20
