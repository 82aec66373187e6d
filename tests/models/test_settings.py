import pytest

from eventssl import EventSSLError, build_encoder


@pytest.mark.parametrize("layers", ["16 r16p", "16g2", "16 d16p", "16 d16s", "16 r16g2", "16 d16 16p", "16x"])
def test_unsupported_layer_option_is_rejected(layers):
    with pytest.raises(EventSSLError, match=r"no layer|nothing to pool"):
        build_encoder("small", layers=layers)
