import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import eventssl
from eventssl import EventSSLError
from eventssl.data.cache_directory import list_caches
from eventssl.data.clips import cache
from eventssl.data.dataset import load_dataset
from eventssl.data.framing import Framing
from eventssl.data.prepare import prepare_dataset
from eventssl.data.recording import Span
from eventssl.data.settings import DataSettings
from tests import factories
from tests.data.clips.helpers import frame_source, list_recordings, load_all_frames, load_cached_frames


def write_recording(path, seed, **options):
    return str(factories.write_file(Path(path), factories.encode_atis(factories.generate_events(seed=seed, **options))))


def prepare_directory(root, **selection):
    return prepare_dataset(load_dataset(root, DataSettings()), DataSettings(), Framing(size=8), **selection)


def test_commands_on_one_dataset_frame_each_file_once(cache_root, framed_sources, two_class_dataset):
    run = eventssl.pretrain(two_class_dataset, recipe="debug")["out"]
    eventssl.knn(run, two_class_dataset)
    classifier = eventssl.finetune(run, two_class_dataset, linear=True)["out"]
    eventssl.export(classifier, "model.safetensors")
    frame_counts = Counter(framed_sources)
    assert frame_counts.keys() == set(map(str, two_class_dataset.rglob("*.bin")))
    # The stress test frames `analysis.stress_clips` test files again, with perturbed events.
    assert [Path(source).parts[-3] for source, count in frame_counts.items() if count > 1] == ["test"] * 4


def test_concurrent_loads_frame_each_file_once(recordings, framed_sources):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(load_cached_frames, [recordings] * 2)
    assert np.array_equal(first, second)
    assert len(framed_sources) == 6


@pytest.mark.parametrize("change", [{"steps": 3}, {"size": 9}, {"by": "count"}, {"transpose": True}])
def test_other_settings_give_other_frames(recordings, change):
    assert not np.array_equal(load_cached_frames(recordings), load_cached_frames(recordings, **change))


def test_changing_adding_or_removing_a_file_frames_no_other(recordings, framed_sources, tmp_path, monkeypatch):
    original = load_cached_frames(recordings)
    framed_sources.clear()
    changed = write_recording(recordings[0].source, 99)  # it keeps its size
    assert not np.array_equal(load_cached_frames(recordings)[0], original[0])
    added = write_recording(tmp_path / "data/across/new.bin", 100)
    Path(recordings[4].source).unlink()
    incremental = load_cached_frames(list_recordings(tmp_path / "data"))
    assert framed_sources == [changed, added]
    assert list_caches()[0]["recordings"] == 6

    monkeypatch.setenv("EVENTSSL_CACHE", str(tmp_path / "empty"))
    assert np.array_equal(incremental, load_cached_frames(list_recordings(tmp_path / "data")))


def test_no_file_is_framed_twice_when_the_split_shifts_or_the_selection_changes(cache_root, framed_sources, tmp_path):
    root = factories.write_class_directories(tmp_path / "data", 12)
    splits = set()
    for index in range(8):
        prepared = prepare_directory(root, frame_test=False)
        splits |= {(recording.source, recording.split == "test") for recording in prepared.recordings}
        write_recording(root / f"across/new{index}.bin", index)
    assert len(splits) > len(dict(splits))  # some file has moved into or out of the test split
    prepare_directory(root, labelled_only=True)
    prepare_directory(root, split=False)
    assert list(Counter(framed_sources).values()) == [1] * 32


def test_new_small_file_does_not_change_the_sensor_estimate(cache_root, framed_sources, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_MIN_SAMPLED_EVENTS", 1)
    monkeypatch.setattr(cache, "_MAX_SAMPLED_EVENTS", 1)
    root = factories.write_class_directories(tmp_path / "data", 3)
    prepare_directory(root, split=False)
    framed_sources.clear()
    added = write_recording(root / "across/small.bin", 0, width=20, height=20)
    assert prepare_directory(root, split=False).geometry.sensor == (34, 34)
    assert framed_sources == [added]


def test_problem_is_cached_with_its_parameters_until_the_file_changes(cache_root, framed_sources, tmp_path):
    path = tmp_path / "long.dat"
    factories.write_file(path, factories.encode_dat(factories.generate_events(length_us=60_000_000)))
    for _ in range(2):
        with pytest.raises(EventSSLError) as caught:
            frame_source(path, sensor=34)
        assert [parameter.name for parameter in caught.value.parameters] == ["window_ms", "skip_bad"]
    assert len(framed_sources) == 1
    factories.write_file(path, factories.encode_dat(factories.generate_events()))
    assert load_all_frames(frame_source(path, sensor=34)).sum() == 500


def test_editing_spans_keeps_a_bounded_number_of_versions(recordings, framed_sources, monkeypatch):
    monkeypatch.setattr(cache, "_MAX_SPAN_LISTS", 2)
    for stop_us in (100_000, 110_000, 120_000, 130_000, 140_000):
        load_cached_frames([recordings[0]._replace(span=Span(0, stop_us)), *recordings[1:]])
    assert len(framed_sources) == 5 + 5
    assert list_caches()[0]["recordings"] == 5 + 3


def test_disk_space_is_checked_before_framing(recordings, framed_sources, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100))
    with pytest.raises(EventSSLError, match=r"free.*EVENTSSL_CACHE"):
        load_cached_frames(recordings)
    assert not framed_sources
    assert not list_caches()
