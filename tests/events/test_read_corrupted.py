"""A truncated or mutated file gives events or a clear error: no crash, hang or huge allocation."""

import io
import tracemalloc

import h5py
import numpy as np
import pytest

from eventssl import EventSSLError
from eventssl.data.clips.slicing import EventSlicer
from eventssl.data.framing import Framing
from eventssl.data.geometry import SensorGeometryRules
from eventssl.events.stream import ReadingSettings
from tests import factories

EVENTS = factories.generate_events(40, 128, 128)


def capture_bytes(write_to_buffer):
    buffer = io.BytesIO()
    write_to_buffer(buffer)
    return buffer.getvalue()


def write_hdf5(buffer):
    with h5py.File(buffer, "w") as file:
        file["events"] = EVENTS


FILE_CONTENTS = {
    "a.bin": factories.encode_atis(EVENTS),
    "a.dat": factories.encode_dat(EVENTS, b"% Version 2\n% Width 128\n% Height 128\n"),
    "a.aedat": factories.encode_aedat2(EVENTS),
    "b.aedat": factories.encode_aedat3(EVENTS),
    "a.raw": factories.EVT3_HEADER + factories.encode_evt3_words(EVENTS),
    "a.npy": capture_bytes(lambda buffer: np.save(buffer, EVENTS)),
    "a.npz": capture_bytes(lambda buffer: np.savez_compressed(buffer, **{name: EVENTS[name] for name in "xytp"})),
    "a.h5": capture_bytes(write_hdf5),
    "a.csv": b"x,y,t,p\n" + capture_bytes(lambda buffer: np.savetxt(buffer, EVENTS, "%d", ",")),
}


def generate_corruptions(content):
    """Yield 150 copies of `content` that are truncated, or have a few bytes replaced in the header or anywhere."""
    rng = np.random.default_rng(0)
    for trial in range(150):
        if trial % 3 == 0:
            yield content[: rng.integers(len(content))]
            continue
        corrupted = np.frombuffer(content, np.uint8).copy()
        indices = rng.integers(len(content) if trial % 2 else 150, size=rng.integers(1, 5))
        corrupted[indices] = rng.choice([0, 255, ord("9"), rng.integers(256)], len(indices))
        yield corrupted.tobytes()


@pytest.mark.parametrize("file_name", FILE_CONTENTS)
def test_corrupted_file_is_framed_or_rejected_in_bounded_memory(tmp_path, file_name):
    path = factories.write_file(tmp_path / file_name, FILE_CONTENTS[file_name])
    framing = Framing(steps=2, size=8, window_ms=100, idle_fraction=0)
    slicer = EventSlicer(ReadingSettings(), framing, SensorGeometryRules(), None)
    list(slicer.slice_source_into_clips(str(path), [None]).clips)  # Compile and import before measuring memory.
    rejected_count = 0
    tracemalloc.start()
    for content in generate_corruptions(FILE_CONTENTS[file_name]):
        path.write_bytes(content)
        try:
            statistics, *_, clips = slicer.slice_source_into_clips(str(path), [None])
            assert sum(clip.event_count for clip, _ in clips) >= statistics.events - statistics.dropped_count
        except EventSSLError as error:
            assert str(error).startswith(f"{path}: ")
            rejected_count += 1
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert rejected_count > 10
    assert peak_bytes < 100e6
