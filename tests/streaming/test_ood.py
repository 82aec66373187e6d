import pytest
import torch

from eventssl.models.ood import OODDetector
from eventssl.models.whitening import Whitening
from eventssl.streaming.ood import SparseOODDetector


@pytest.mark.parametrize("has_whitening", [False, True])
@pytest.mark.parametrize("rate_count", [0, 300])
def test_score_equals_the_torch_detectors(has_whitening, rate_count):
    generator = torch.Generator().manual_seed(0)
    whitening = Whitening(300, 50) if has_whitening else None
    detector = OODDetector(50 if has_whitening else 300, 3, (100, 40), 40, rate_count)
    for buffer in [*detector.buffers(), *(whitening.buffers() if whitening else [])]:
        buffer.normal_(generator=generator)
    rates = torch.randn(6, 300, generator=generator).relu()
    rates[0] = 0
    expected = detector.compute_score(whitening(rates) if whitening else rates, rates)
    sparse_detector = SparseOODDetector(detector, whitening)
    assert list(map(sparse_detector.compute_score, rates.numpy())) == pytest.approx(expected.tolist(), abs=1e-3)
