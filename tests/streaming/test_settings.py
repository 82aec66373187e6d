import pytest

from eventssl import EventSSLError, Stream
from tests import factories


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"stride_ms": 0}, "stride_ms"),
        ({"stride_ms": 1}, "1/200 of the window"),
        ({"wait_ms": -1}, "wait_ms"),
        ({"window_ms": 10, "stride_ms": 1, "wait_ms": 500}, "at most 200 strides of 1 ms, got 500"),
        ({"roi": (40, 0, 9, 9)}, "outside the 34x34 sensor"),
        ({"roi": (16, 16, 640, 480)}, "outside the 34x34 sensor"),
        ({"roi": (0, 18, 34, 34)}, "outside the 34x34 sensor"),
        ({"time_unit": "minutes"}, "time_unit"),
        ({"transform": "denoise"}, "`transform` must be a function"),
    ],
)
def test_stream_rejects_invalid_argument(model, options, cause):
    with pytest.raises(EventSSLError, match=cause):
        Stream(model, **options)


def test_stream_rejects_encoder_without_classifier(pretrained_run):
    with pytest.raises(EventSSLError, match="no classifier"):
        Stream(pretrained_run)


def test_stream_requires_window_ms_for_model_without_recorded_clip_length():
    with pytest.raises(EventSSLError, match="window_ms="):
        Stream(factories.STORED_DIRECTORY / "classifier.safetensors")
