import numpy as np
import pandas as pd
import pytest

import eventssl
from eventssl.data.event_ranges import compute_range_overlap_mask
from tests import factories


def read_test_recordings(run):
    return set(pd.read_csv(f"{run}/split.csv").query("split == 'test'")["recording"])


def test_each_of_a_few_long_files_gives_an_interval_with_a_margin(long_recordings):
    _, _, result = long_recordings
    provenance = eventssl.load_encoder(result["out"]).provenance.training_data_provenance
    holdout = provenance.holdout_ranges
    assert len(set(holdout[:, 0])) == 3
    assert holdout[:, 1:].tolist() == [[12_000_000, pytest.approx(14.8e6, abs=9e3)]] * 3
    assert not compute_range_overlap_mask(provenance.trained_ranges, holdout + np.array([0, -250_000, 0])).any()
    assert 0.75 < result["clips"] / result["data"]["windows"]["used"] < 0.8


@pytest.mark.parametrize("is_grouped", [False, True])
def test_many_files_or_groups_are_held_out_whole(tmp_path, is_grouped):
    names = [f"user{index // 4}/{index}.dat" for index in range(40)]
    data = factories.write_recordings(tmp_path / "data", names)
    result = eventssl.pretrain(data, "run", recipe="debug", folders={"user*": "group" if is_grouped else "plain"})
    held_out = read_test_recordings("run")
    assert (len(held_out), result["clips"]) == (8, 32)
    assert (len({name.split("/")[0] for name in held_out}) == 2) == is_grouped

    exported = eventssl.export("run", "encoder.safetensors")["out"]
    rows = "".join(f"{name},{index % 2}\n" for index, name in enumerate(names))
    factories.write_file(data / "labels.csv", "file,label\n" + rows)
    assert read_test_recordings(eventssl.finetune(exported, "data")["out"]) == held_out
    assert read_test_recordings(eventssl.train("data", like=exported)["out"]) == held_out
    assert eventssl.pretrain("data", encoder="run")["clips"] == 32


def test_dataset_with_a_declared_test_split_gets_no_holdout(tmp_path):
    names = [f"{split}/{index}.dat" for split in ("train", "test") for index in range(20)]
    assert eventssl.pretrain(factories.write_recordings(tmp_path / "data", names), recipe="debug")["clips"] == 20
