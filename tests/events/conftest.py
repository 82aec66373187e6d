import pytest

from eventssl.events import binary, order


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(binary, "CHUNK_EVENTS", 97)
    monkeypatch.setattr(order, "CHUNK_EVENTS", 97)


@pytest.fixture
def field_directory(real_data_directory):
    """Real files in the forms that their owners keep them in."""
    if not (real_data_directory / "field").exists():
        pytest.skip("needs the directory `field` in EVENTSSL_TEST_DATA")
    return real_data_directory / "field"


@pytest.fixture
def vendors_directory(real_data_directory):
    """Real files from vendors' tools."""
    if not (real_data_directory / "vendors").exists():
        pytest.skip("needs the directory `vendors` in EVENTSSL_TEST_DATA")
    return real_data_directory / "vendors"
