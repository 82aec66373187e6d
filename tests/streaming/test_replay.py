import time

import numpy as np
import pytest

from eventssl.events.stream import Events
from eventssl.streaming.replay import iterate_replay_chunks


def test_real_time_replay_follows_the_timestamps_and_shortens_long_pauses(monkeypatch):
    sleeps_s = []
    monkeypatch.setattr(time, "sleep", lambda seconds: sleeps_s.append(max(seconds, 1e-6)))
    monkeypatch.setattr(time, "monotonic", lambda: sum(sleeps_s))
    t = np.array([5_000_000, 5_001_000, 5_301_000, 900_000_000])
    chunks = iterate_replay_chunks([Events.from_xytp_columns(t * 0, t * 0, t, t * 0)], is_real_time=True)
    arrivals = {tuple(events["t"]): sum(sleeps_s) for events, _ in chunks if events is not None}
    assert arrivals == pytest.approx({tuple(t[:2]): 0, (t[2],): 0.3, (t[3],): 2.3}, abs=1e-3)
