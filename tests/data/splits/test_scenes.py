import numpy as np
import pytest

import eventssl
from eventssl.data.framing import Framing
from eventssl.data.prepare import prepare_dataset
from eventssl.data.provenance import TrainingProvenance
from eventssl.data.recording import Recording
from eventssl.data.settings import DataSettings
from eventssl.data.splits.scenes import assign_scenes
from tests import factories
from tests.data.dataset_helpers import load_test_dataset
from tests.data.splits.helpers import split_recordings


def create_recording(name, label=None, **fields):
    return Recording(name, name, label, **fields)


@pytest.mark.parametrize(
    ("template", "cameras"),
    [
        ("{label}/scene{index}_{camera}.npy", ["left", "right"]),
        ("{label}/take{index}{camera}.raw", ["L", "R"]),
        ("{label}/{camera}{index}.raw", ["leftCamera", "rightCamera"]),
        ("{label}/{camera}_{index:04}.aedat4", ["cam0", "cam1", "cam2"]),
        ("{label}/{camera}/{index}.npy", ["Camera 1", "Camera 2"]),
        ("{camera}/{label}/{index}.npy", ["left", "right"]),
        ("{label}/{index}/{camera}/events.h5", ["front", "rear"]),
        ("{label}/S{index:03}{camera}.dat", ["C001", "C002"]),
        ("all.h5::{label}/{index}/{camera}", ["view_a", "view_b"]),
        ("{label}/{index}-{camera}", ["master.raw", "slave.npz"]),
    ],
)
@pytest.mark.parametrize("labels", [("a", "b"), ("left", "right")])
def test_views_of_a_scene_share_a_split(template, cameras, labels):
    scenes = {
        template.format(label=label, index=index, camera=camera): (label, index)
        for label in labels
        for index in range(10)
        for camera in cameras
    }
    recordings = split_recordings([create_recording(name, label) for name, (label, _) in scenes.items()]).recordings
    assert len({(scenes[r.name], r.split) for r in recordings}) == len({r.scene for r in recordings}) == 20
    assert sorted(r.label for r in recordings if r.split == "test") == sorted(labels * 2 * len(cameras))


@pytest.mark.parametrize(
    "template", ["{label}/{index}.npy", "swipe_{label}_{index}.npy", "{label}/dvs_{index}.npy", "cam{number}.raw"]
)
def test_classes_and_numbered_recordings_are_not_views(template):
    recordings = [
        create_recording(template.format(label=label, index=index, number=2 * index + offset), label)
        for offset, label in enumerate(["left", "right"])
        for index in range(6)
    ]
    assert not any(recording.scene for recording in assign_scenes(recordings))


def test_unlisted_view_follows_the_declared_split_but_a_declared_one_stays():
    left = create_recording("0_left.raw", "a", split="test")
    assert assign_scenes([left, create_recording("0_right.raw")])[1].split == "test"
    cross_camera = [left, create_recording("0_right.raw", "a", split="train")]
    assert assign_scenes(cross_camera) == cross_camera


def write_stereo_pair(directory, seed):
    for index, camera in enumerate(["left", "right"]):
        events = factories.generate_events(4000, length_us=4_000_000, seed=[seed, index])
        factories.write_npy(directory / f"{camera}.npy", events)


def prepare_windows(root, provenance=None):
    return prepare_dataset(load_test_dataset(root), DataSettings(), Framing(window_ms=100), provenance)


def collect_window_starts(prepared, split):
    rows = prepared.clips.table[prepared.get_split_mask(split)[prepared.clips.table["recording"]]]
    return set(rows["start_us"].tolist())


def test_class_of_one_scene_is_split_in_time_across_its_views(tmp_path):
    write_stereo_pair(tmp_path / "a", 0)
    write_stereo_pair(tmp_path / "b", 1)
    prepared = prepare_windows(tmp_path)
    assert max(collect_window_starts(prepared, "train")) < min(collect_window_starts(prepared, "test"))
    assert len({r.source for r in prepared.recordings if r.split == "test"}) == 4


def test_held_out_interval_covers_all_views_and_is_inherited(tmp_path):
    write_stereo_pair(tmp_path, 0)
    pool = prepare_windows(tmp_path).with_holdout(DataSettings(), np.empty((0, 3), np.int64))
    assert pool.get_holdout_ranges()[:, 1:].tolist() == [[3_200_000, 4_000_000]] * 2
    provenance = TrainingProvenance([pool.provenance], pool.clips.event_ranges, pool.get_holdout_ranges())
    later = prepare_windows(tmp_path, provenance)
    assert min(collect_window_starts(later, "test")) == 3_200_000 > max(collect_window_starts(later, "train"))


def test_view_of_a_trained_recording_is_not_tested(tmp_path):
    for label in "ab":
        factories.write_recordings(tmp_path / "d", [f"{label}/{index}_left.dat" for index in range(10)])
    encoder = eventssl.pretrain("d", recipe="debug")["out"]
    for label in "ab":
        factories.write_recordings(tmp_path / "d", [f"{label}/{index}_right.dat" for index in range(10)])
    tested = {source.file for source in eventssl.Clips("d", encoder, "test").sources}
    assert len(tested) == 8 and tested == {name.replace("left", side) for name in tested for side in ("left", "right")}
