import torch
from torch.nn.functional import cosine_similarity

from eventssl import build_encoder
from eventssl.models.readout import SCALINGS

FRAMES = torch.poisson(torch.full((4, 3, 2, 33, 35), 0.3), torch.Generator().manual_seed(0))


def test_scaling_is_robust_to_density_hot_pixels_and_empty_frames():
    encoder = build_encoder("small").calibrate([FRAMES])
    hot_pixel_frames = FRAMES.clone()
    hot_pixel_frames[:, :, 0, 3, 3] = 3000
    assert cosine_similarity(encoder(FRAMES * 100), encoder(FRAMES)).min() > 0.999
    assert encoder.scaled(hot_pixel_frames).max() == 4
    assert torch.allclose(encoder.scaled(hot_pixel_frames)[:, :, 1], encoder.scaled(FRAMES)[:, :, 1], rtol=0.1)
    assert encoder(FRAMES * 0).isfinite().all()


def test_density_scaling_keeps_the_input_of_a_thinned_frame_within_a_factor_of_two():
    frames = (torch.rand(1, 1, 2, 64, 64) < 0.2).float()
    thinned = frames * (torch.rand(frames.shape) < 1 / 8)
    scale_counts = SCALINGS["density"].scale_counts
    assert 0.5 < scale_counts(thinned).sum() / scale_counts(frames).sum() < 0.65
    assert not scale_counts(0 * frames).any()
