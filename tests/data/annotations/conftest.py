import pytest

from tests import factories


@pytest.fixture
def four_recordings(tmp_path):
    """A dataset with the class directories x and y, and two recordings in each."""
    return factories.write_recordings(tmp_path / "d", ["x/a.dat", "x/b.dat", "y/c.dat", "y/d.dat"], count=20)
