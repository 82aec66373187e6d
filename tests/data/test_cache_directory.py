import pytest
from filelock import FileLock

from eventssl.data.cache_directory import clear_caches, compute_with_disk_cache, list_caches
from tests import factories
from tests.data.clips.helpers import list_recordings, load_cached_clips


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    """The only cache in `cache`, which holds the six files in `data`."""
    monkeypatch.setenv("EVENTSSL_CACHE", str(tmp_path / "cache"))
    load_cached_clips(list_recordings(factories.write_class_directories(tmp_path / "data", 3)))
    [directory] = (tmp_path / "cache").glob("*/")
    return directory


def test_cache_writes_nothing_beside_the_data(cache_directory, tmp_path):
    assert [path.suffix for path in (tmp_path / "data").rglob("*") if path.is_file()] == [".bin"] * 6
    assert len(list((tmp_path / "data").rglob("*/"))) == 2


def test_clear_caches_removes_a_cache_and_keeps_other_files(cache_directory, tmp_path):
    user_file = factories.write_file(tmp_path / "cache/thesis/draft.txt", "text")
    assert [(cache["name"], cache["recordings"]) for cache in clear_caches()] == [("d", 6)]
    assert list_caches() == []
    assert not cache_directory.exists()
    assert user_file.exists()


def test_clear_caches_keeps_similarly_named_directories_and_foreign_files(cache_directory, tmp_path):
    lookalikes = [tmp_path / "cache/simulated-1", tmp_path / "cache" / ("5f" * 12)]
    user_files = [factories.write_file(directory / "user.npy", "text") for directory in (*lookalikes, cache_directory)]
    metadata = '{"name": "thesis", "recordings": 3}'
    user_files += [factories.write_file(directory / "about.json", metadata) for directory in lookalikes]
    assert len(clear_caches()) == 1
    assert all(path.exists() for path in user_files)
    assert list(cache_directory.iterdir()) == [cache_directory / "user.npy"]


def test_clear_caches_keeps_a_cache_that_is_being_built(cache_directory):
    with FileLock(f"{cache_directory}.lock"):
        assert clear_caches() == []
    assert len(list_caches()) == 1


def test_compute_with_disk_cache_computes_once_per_key(tmp_path):
    assert compute_with_disk_cache("d", 1, str(tmp_path), lambda: (1, 2)) == [1, 2]
    assert compute_with_disk_cache("d", 1, str(tmp_path), lambda: 3) == [1, 2]
    assert compute_with_disk_cache("d", 1, [str(tmp_path)], lambda: 3) == 3
