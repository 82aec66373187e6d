from eventssl.data.framing import Framing


class InMemoryClipDataset:
    """A `ClipDataset` of `counts` [clips, T, 2, side, side], with only the members of the protocol."""

    def __init__(self, counts):
        self._counts = counts
        self.framing = Framing(steps=counts.shape[1], size=counts.shape[-1], bins_per_step=1)

    def __len__(self):
        return len(self._counts)

    def load_batch(self, indices, device):
        return self._counts[indices].to(device)

    def to_device(self, device):
        return self
