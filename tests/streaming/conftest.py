import pytest

import eventssl
from tests import factories


@pytest.fixture(scope="session")
def model(classifier_run):
    return eventssl.load_encoder(classifier_run)


@pytest.fixture(scope="session")
def recording_path(tmp_path_factory):
    """Five clips with gaps between them. The third is sparse noise."""
    path = tmp_path_factory.mktemp("recording") / "recording.dat"
    clips = [(factories.generate_events(4 if i == 2 else 500, seed=i, kind=i), "") for i in range(5)]
    factories.write_concatenated_recording(path, clips)
    return path


@pytest.fixture(scope="session")
def recorded_events(recording_path):
    return eventssl.read_events(recording_path)
