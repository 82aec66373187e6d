import numpy as np
import pytest

import eventssl
from eventssl import EventSSLError
from tests import factories


def test_training_time_unit_resolves_an_ambiguity_but_overrides_no_evidence(tmp_path):
    for name, divisor in (("data/0", 1000), ("data/1", 1000), ("ms", 1000), ("us", 1)):
        events = factories.generate_events(seed=int(name == "data/0"))
        path = factories.write_file(tmp_path / f"{name}.npz", b"")
        np.savez(path, x=events["x"], y=events["y"], p=events["p"], t=events["t"] // divisor)
    run = eventssl.pretrain("data", recipe="debug", time_unit="ms", window_ms=100)["out"]
    assert len(eventssl.read_frames(run, "ms.npz")) == len(eventssl.read_frames(run, "us.npz", time_unit="us")) == 3
    with pytest.raises(EventSSLError, match=r"looks like us.*time_unit"):
        eventssl.read_frames(run, "us.npz")
