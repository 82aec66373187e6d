import pytest

from eventssl import EventSSLError
from tests import factories
from tests.data.dataset_helpers import load_test_dataset, write_directories
from tests.data.target_helpers import load_targets, prepare_targets
from tests.factories import write_file


@pytest.mark.parametrize(
    ("name", "table", "task"),
    [
        ("labels.csv", "file,label,value\na,p,0.5\nc,q,1.5", "regression"),
        ("labels.csv", "file,label,timestamp_ms,x,y,w,h\na,p,5,1,2,3,4\nc,q,6,1,2,3,4", "detection"),
        ("labels.csv", "file,split,value\na,train,0.5\nc,test,1.5", "regression"),
        ("metadata.csv", "file,value\na,0.5\nc,1.5", "regression"),
        ("metadata.csv", "file,night,rain\na,1,0\nc,1,1", "multilabel"),
        ("x/a.csv", "t_s,x,y\n0.1,1,2\n0.2,1,3", "keypoints"),
    ],
)
def test_valid_classification_data_needs_the_option_for_another_task(four_recordings, name, table, task):
    write_file(four_recordings / name, table)
    assert load_targets(four_recordings) == ("classification", {})
    assert len(load_test_dataset(four_recordings).classes) == 2
    selected_task, targets = load_targets(four_recordings, task=task)
    assert (selected_task, len(targets)) == (task, 2)


@pytest.mark.parametrize(
    "table",
    [
        "file,label\na,car\na,bus\nb,bus\nb,van\nc,\nd,NA",
        "file,label\na,car; bus\nb,bus;van\nc,\nd,NA",
        "file,labels\na,\"['car', 'bus']\"\nb,\"['bus', 'van']\"\nc,[]",
    ],
)
def test_repeated_rows_and_lists_are_multilabel(four_recordings, table):
    write_file(four_recordings / "labels.csv", table)
    prepared = prepare_targets(four_recordings)
    assert (prepared.task, prepared.classes) == ("multilabel", ["bus", "car", "van"])
    assert prepared.targets.tolist() == [[1, 1, 0], [1, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize(
    ("table", "task"),
    [("a,car\na,bus\nb,bus\nc,car", "multilabel"), ("a,0.31\nb,1.7\nc,2.5", "regression")],
)
def test_doubtful_labels_need_the_option(four_recordings, table, task):
    write_file(four_recordings / "labels.csv", f"file,label\n{table}")
    with pytest.raises(EventSSLError, match=f"task={task!r}"):
        load_targets(four_recordings)
    assert len(load_targets(four_recordings, task=task)[1]) == 3


def test_names_in_repeated_rows_may_have_commas(four_recordings):
    write_file(four_recordings / "labels.csv", 'file,label\na,"crane, bird"\na,bus\nb,bus\nb,R&D')
    assert load_test_dataset(four_recordings).classes == ["R&D", "bus", "crane, bird"]


def test_table_with_a_target_name_labels_a_subdirectory(four_recordings):
    write_file(four_recordings / "pupil_positions.csv", "file,t_s,x,y\nx/a.dat,0.1,1,2\ny/c.dat,0.1,3,4")
    assert load_targets(four_recordings / "y") == ("keypoints", {"c.dat@0.1s": [("point", 3, 4)]})


def test_task_without_its_labels_is_an_error(four_recordings):
    with pytest.raises(EventSSLError, match=r"the task detection needs labels.* file, t_s, x, y, w, h"):
        prepare_targets(four_recordings, task="detection")


def test_measurements_in_memory_are_regression():
    data = [(factories.generate_events(20, seed=seed), seed / 4) for seed in range(12)]
    assert prepare_targets(data).targets[:, 0].tolist() == [seed / 4 for seed in range(12)]


@pytest.mark.parametrize(
    ("directories", "expected"),
    [
        (["train/good", "test/good", "test/crack"], {"test/crack": 1, "test/good": 0, "train/good": 0}),
        (["train", "test/normal", "test/odd"], {"test/normal": 0, "test/odd": 1, "train": 0}),
        (["train/3", "test/3", "test/4", "test/5"], {"test/3": 0, "test/4": 1, "test/5": 1, "train/3": 0}),
        (["train/cat", "test/cat", "test/dog"], {}),
        (["test/good", "test/crack"], {}),
        (["good", "crack"], {}),
    ],
)
def test_anomaly_is_inferred_if_only_the_normal_class_is_trained_on(tmp_path, directories, expected):
    _, targets = load_targets(write_directories(tmp_path / "d", directories))
    assert {name.removesuffix("/0.dat"): items[0][1] for name, items in targets.items()} == expected
