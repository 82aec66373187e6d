import pytest

from eventssl import EventSSLError, build_encoder
from eventssl.models.heads import ClassificationHead

CHIP_SETTINGS = {"scaling": "counts", "neuron": {"kind": "speck"}}


@pytest.mark.parametrize(
    ("layers", "size", "grid", "class_count", "cause"),
    [
        ("32p 64p 128", 32, 4, 0, "need room"),
        ("64p 64 64 64", 16, 4, 0, "need room"),
        ("32p 16", 64, 8, 0, "need room"),
        ("16p " + "16 " * 8, 16, 4, 2, "need room"),
        ("32p 64p 64p 64", 32, 4, 65, "need room"),
        ("2p 2p", 128, 16, 0, "at most 64 px"),
        ("16 r16", 16, 4, 0, "plain convolutions, and layer 2 is of kind Residual"),
        ("16p 16", 32, 2, 0, "pools squares"),
    ],
)
def test_network_beyond_speck_capacity_is_rejected(layers, size, grid, class_count, cause):
    with pytest.raises(EventSSLError, match=cause):
        model = build_encoder("small", {"size": size}, layers=layers, grid=grid, **CHIP_SETTINGS)
        if class_count:
            model.set_head(ClassificationHead.from_encoder(model, list(map(str, range(class_count)))))


def test_speck_neuron_requires_unscaled_counts():
    with pytest.raises(EventSSLError, match="recipe='chip'"):
        build_encoder("small", neuron={"kind": "speck"})
