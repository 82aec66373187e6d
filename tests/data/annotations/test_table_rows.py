import pytest

from eventssl import EventSSLError
from tests.data.dataset_helpers import (
    load_directory_annotations,
    load_field_values,
    load_test_dataset,
    write_directories,
)
from tests.factories import write_file


def test_row_cannot_move_file_out_of_test_directory(tmp_path):
    write_file(write_directories(tmp_path, ["day1", "test"]) / "labels.csv", "file,label,split\ntest/0.dat,p,train\n")
    with pytest.raises(EventSSLError, match=r"line 2.*puts it in test"):
        load_directory_annotations(tmp_path)


@pytest.mark.parametrize("val_name", ["val.txt", "dev.txt"])  # after and before test.txt
def test_recording_in_validation_and_test_lists_is_only_tested(four_recordings, val_name):
    write_file(four_recordings / val_name, "a.dat p\nb.dat q\n")
    write_file(four_recordings / "test.txt", "b.dat q\nc.dat p\n")
    assert load_field_values(four_recordings, "split") == ["val", "test", "test", None]
    assert load_test_dataset(four_recordings).annotations.notes[0].endswith("only tested: 1.")


@pytest.mark.parametrize("train_name", ["train.txt", "a_train.txt"])
def test_recording_in_training_and_test_lists_is_rejected(four_recordings, train_name):
    write_file(four_recordings / train_name, "a.dat\nb.dat\n")
    write_file(four_recordings / "test.txt", "b.dat\n")
    with pytest.raises(EventSSLError, match=rf"{train_name}, line 2.*test\.txt, line 1"):
        load_test_dataset(four_recordings)
