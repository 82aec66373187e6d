import pytest

import eventssl
from eventssl import EventSSLError, build_encoder
from eventssl.models import spec
from tests import custom_layers


@pytest.mark.parametrize("layers", ["qk16h2", "16 ssa32h2", "16 qk16h3"])
def test_attention_must_match_width_of_previous_layer(layers):
    with pytest.raises(EventSSLError, match="as wide as the layer before it"):
        build_encoder("small", layers=layers)


def test_registered_layer_is_parsed_built_stored_and_suggested(monkeypatch):
    monkeypatch.setattr(spec, "_LAYER_SPECS", list(spec._LAYER_SPECS))
    spec.register_layer_spec(custom_layers.PooledCurrentSpec)
    encoder = build_encoder("small", {"steps": 2, "size": 16}, layers="16p pooled8").calibrate([custom_layers.FRAMES])
    assert encoder.stages == [eventssl.Stage("0", 16, 2), eventssl.Stage("1", 8, 4)]
    assert isinstance(encoder.body[1], custom_layers.PooledCurrentLayer)
    assert eventssl.export(encoder, "m.safetensors")["relative_error"] == 0
    with pytest.raises(ValueError, match=r"'x' is no layer; write one like 64, .* or pooled16"):
        spec.parse_layers("x")
