import numpy as np
import pytest

from eventssl.data.background import fit_background_gaps
from eventssl.data.framing import Framing
from eventssl.data.prepare import prepare_dataset
from eventssl.data.provenance import TrainingProvenance
from eventssl.data.settings import DataSettings
from eventssl.events.stream import EVENT_DTYPE
from tests import factories
from tests.data.dataset_helpers import load_test_dataset

SETTINGS = DataSettings(gaps="background")


@pytest.fixture
def gesture_dataset(tmp_path):
    """One file of 2 s, with an event every 10 ms, and 100 times as many in one corner from 0.25 s to 0.55 s."""
    t_us = np.union1d(np.arange(0, 2_000_000, 10_000), [*range(250_000, 550_000, 100), 1_999_999])
    events = np.zeros(len(t_us), EVENT_DTYPE)
    events["t"] = t_us + 7_000_000
    events["x"], events["y"], events["p"] = np.random.default_rng(0).integers(0, [[32], [32], [2]], (3, len(t_us)))
    is_gesture = (t_us >= 250_000) & (t_us < 550_000)
    events["x"][is_gesture] //= 4
    events["y"][is_gesture] //= 4
    factories.write_file(tmp_path / "d/a.dat", factories.encode_dat(events))
    table = "file,label,start_s,end_s\na,p,0.3,0.5\na,q,0.55,0.75\na,p,1.35,1.55\n"
    return load_test_dataset(factories.write_file(tmp_path / "d/labels.csv", table).parent, gaps="background")


@pytest.mark.parametrize(
    ("window_ms", "expected_ms"),
    [
        (100, [(0, 300), (750, 1350), (1550, 2000)]),
        (None, [(0, 150), (150, 300), (750, 950), (950, 1150), (1150, 1350), (1550, 1775), (1775, 2000)]),
    ],
)
def test_gaps_end_with_the_file_and_fit_the_clip_length(gesture_dataset, window_ms, expected_ms):
    arguments = SETTINGS, Framing(window_ms=window_ms), TrainingProvenance()
    fitted = fit_background_gaps(gesture_dataset, *arguments)
    spans_ms = [(r.label, (r.span.start_us / 1000, r.span.stop_us / 1000)) for r in fitted.recordings]
    assert [span for label, span in spans_ms if label == "background"] == expected_ms
    assert [span for label, span in spans_ms if label is None] == [(500, 550)]
    assert fit_background_gaps(fitted, *arguments).recordings == fitted.recordings


def test_prepared_dataset_has_quiet_background_windows_and_labelled_spans(gesture_dataset):
    prepared = prepare_dataset(gesture_dataset, SETTINGS, Framing(window_ms=100, find_subject=True), split=False)
    is_background = prepared.labels[prepared.clips.table["recording"]] == prepared.classes.index("background")
    expected_starts_ms = [0, 100, 200, *range(750, 1350, 100), *range(1550, 2000, 100)]
    assert (prepared.clips.table["start_us"][is_background] / 1000).tolist() == expected_starts_ms
    ranges_ms = prepared.statistics.get_event_ranges(prepared.labelled_spans)[:, 1:] / 1000
    assert ranges_ms.tolist() == [[300, 500], [550, 750], [1350, 1550]]
