import torch

from eventssl.kernels import dispatch


def test_cuda_falls_back_to_the_reference_backend_without_a_compiler(monkeypatch, capsys):
    def raise_compiler_error(device):
        raise RuntimeError("Failed to find C compiler")

    monkeypatch.setattr(dispatch, "_launch_triton_test_kernel", raise_compiler_error)
    monkeypatch.setattr(dispatch, "find_spec", bool)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    assert dispatch.get_kernel_backend(torch.device("cuda", 99)) == "reference"
    assert "Failed to find C compiler" in capsys.readouterr().err
