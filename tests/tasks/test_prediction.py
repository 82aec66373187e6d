import numpy as np

import eventssl
from eventssl.tasks.regression import RegressionTask
from tests import factories
from tests.tasks.blobs import generate_blob


class CountingTracker:
    count = 0

    def filter_outputs(self, outputs, end_s):
        self.count += 1
        return np.full_like(outputs, self.count)


def test_each_recording_has_its_own_tracker_and_empty_windows_reach_it(regression_result, tmp_path, monkeypatch):
    monkeypatch.setattr(RegressionTask, "create_tracker", lambda _: CountingTracker())
    monkeypatch.setattr(RegressionTask, "idle_rule", "never")
    events = generate_blob(10, duration_us=300_000)
    events = events[events["t"] // 100_000 != 1]
    for name in "ab":
        factories.write_npy(tmp_path / f"gaps/{name}.npy", events)
    stream = eventssl.Stream(regression_result["out"], window_ms=100)
    for prediction in eventssl.predict(regression_result["out"], "gaps", window_ms=100)["predictions"]:
        assert [row["value"] for row in prediction["windows"]] == [1, 2, 3]
        assert [row["value"] for row in stream.push(events) + stream.flush()] == [1, 2, 3]
        assert prediction["value"] == 2
