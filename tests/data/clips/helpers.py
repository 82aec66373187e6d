"""Shortcuts that frame events with as little of the pipeline as possible."""

import numpy as np

from eventssl.data.annotations.result import Annotations
from eventssl.data.clips.cache import FrameCache
from eventssl.data.dataset import Dataset
from eventssl.data.discovery.manifest import Manifest
from eventssl.data.framing import Framing
from eventssl.data.geometry import SensorGeometry, SensorGeometryRules
from eventssl.data.prepare import prepare_dataset
from eventssl.data.recording import Recording
from eventssl.data.settings import DataSettings
from eventssl.events.read import InMemoryRecording
from eventssl.events.stream import ReadingSettings
from eventssl.files import compute_digest


def frame_source(source, spans=(None,), max_windows=None, **framing):
    """Return the `ClipStore` of the `spans` of an event array or a file."""
    if isinstance(source, np.ndarray):
        source = InMemoryRecording("events", compute_digest(source), source.copy)
    else:
        source = str(source)
    annotations = Annotations(tuple(Recording(source, "events", span=span) for span in spans))
    dataset = Dataset(Manifest("one", sources=(source,)), annotations)
    settings = DataSettings(reading={"time_unit": "us"}, max_windows=max_windows)
    return prepare_dataset(dataset, settings, Framing(**framing), split=False).clips


def load_all_frames(clips):
    return clips.load_frames(np.arange(len(clips))).numpy()


def list_recordings(root):
    return [Recording(str(path), path.name) for path in sorted(root.rglob("*.bin"))]


def load_cached_clips(recordings, transpose=False, **framing):
    """Return the `ClipStore` of `recordings` from the cache of a dataset named "d"."""
    cache = FrameCache(Manifest("d", root="/d"), ReadingSettings(), Framing(**{"size": 8} | framing))
    return cache.load_recordings(recordings, SensorGeometryRules(SensorGeometry(transpose=transpose))).clips


def load_cached_frames(recordings, **options):
    return load_all_frames(load_cached_clips(recordings, **options))
