"""Resolves the `device` option. It does not import Lightning, so commands that do not train can use it."""

import os

import torch

from ..errors import EventSSLError, Parameter


def select_device(name: str) -> torch.device:
    """Return the device called `name`, or for "auto" a GPU if there is one. Each local process gets a different GPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        if device.type not in ("cpu", "cuda", "mps"):
            raise RuntimeError("it is not cpu, cuda or mps")
        if device.type == "cuda" and device.index is None:
            local_rank = int(os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or 0)
            device = torch.device("cuda", local_rank % max(1, torch.cuda.device_count()))
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        cause = str(error).splitlines()[0][:120]
        raise EventSSLError(f"cannot use the device {name!r} ({cause}); try ", Parameter("device", "cpu")) from None
    return device
