"""Helpers for the tests of dataset discovery and annotation."""

import numpy as np

from eventssl.data.dataset import load_dataset
from eventssl.data.framing import Framing
from eventssl.data.prepare import prepare_dataset
from eventssl.data.settings import DataSettings
from tests import factories


def write_directories(root, directories):
    """Write one short recording into each of `directories`, which are relative to `root`."""
    return factories.write_recordings(root, [f"{directory}/0.dat" for directory in directories], count=20)


def load_test_dataset(data, **settings):
    return load_dataset(data, DataSettings(**settings))


def load_all_frames(data, **framing):
    """Return the event counts [clips, T, 2, H, W] of all recordings in `data`."""
    clips = prepare_dataset(load_test_dataset(data), DataSettings(), Framing(**framing), split=False).clips
    return clips.load_frames(np.arange(len(clips)))


def load_unambiguous_recordings(root, **settings):
    annotations = load_test_dataset(root, **settings).annotations
    annotations.require_unambiguous_annotations()
    return annotations.recordings


def load_directory_annotations(root, **settings):
    """Return the label and the split of the recording in each directory."""
    recordings = load_unambiguous_recordings(root, **settings)
    return {recording.name.rpartition("/")[0]: (recording.label, recording.split) for recording in recordings}


def load_field_values(root, field, **settings):
    """Return the attribute `field` of each recording that is not an implicit span."""
    recordings = load_unambiguous_recordings(root, **settings)
    return [
        getattr(recording, field) for recording in recordings if not (recording.span and recording.span.is_implicit)
    ]
