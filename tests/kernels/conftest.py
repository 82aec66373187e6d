import pytest
import torch


@pytest.fixture(autouse=True)
def multiple_threads():
    """Use at least two threads, so that the tests cover how the kernels divide their work."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(max(2, thread_count))
    yield
    torch.set_num_threads(thread_count)
