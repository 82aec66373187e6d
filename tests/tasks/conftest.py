import numpy as np
import pytest
import torch

import eventssl
from eventssl.models.whitening import Whitening
from tests.tasks.blobs import generate_blob, write_labelled_recordings


@pytest.fixture(scope="session")
def cropping_encoder(pretrained_run):
    """A small encoder that crops to its subject and whitens, as those of the `cpu` recipe do."""
    model = eventssl.load_encoder(pretrained_run)
    model.framing = model.framing.model_copy(update={"min_crop": 0, "steps": 4})
    model.settings = model.settings.model_copy(update={"whiten": 32})
    with torch.no_grad():
        frames = torch.rand(64, 4, 2, 16, 16, generator=torch.Generator()).round()
        model.whitening = Whitening.from_features(model(frames), 32)
    return model


@pytest.fixture(scope="session")
def position_dataset(tmp_path_factory):
    """The value is 100 plus the blob's x."""
    pairs = [(generate_blob(x, seed=seed), 100 + x) for seed, x in enumerate(np.linspace(6, 26, 40))]
    return write_labelled_recordings(tmp_path_factory.mktemp("positions"), "value", pairs)


@pytest.fixture(scope="session")
def regression_result(cropping_encoder, position_dataset, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("regression")
    return eventssl.finetune(cropping_encoder, position_dataset, output_directory, linear=True, sensor=32)
