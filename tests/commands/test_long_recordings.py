"""The commands, end to end, on one long recording with labelled spans."""

import numpy as np
import pandas as pd
import pytest

import eventssl
from eventssl import EventSSLError
from tests import factories


@pytest.fixture
def data(tmp_path):
    """Ten minutes of 1280x720 EVT3 with sparse noise, and a two-second action of one of two classes every 30 s."""
    actions = [factories.generate_events(12_000, 1280, 720, 2_000_000, index, kind=index) for index in range(20)]
    for index, action in enumerate(actions):
        action["t"] += (30 * index + 10) * 1_000_000
    noise = factories.generate_events(60_000, 1280, 720, 600_000_000)
    events = np.sort(np.concatenate([*actions, noise]), order="t")
    factories.write_file(tmp_path / "drive/drive.raw", factories.EVT3_HEADER + factories.encode_evt3_words(events))
    rows = "".join(f"drive.raw,{'ab'[index % 2]},{30 * index + 10},{30 * index + 12}\n" for index in range(12))
    factories.write_file(tmp_path / "drive/labels.csv", "file,label,start_s,end_s\n" + rows)
    return tmp_path / "drive"


def test_commands_train_on_windows_and_score_spans(data, tmp_path):
    with pytest.raises(EventSSLError, match="window_ms"):
        eventssl.pretrain(data, recipe="debug")
    pretrained = eventssl.pretrain(data, recipe="debug", window_ms=500, size="32x18", max_windows=8)
    assert pretrained["clips"] == 10 * 4 + 8  # the training spans, and the actions after the last span
    assert eventssl.knn(pretrained["out"], data)["tested"] == 2  # spans, not windows
    model = eventssl.finetune(pretrained["out"], data, labels=8, epochs=40, set={"supervised.max_steps": None})
    assert (model["labels"], model["clips"], model["top1"]) == (8, 32, 1)

    [prediction] = eventssl.predict(model["out"], data / "drive.raw", "rows.csv")["predictions"]
    rows = pd.read_csv("rows.csv")
    assert len(rows) == len(prediction["windows"]) == 1200
    active = rows[~rows["idle"]]
    assert active["start_s"].tolist() == [30 * action + 10 + window / 2 for action in range(20) for window in range(4)]
    assert (active["label"] == np.repeat(list("ab" * 10), 4)).mean() > 0.9

    factories.write_file(tmp_path / "pool/copy.raw", (data / "drive.raw").read_bytes())
    with_holdout = eventssl.pretrain("pool", holdout=data, recipe="debug", window_ms=500)
    assert with_holdout["clips"] == 80 - 2 * 4
    assert eventssl.knn(with_holdout["out"], data)["tested"] == 2
