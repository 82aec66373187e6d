import shlex
from collections import Counter

import pytest

import eventssl
from eventssl import EventSSLError
from tests import factories
from tests.data.dataset_helpers import load_directory_annotations, load_test_dataset, write_directories
from tests.factories import write_file


@pytest.mark.parametrize(
    "expected",
    [
        {"train_self/a": ("a", "train"), "train_self/b": ("b", "train"), "test_self/a": ("a", "test")},
        {"TrainingSet1/a": ("a", "train"), "eval/b": ("b", "test")},
        {"train/a": ("a", "train"), "eval/a": ("a", "val"), "hold-out/b": ("b", "test")},
        {"a/train": ("a", "train"), "a/test": ("a", "test"), "b/train": ("b", "train")},
        {"train/events/a": ("a", "train"), "test/events/b": ("b", "test")},
        {
            "train/train": ("train", "train"),
            "train/test_tube": ("test_tube", "train"),
            "test/train": ("train", "test"),
            "test/test_tube": ("test_tube", "test"),
        },
        {"train/train/a": ("a", "train"), "test/test/b": ("b", "test")},
        {"my_test/train/a": ("a", "train"), "my_test/dev/b": ("b", "val")},
        {"a/unlabelled": (None, None), "a/x": ("a", None), "b": ("b", None), "unlabeled/test": (None, "test")},
        {f"{label}/take{take}": (label, None) for label in "ab" for take in "12"},
        {"train/Part_1/a": ("a", "train"), "train/Part_2/b": ("b", "train"), "val/a": ("a", "val")},
        {"day1": (None, None), "2024-05-01": (None, None)},
        {"day1/a": ("a", None), "day2/b": ("b", None)},
        {"contest": ("contest", None), "freight_train": ("freight_train", None)},
    ],
    ids=lambda expected: next(iter(expected)),
)
def test_layout_infers_labels_and_splits_from_directory_names(tmp_path, expected):
    assert load_directory_annotations(write_directories(tmp_path / "d", expected)) == expected


@pytest.mark.parametrize(
    ("directories", "roles", "directory", "expected"),
    [
        (["a", "b", "test"], "test=test", "test", (None, "test")),
        (["beaker", "test_tube"], "test_tube=class", "test_tube", ("test_tube", None)),
        (["train/a", "train/b", "other/a"], "other=test", "other/a", ("a", "test")),
        (["train/a", "test/b", "extra/a"], "extra=unlabelled", "extra/a", (None, None)),
        (["lab/train/a", "lab/test/b", "road/train/a"], "lab=plain,road=plain", "lab/test/b", ("b", "test")),
        ([f"S0{i}/{label}" for i in range(5) for label in "ab"], "S*=group", "S02/b", ("b", None)),
        (["learn/a", "learn/b", "exam/a", "exam/b"], "learn=train,exam=test", "exam/b", ("b", "test")),
        (["user1/a", "user1/b", "user2/a", "user2/b"], "user*=group", "user2/b", ("b", None)),
    ],
)
def test_ambiguous_directory_requires_configured_role(
    tmp_path, classifier_run, directories, roles, directory, expected
):
    data = write_directories(tmp_path / "d", directories)
    with pytest.raises(EventSSLError, match="folders="):
        eventssl.pretrain(data, recipe="debug")
    assert load_directory_annotations(data, folders=roles)[directory] == expected
    assert len(eventssl.predict(classifier_run, data, sensor=34)["predictions"]) == len(directories)  # needs no roles


def test_layout_ignores_letter_case_wrappers_and_other_files(tmp_path):
    for seed, split in enumerate(("TRAIN", "Validation", "Test_set")):
        factories.write_class_directories(tmp_path / "wrapper" / split, 2, seed=seed)
    for name in (
        ".DS_Store",
        "TRAIN/across/._0.bin",
        "__MACOSX/x.bin",
        "TRAIN/notes.txt",
        "README.md",
        "runs/a/run.json",
    ):
        write_file(tmp_path / "wrapper" / name, "Recorded on 3 May, 4 takes\n")
    write_file(tmp_path / "wrapper/runs/a/metrics.csv", "1,2,3,4\n")
    write_file(tmp_path / "wrapper/predictions.csv", "file,idle,label,p,a,b\n0.bin,False,3,0.9,0.9,0.1\n")
    (tmp_path / "wrapper/TRAIN/loop").symlink_to(tmp_path)
    dataset = load_test_dataset(tmp_path)
    assert dataset.classes == ["across", "upright"]
    assert Counter(recording.split for recording in dataset.recordings) == {"train": 4, "val": 4, "test": 4}


def test_directories_under_unlabelled_are_not_classes(tmp_path):
    factories.write_class_directories(tmp_path / "unlabelled", 1)
    assert load_test_dataset(tmp_path).classes == []


def test_directory_named_train_among_classes_is_a_class(tmp_path):
    assert load_test_dataset(factories.write_class_directories(tmp_path, 1, ("bus", "train"))).classes == [
        "bus",
        "train",
    ]


@pytest.mark.parametrize(
    "directories",
    [
        [f"{split}/sequence_{index:04}" for split in ("train", "test") for index in range(2)],
        ["0001", "0002", "0003"],
        ["train/1_2", "train/1_3", "train/2_1", "train/zurich_a", "test/3_2", "test/thun_a"],
    ],
    ids=lambda directories: directories[0],
)
def test_directory_of_one_recording_is_not_a_class(tmp_path, directories):
    data = write_directories(tmp_path / "d", directories)
    assert load_test_dataset(data).classes == []
    name = directories[0].rpartition("/")[2]
    assert name in load_test_dataset(data, folders=f"{name}=class").classes


@pytest.mark.parametrize("name", ["more takes; echo $HOME", "anna, ben", "it's [new]", "a=b"])
def test_every_suggested_role_survives_the_shell(tmp_path, name):
    data = write_directories(tmp_path / "d", ["train/a", "test/a", f"{name}/a"])
    with pytest.raises(EventSSLError) as error:
        load_directory_annotations(data)
    words = shlex.split(error.value.with_flags.partition("its role with ")[2])
    assert words[1::3] == [f"{name}={role}" for role in ("train", "test", "unlabelled", "skip")]
    assert load_directory_annotations(data, folders=words[4])[f"{name}/a"] == ("a", "test")
