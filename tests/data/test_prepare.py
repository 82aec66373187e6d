import shutil

import pytest

import eventssl
from eventssl.data.dataset import load_dataset
from eventssl.data.framing import Framing
from eventssl.data.prepare import prepare_dataset
from eventssl.data.settings import DataSettings
from tests import factories


def prepare_directory(root, **selection):
    return prepare_dataset(load_dataset(root, DataSettings()), DataSettings(), Framing(), **selection)


@pytest.mark.parametrize("selection", [{"frame_test": False}, {"labelled_only": True}])
def test_copy_of_a_test_file_is_excluded_even_in_another_format(tmp_path, selection):
    factories.write_split_dataset(tmp_path, 4, 2)
    shutil.copy(tmp_path / "test/across/0.bin", tmp_path / "train/across/copy.bin")
    test_events = factories.generate_events(seed=[2, 1, 1], kind=1)
    factories.write_file(tmp_path / "train/upright/other.dat", factories.encode_dat(test_events))
    prepared = prepare_directory(tmp_path, **selection)
    assert len(prepared.get_recording_indices("train", "val")) == 8
    assert "train/across/copy.bin, train/upright/other.dat" in prepared.notes[0]


def test_copy_of_a_training_file_is_excluded_from_validation(tmp_path):
    factories.write_split_dataset(tmp_path, 4, 2)
    factories.write_file(tmp_path / "val/across/new.dat", factories.encode_dat(factories.generate_events(seed=99)))
    shutil.copy(tmp_path / "train/across/0.bin", tmp_path / "val/across/copy.bin")
    prepared = prepare_directory(tmp_path, labelled_only=True)
    names = [prepared.recordings[index].name for index in prepared.get_recording_indices("val")]
    assert names == ["val/across/new.dat"]
    assert len(prepared.get_recording_indices("train")) == 8
    assert "val/across/copy.bin" in prepared.notes[0]


def test_unusable_test_file_is_only_a_note_if_the_test_split_is_not_framed(tmp_path):
    factories.write_split_dataset(tmp_path, 4, 2)
    factories.write_file(tmp_path / "test/across/truncated.bin", b"123")
    prepared = prepare_directory(tmp_path, frame_test=False)
    assert prepared.notes[0].startswith("Scoring will stop at ")
    assert len(prepared.get_recording_indices("test")) == 0
    with pytest.raises(eventssl.EventSSLError, match=r"(?s)truncated\.bin.*skip_bad=True"):
        prepare_directory(tmp_path)


def test_inspect_counts_and_draws_despite_an_unusable_file(tmp_path):
    from PIL import Image

    factories.write_class_directories(tmp_path / "data", 5)
    factories.write_file(tmp_path / "data/across/cut.bin", b"123")
    result = eventssl.inspect("data")
    assert (result["events"], result["classes"], result["sensor"]) == (5000, {"across": 6, "upright": 5}, (34, 34))
    assert "cut.bin: it is cut off" in result["problems"][0]
    assert len(Image.open(result["picture"]).getcolors(1 << 16)) > 20


def test_directory_of_mixed_real_formats_is_prepared(real_data_directory):
    shutil.copytree(real_data_directory / "formats", "mixed", ignore=shutil.ignore_patterns("event.*"))
    assert eventssl.pretrain("mixed", recipe="debug", window_ms=20)["data"]["recordings"]["train"] == 7
