"""Recordings and frames for the benchmarks, and the command that they launch."""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np

from eventssl.data.dataset import load_dataset
from eventssl.data.framing import Framing
from eventssl.data.prepare import prepare_dataset
from eventssl.data.settings import DataSettings

COMMAND = [sys.executable, "-m", "eventssl"]
_SAMPLE_CLIP_COUNT = 256


@contextmanager
def use_empty_cache():
    """Yield a temporary directory, which also holds the frame cache meanwhile."""
    with tempfile.TemporaryDirectory() as directory, patch.dict(os.environ, EVENTSSL_CACHE=f"{directory}/.cache"):
        yield Path(directory)


def prepare_recordings(data, **framing):
    """Run all four data stages on the path `data`, with default settings."""
    return prepare_dataset(load_dataset(data, DataSettings()), DataSettings(), Framing(**framing))


def load_sample_clips(data, framing):
    """Return a `ClipStore` of about 256 recordings, evenly spaced over the dataset."""
    dataset = load_dataset(data, DataSettings())
    recordings = dataset.recordings[:: max(1, len(dataset.recordings) // _SAMPLE_CLIP_COUNT)]
    return prepare_dataset(dataset.with_recordings(recordings), DataSettings(), framing, split=False).clips


def load_sample_frames(data, size, steps, batch_size):
    """Return event counts [batch_size, steps, 2, size, size] from the dataset."""
    clips = load_sample_clips(data, Framing(steps=steps, size=size))
    return clips.load_frames(np.arange(batch_size) % len(clips))
