from eventssl.data.dataset import load_dataset
from eventssl.data.settings import DataSettings
from tests import factories


def test_file_names_declare_splits(tmp_path):
    factories.write_recordings(
        tmp_path, [f"{label}/{split}_01.dat" for label in "ab" for split in ("test", "train")], count=20
    )
    actual = [(recording.label, recording.split) for recording in load_dataset(tmp_path, DataSettings()).recordings]
    assert actual == [("a", "test"), ("a", "train"), ("b", "test"), ("b", "train")]
