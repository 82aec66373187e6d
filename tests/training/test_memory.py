import torch

from eventssl import build_encoder
from eventssl.models.execution import configure_backbone_execution, measure_autograd_saved_bytes
from eventssl.training.memory import compute_max_chunk_elements


def test_batch_that_exceeds_the_memory_is_split_into_chunks(capsys):
    frames = torch.poisson(torch.ones(24, 2, 2, 16, 16))
    encoder = build_encoder("small", {"steps": 2, "size": 16}, layers="16 16 16p 32")
    weights = [*encoder.parameters()]
    batch_bytes = measure_autograd_saved_bytes(lambda: encoder(frames))
    assert compute_max_chunk_elements(encoder, encoder.framing, 24, 4 * batch_bytes, None) is None
    max_chunk_elements = compute_max_chunk_elements(encoder, encoder.framing, 24, batch_bytes, None)
    assert "7 clips at a time" in capsys.readouterr().err

    with configure_backbone_execution(encoder, max_chunk_elements=max_chunk_elements):
        assert measure_autograd_saved_bytes(lambda: encoder(frames)) < 0.1 * batch_bytes
        actual = torch.autograd.grad(encoder(frames).std(0).sum(), weights)
    expected = torch.autograd.grad(torch.cat([encoder(chunk) for chunk in frames.split(6)]).std(0).sum(), weights)
    torch.testing.assert_close(actual, expected)
    assert measure_autograd_saved_bytes(lambda: encoder(frames)) == batch_bytes
