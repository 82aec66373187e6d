import numpy as np
import pytest

from eventssl import EventSSLError
from eventssl.data.framing import Framing
from eventssl.data.instants import estimate_canvas_size
from eventssl.data.settings import DataSettings
from tests import factories
from tests.data.dataset_helpers import load_test_dataset
from tests.data.target_helpers import prepare_targets, write_dat, write_noise_files, write_table

LABEL_TIMES_US = [0, 50_000, 300_000, 300_001, 650_000, 990_000, 1_050_000]


def write_instants(root, times_us):
    return write_table(root, "file,t_us,x,y", [("a.dat", time_us, 3, 4) for time_us in times_us])


@pytest.mark.parametrize(("first_us", "label_offset_us"), [(0, 0), (5_000_000, 0), (5_000_000, 5_000_000)])
def test_clip_has_the_events_of_the_window_that_ends_at_its_label(tmp_path, first_us, label_offset_us):
    events = factories.generate_events(100, 40, 30)
    times_us = np.arange(100) * 10_000
    times_us[50:70] = 490_000  # The window of the fifth label is empty.
    events["t"] = first_us + times_us
    write_dat(tmp_path / "a.dat", events)
    prepared = prepare_targets(write_instants(tmp_path, np.add(LABEL_TIMES_US, label_offset_us)))
    expected = np.zeros((len(LABEL_TIMES_US), 1, 2, 30, 40))
    for counts, time_us in zip(expected, LABEL_TIMES_US, strict=True):
        inside = events[(times_us > time_us - 100_000) & (times_us <= time_us)]
        np.add.at(counts[0], (inside["p"].astype(int), inside["y"], inside["x"]), 1)
    assert not expected[4].any()
    assert np.array_equal(prepared.clips.load_frames(np.arange(len(prepared.clips))), expected)


def test_instants_after_the_last_event_have_empty_clips(tmp_path):
    write_noise_files(tmp_path, ["a.dat"])
    prepared = prepare_targets(write_instants(tmp_path, [1_050_000]), {"window_ms": 10})
    assert prepared.clips.count_events_per_clip().tolist() == [0]


def test_times_that_fit_both_clocks_need_the_setting(tmp_path):
    write_instants(write_noise_files(tmp_path, ["a.dat"], first_us=300_000), [500_000])
    with pytest.raises(EventSSLError, match=r"first event of a\.dat is at 0\.3 s.*data\.label_clock=file"):
        prepare_targets(tmp_path)
    assert prepare_targets(tmp_path, label_clock="file").clips.table["stop_us"] == 200_001
    assert prepare_targets(tmp_path, label_clock="first_event").clips.table["stop_us"] == 500_001


def test_label_outside_its_recording_stops_only_commands_that_use_labels(tmp_path):
    write_instants(write_noise_files(tmp_path, ["a.dat"]), [500_000, 1_500_000])
    with pytest.raises(EventSSLError, match=r"labels\.csv, line 3: the time 1\.5 s lies outside a\.dat"):
        prepare_targets(tmp_path)
    assert [recording.name for recording in prepare_targets(tmp_path, skip_bad=True).recordings] == ["a.dat@0.5s"]
    assert [recording.name for recording in prepare_targets(tmp_path, labelled_only=False).recordings] == ["a.dat"]


def test_max_windows_keeps_evenly_spaced_instants(tmp_path):
    write_instants(write_noise_files(tmp_path, ["a.dat"]), range(100_000, 1_000_000, 100_000))
    names = [recording.name for recording in prepare_targets(tmp_path, max_windows=3).recordings]
    assert names == ["a.dat@0.2s", "a.dat@0.5s", "a.dat@0.8s"]


def test_canvas_size_is_known_before_framing(tmp_path):
    dataset = load_test_dataset(write_noise_files(tmp_path, ["a.dat"]))
    assert estimate_canvas_size(dataset, DataSettings(), Framing()) == (40, 30)
    assert estimate_canvas_size(dataset, DataSettings(), Framing(roi="0,0,20,10", transpose=True)) == (10, 20)
