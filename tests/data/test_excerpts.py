import numpy as np
import pytest

from eventssl.data import excerpts
from eventssl.data.excerpts import EventExcerpt, ExcerptFramer, ExcerptSource, resolve_excerpt_sources
from eventssl.data.framing import Framing
from eventssl.data.geometry import SensorGeometry
from eventssl.data.prepare import prepare_dataset
from eventssl.data.provenance import TrainingProvenance
from eventssl.data.settings import DataSettings
from eventssl.events.stream import NO_EVENTS, Events, EventStream, ReadingSettings
from tests import factories
from tests.data.dataset_helpers import load_test_dataset


def test_overlapping_intervals_are_read_across_chunks(monkeypatch):
    t = np.arange(1000, 1100).repeat(2)
    events = Events.from_xytp_columns(t % 7, t % 5, t, t % 2)
    chunks = (events.select_rows(slice(start, start + 15)) for start in range(0, 200, 15))
    monkeypatch.setattr(excerpts, "open_events", lambda *_: EventStream(chunks))
    source = ExcerptSource("a.dat", ReadingSettings(), SensorGeometry(roi=(2, 0, 5, 5)), (7, 5), first_us=1000)
    intervals = [(7, 40), (7, 8), (20, 45), (80, 130), (150, 160)]
    for (start_us, stop_us), excerpt in zip(intervals, source.read_excerpts(intervals), strict=True):
        expected = t[(t >= 1000 + start_us) & (t < 1000 + stop_us) & (t % 7 >= 2)]
        assert excerpt.events.t.tolist() == (expected - 1000 - start_us).tolist()
        assert excerpt.events.x.tolist() == (expected % 7 - 2).tolist()


def write_spans(root):
    events = factories.generate_events(6000, 60, 40, 1_000_000, kind=1)
    events = events[(events["t"] < 300_000) | (events["t"] > 400_000)]  # the first span ends in a pause
    events["t"] += 5_000_000
    factories.write_file(root / "a.dat", factories.encode_dat(events))
    factories.write_file(root / "labels.csv", "file,label,start_s,end_s\na.dat,u,0.1,0.35\na.dat,v,0.5,0.9\n")


@pytest.mark.parametrize(
    ("write_dataset", "framing", "reading"),
    [
        (write_spans, {}, {}),
        (write_spans, {"window_ms": 90, "roi": (9, 4, 30, 20), "transpose": True, "find_subject": True}, {}),
        (write_spans, {"window_ms": 90, "by": "count"}, {"transform": lambda events: events[events["x"] != 20]}),
        (lambda root: factories.write_n_cars(root, per_class=2), {}, {}),
    ],
    ids=["spans", "region", "transform", "crops"],
)
def test_unmodified_excerpts_equal_the_cached_clips(tmp_path, write_dataset, framing, reading):
    write_dataset(tmp_path / "data")
    framing = Framing(steps=3, size=(12, 8), **framing)
    dataset = prepare_dataset(load_test_dataset(tmp_path / "data"), DataSettings(reading=reading), framing, split=False)
    clips = dataset.clips
    sources = resolve_excerpt_sources(dataset, dataset.get_recording_indices("train").tolist(), TrainingProvenance())
    framer = ExcerptFramer(dataset)
    for index, start_us, stop_us in clips.table[["recording", "start_us", "stop_us"]].tolist():
        (excerpt,) = sources[index].read_excerpts([(start_us, stop_us)])
        framer.add_excerpt(excerpt, sources[index], index)
    framer.add_excerpt(EventExcerpt(NO_EVENTS, 1000), sources[index], index)
    actual = framer.flush_dataset().clips
    indices = np.arange(len(clips))
    assert actual.load_batch(indices).equal(clips.load_batch(indices))
    assert np.array_equal(actual.table["box"][:-1], clips.table["box"])
    assert actual.count_events_per_clip()[-1] == 0
