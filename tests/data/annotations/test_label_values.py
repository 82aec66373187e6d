import pytest

from eventssl.data.annotations.label_values import describe_non_class_labels
from tests import factories
from tests.data.dataset_helpers import load_field_values, load_test_dataset
from tests.factories import write_file


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["0.31", "1.7", "-2e-3"], "measurements"),
        (["0,31", "1,7", "2,25", "2,5", "unknown"], "measurements"),
        (["1.5 m/s", "2.25 m/s"], "measurements"),
        ([str(tenths / 10) for tenths in range(20)] * 10, "measurements"),
        ([str(index * 17) for index in range(20)], "measurements"),
        (["0", "1", "0;1"] * 9, "list"),
        (["0", "1", "0,1"] * 9, "list"),
        (["0 1", "2 3"], "list"),
        (["[0, 1]", "[2]"], "list"),
        (["['car']", "['bus']"], "list"),
        (["car|bus", "bus|bike"], "list"),
        (["car", "bus", "car, bus"], "list"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_measurements_and_lists_are_not_classes(labels, cause):
    assert cause in describe_non_class_labels(labels).cause


@pytest.mark.parametrize(
    "labels",
    [
        [str(index) for index in range(100)],
        [str(index * 30) for index in range(12)] * 3,
        ["0.5", "1.0", "1.5"] * 5,
        ["tench, Tinca tinca", "crane", "crane, bird"],
        ["wave, left", "wave, right", "clap, left", "clap, right"],
        ["+", "-", "c++", "c", "[background]", "rock & roll", ";"],
    ],
    ids=lambda value: str(value)[:20],
)
def test_numeric_and_punctuated_class_names_are_classes(labels):
    assert describe_non_class_labels(labels) is None


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.csv", "file,target\na,0\nb,1\nc,0;1\nd,1\n"),
        ("labels.txt", "a.dat 0\nb.dat 1\nc.dat 0;1\nd.dat 1\n"),
        ("labels.json", '{"a.dat": [0], "b.dat": [1], "c.dat": [0, 1], "d.dat": [1]}'),
    ],
)
def test_label_list_is_multilabel_unless_declared_a_class(four_recordings, name, content):
    write_file(four_recordings / name, content)
    assert [target.names for target in load_field_values(four_recordings, "target")] == [
        ("0",),
        ("1",),
        ("0", "1"),
        ("1",),
    ]
    columns = "target=class" if name == "labels.csv" else "label=class"
    assert load_field_values(four_recordings, "label", label_columns=columns) == ["0", "1", "0;1", "1"]


def test_in_memory_measurements_leave_dataset_unlabelled():
    dataset = load_test_dataset([(factories.generate_events(seed=seed), seed / 7) for seed in range(4)])
    assert dataset.classes == []
    assert "measurements" in dataset.annotations.notes[0]


def test_reserved_value_is_a_class_if_escaped_or_named_like_directory(tmp_path):
    data = factories.write_recordings(tmp_path / "d", ["null/a.dat", "x/b.dat", "x/c.dat", "x/d.dat"], count=20)
    write_file(data / "labels.csv", "file,label\nnull/a.dat,null\nb,null\nc,'NA\nd,NA\n")
    assert load_field_values(data, "label") == ["null", "null", "NA", None]
