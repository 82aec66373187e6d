import pytest

from eventssl.data.clips.slicing import EventSlicer
from tests import factories
from tests.data.clips.helpers import list_recordings


@pytest.fixture
def cache_root(tmp_path, monkeypatch):
    monkeypatch.setenv("EVENTSSL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def recordings(tmp_path, cache_root):
    """Six files in `data`, which are not cached yet."""
    return list_recordings(factories.write_class_directories(tmp_path / "data", 3))


@pytest.fixture
def framed_sources(monkeypatch):
    """A list that receives a source each time it is framed."""
    sources = []
    slice_source = EventSlicer.slice_source_into_clips

    def record_source(slicer, source, *arguments):
        if not slicer.statistics_only:
            sources.append(source)
        return slice_source(slicer, source, *arguments)

    monkeypatch.setattr(EventSlicer, "slice_source_into_clips", record_source)
    return sources
