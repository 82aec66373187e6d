from eventssl.data.dataset import load_dataset
from eventssl.data.framing import Framing
from eventssl.data.prepare import prepare_dataset
from eventssl.data.settings import DataSettings
from eventssl.tasks.truncated_windows import drop_truncated_clips
from tests import factories
from tests.tasks.blobs import generate_blob


def test_only_a_short_last_window_of_a_longer_recording_is_dropped(tmp_path):
    for name, duration_us in {"a": 50_000, "b": 195_000, "c": 270_000}.items():
        factories.write_npy(tmp_path / f"data/{name}.npy", generate_blob(10, duration_us=duration_us))
    framing = Framing(steps=2, size=8, window_ms=100, sensor=32)
    dataset = prepare_dataset(load_dataset("data", DataSettings()), DataSettings(), framing, split=False)
    assert dataset.clips.table["recording"].tolist() == [0, 1, 1, 2, 2, 2]
    remaining = drop_truncated_clips(dataset)
    assert remaining.clips.table["recording"].tolist() == [0, 1, 1, 2, 2]
    assert remaining.to_summary()["windows"]["used"] == 5
