import numpy as np
import pytest

from eventssl import EventSSLError
from tests.data.dataset_helpers import load_test_dataset
from tests.data.target_helpers import BOX_DTYPE, load_targets, prepare_targets, write_noise_files
from tests.factories import write_file, write_npy

BOXES = [(500_000, 1, 2, 3, 4, 2), (100_000, 5, 6, 7, 8, 0), (500_000, 9, 9, 2, 2, 0)]


@pytest.fixture
def box_dataset(tmp_path):
    write_noise_files(tmp_path / "d", ["train/a_td.dat", "test/b_td.dat"])
    write_npy(tmp_path / "d/train/a_bbox.npy", np.array(BOXES, BOX_DTYPE))
    write_npy(tmp_path / "d/test/b_bbox.npy", np.array([], BOX_DTYPE))
    write_file(tmp_path / "d/label_map_dictionary.json", '{"2": "bus", "0": "van"}')
    return tmp_path / "d"


def write_pupil_dataset(root, directories):
    for directory in directories:
        write_noise_files(root, [f"{directory}/{directory.rpartition('/')[2]}.dat"])
        write_file(root / directory / "label.txt", "(5, 6, 0)\n(7, 8, 1)\n")
    return root


@pytest.mark.parametrize("time_field", ["t", "ts"])
def test_boxes_are_read_with_the_names_of_their_classes(box_dataset, time_field):
    write_npy(box_dataset / "train/a_bbox.npy", np.array(BOXES, [(time_field, "<u8"), *BOX_DTYPE[1:]]))
    expected = {"a_td.dat@0.1s": [("van", 5, 6, 7, 8)], "a_td.dat@0.5s": [("bus", 1, 2, 3, 4), ("van", 9, 9, 2, 2)]}
    assert load_targets(box_dataset / "train") == ("detection", expected)
    assert load_test_dataset(box_dataset).classes == ["van", "bus"]


@pytest.mark.parametrize(
    ("boxes", "message"),
    [
        (np.array([*BOXES, (1, 1, 1, 1, 1, 5)], BOX_DTYPE), ", row 3: its class_id 5 is not in"),
        (np.array([*BOXES, (1, 50, 1, 1, 1, 0)], BOX_DTYPE), ", row 3: the box x=50, y=1, w=1, h=1 lies outside"),
        (np.array([(1, np.nan, 1, 1, 1, 0)], BOX_DTYPE), ", row 0: it has a value that is not finite"),
        (np.ones((3, 6)), ": it needs the numeric fields t, x, y, w, h, class_id"),
        (np.array([{"t": 1}]), ": it holds pickled Python objects"),
    ],
)
def test_invalid_boxes_stop_only_commands_that_use_them(box_dataset, boxes, message):
    write_npy(box_dataset / "test/b_bbox.npy", boxes)
    with pytest.raises(EventSSLError, match=f"b_bbox.npy{message}"):
        prepare_targets(box_dataset)
    assert len(prepare_targets(box_dataset, labelled_only=False).clips) == 2


def test_class_directories_take_precedence_over_boxes(four_recordings):
    write_npy(four_recordings / "x/a_bbox.npy", np.array(BOXES, BOX_DTYPE))
    dataset = load_test_dataset(four_recordings)
    assert (dataset.task, dataset.classes) == ("classification", ["x", "y"])
    assert "--task detection" in dataset.annotations.notes[0]
    assert load_test_dataset(four_recordings, task="detection").classes == ["0", "2"]


def test_pupil_positions_are_10_ms_apart_and_grouped_by_person(tmp_path):
    data = write_pupil_dataset(tmp_path / "d", ["1_1", "1_2", "2_1"])
    task, targets = load_targets(data)
    assert task == "keypoints"
    assert list(targets.items())[:2] == [
        ("1_1/1_1.dat@0.0s", [("pupil", 5, 6)]),
        ("1_1/1_1.dat@0.01s", [("pupil", 7, 8)]),
    ]
    assert [recording.group for recording in load_test_dataset(data).recordings[::2]] == ["1", "1", "2"]


def test_recording_without_pupil_file_does_not_make_directories_classes(tmp_path):
    data = write_noise_files(write_pupil_dataset(tmp_path / "d", ["1_1", "2_1"]), ["3_1/3_1.dat"])
    assert load_test_dataset(data).task == "keypoints"


def test_person_in_two_declared_splits_is_reported(tmp_path):
    data = write_pupil_dataset(tmp_path / "d", ["test/1_1", "train/1_2", "train/2_1"])
    prepared = prepare_targets(data, split=True)
    assert [recording.split for recording in prepared.recordings[::2]] == ["test", "train", "train"]
    assert "1 of the 2 people" in prepared.notes[0]
