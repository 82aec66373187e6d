import pickle
from dataclasses import FrozenInstanceError

import pytest

from eventssl import EventSSLError
from eventssl.data.discovery.discover import discover_dataset
from eventssl.data.settings import DataSettings
from tests import factories
from tests.data.dataset_helpers import write_directories
from tests.factories import write_file


@pytest.mark.parametrize(("name", "cause"), [("missing", "does not exist"), (".", "holds no recordings")])
def test_discover_dataset_rejects_path_without_recordings(name, cause):
    with pytest.raises(EventSSLError, match=cause):
        discover_dataset(name, DataSettings())


def test_discover_dataset_does_not_parse_label_tables(tmp_path):
    table = write_file(write_directories(tmp_path, ["a"]) / "labels.csv", b"\xff is not UTF-8")
    manifest = discover_dataset(tmp_path, DataSettings())
    assert manifest.sources == ((tmp_path / "a/0.dat").as_posix(),)
    assert manifest.inventory.candidate_tables == (table.as_posix(),)


def test_manifest_is_frozen_and_picklable(tmp_path):
    manifest = discover_dataset(factories.write_n_cars(tmp_path, 1), DataSettings())
    assert pickle.loads(pickle.dumps(manifest)) == manifest
    with pytest.raises(FrozenInstanceError):
        manifest.sources = ()
