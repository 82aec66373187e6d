import pytest
from tonic import transforms

import eventssl
from eventssl import EventSSLError


def test_event_filter_is_applied_and_required_by_later_commands(two_class_dataset):
    denoise = transforms.Denoise(filter_time=20_000)
    path = two_class_dataset / "test/across/0.bin"
    run = eventssl.pretrain(two_class_dataset, recipe="debug", transform=denoise)["out"]
    for transform in (
        denoise,
        transforms.Denoise(filter_time=5_000),
        lambda events: events[::2],
        lambda events: events[::5],
    ):
        assert eventssl.read_frames(run, path, transform=transform).sum() == len(transform(eventssl.read_events(path)))
    with pytest.raises(EventSSLError, match="passed through Denoise"):
        eventssl.knn(run, two_class_dataset)
    assert eventssl.read_frames(run, path, set={"data.reading.transform": None}).sum() == 500
    assert len(eventssl.sweep(run, two_class_dataset, labels=[4], seeds=1, transform=denoise)["rows"]) == 3
    with pytest.raises(EventSSLError, match="unmoved"):
        eventssl.read_frames(run, path, transform=transforms.Downsample(1, 0.5))
