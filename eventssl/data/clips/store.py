"""`ClipStore`: cached clips that can be selected, pooled and loaded as batches on any device."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from ..arrays import copy_to_device, sample_fixed_indices
from ..framing import Framing
from ..geometry import SensorGeometry
from ..provenance import ClipActivity, count_sensor_pixels
from .report import EMPTY_REPORT, DatasetReadReport

# The maximum number of pixels in all frames of an inference batch. On a CPU, activations then stay in the cache.
_MAX_BATCH_PIXELS_CPU = 400_000
_MAX_BATCH_PIXELS_GPU = 8_000_000
_GPU_BYTES_PER_PIXEL = 6000  # ResNet-19, which needs the most memory, uses 2,300
_CLIPS_PER_UPLOAD = 256  # it bounds the host memory that `to_device` uses
_ACTIVITY_SAMPLE_SIZE = 1000
# The fractions of a class's whole clips, or of its windows, that must have a subject. A labelled span may have pauses.
_MIN_SUBJECT_FRACTION_OF_CLIPS = 0.99
_MIN_SUBJECT_FRACTION_OF_WINDOWS = 0.75
# A clip's entries are `shards[shard][offset : offset + entry_count]`. The next three fields are its event range, and
# `box` is the x, y, width and height of its subject in sensor pixels, or zeros.
CLIP_DTYPE = np.dtype(
    [(name, np.int64) for name in ("recording", "shard", "offset", "entry_count", "digest", "start_us", "stop_us")]
    + [("box", np.int16, 4)]
)


class _SparseCountLayout(NamedTuple):
    """The mapping from cache entries to the cells of a batch."""

    count_bits: int
    cells_per_bin: int
    merge_factor: int  # the number of cached bins that are summed into each output bin


def _scatter_sparse_counts(entries: Tensor, entry_counts: Tensor, layout: _SparseCountLayout, counts: Tensor) -> None:
    """Add the concatenated `entries` of B clips, of lengths `entry_counts` [B], to `counts` [B, cells]."""
    cells = entries >> layout.count_bits
    if layout.merge_factor > 1:
        bins = cells // (layout.merge_factor * layout.cells_per_bin)
        cells = bins * layout.cells_per_bin + cells % layout.cells_per_bin
    clip_offsets = torch.arange(0, counts.numel(), counts.shape[1], device=counts.device)
    index = clip_offsets.repeat_interleave(entry_counts, output_size=len(entries))  # the size avoids a host sync
    counts.view(-1).scatter_add_(0, index.add_(cells), (entries & (1 << layout.count_bits) - 1).add_(1).float())


@numba.njit(cache=True, nogil=True, boundscheck=True)
def _scatter_sparse_counts_on_cpu(
    entries: ndarray, entry_counts: ndarray, layout: _SparseCountLayout, counts: ndarray
) -> None:
    """Do as `_scatter_sparse_counts` does, several times faster than torch on a CPU."""
    offset = 0
    cells_per_bin = np.uint32(layout.cells_per_bin)
    merge_factor = np.uint32(layout.merge_factor)
    for clip in range(len(entry_counts)):
        clip_counts = counts[clip]
        for entry in entries[offset : offset + entry_counts[clip]]:
            cell = np.uint32(entry >> layout.count_bits)
            if merge_factor > 1:
                cell = np.uint32(cell // cells_per_bin // merge_factor * cells_per_bin + cell % cells_per_bin)
            clip_counts[cell] += (entry & (1 << layout.count_bits) - 1) + 1
        offset += entry_counts[clip]


@dataclass(frozen=True)
class ClipStore:
    """The clips of some recordings, as a `ClipDataset`. Without windows, each recording has at most one clip.

    Attributes:
        framing: the settings that the clips were counted with.
        shards: sparse int32 entries by shard ID: read-only memory maps, or one tensor after `to_device`.
        table: a row of `CLIP_DTYPE` for each clip.
        report: what `build_clip_store` found in the files.
    """

    framing: Framing
    shards: Mapping[int, Any]
    table: ndarray
    report: DatasetReadReport = EMPTY_REPORT

    @classmethod
    def from_stores(cls, stores: Sequence["ClipStore"]) -> "ClipStore":
        """Concatenate `stores`, offsetting the recording indices of each by the `recording_count` of those before."""
        table = np.concatenate([store.table for store in stores])
        offsets = np.cumsum([0, *(store.recording_count for store in stores[:-1])])
        table["recording"] += np.repeat(offsets, [len(store) for store in stores])
        shards = {shard_id: shard for store in stores for shard_id, shard in store.shards.items()}
        return cls(stores[0].framing, shards, table)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def recording_count(self) -> int:
        """One more than the largest recording index."""
        return int(self.table["recording"].max(initial=-1)) + 1

    @property
    def event_ranges(self) -> ndarray:
        """The event range [clips, 3] of each clip."""
        return np.stack([self.table[name] for name in ("digest", "start_us", "stop_us")], 1)

    @property
    def has_subject(self) -> ndarray:
        """Whether a subject was found in each clip. It is false for all of them without `framing.find_subject`."""
        return self.table["box"][:, 2] > 0

    def drop_clips(self, mask: ndarray) -> "ClipStore":
        """Return the clips for which `mask` [clips] is False."""
        return replace(self, table=self.table[~mask])

    def with_empty_clips(self, recording_indices: ndarray) -> "ClipStore":
        """Add a clip without events for each of `recording_indices`, which have none, and sort by recording."""
        empty = np.zeros(len(recording_indices), CLIP_DTYPE)
        empty["recording"] = recording_indices
        table = np.concatenate([self.table, empty])
        shards = {0: np.empty(0, np.int32), **self.shards}
        return replace(self, shards=shards, table=table[np.argsort(table["recording"], kind="stable")])

    def select_recordings(self, recording_indices: ndarray) -> "ClipStore":
        """Return the clips of the recordings at `recording_indices`, which are re-indexed from 0 in that order."""
        new_indices = np.full(max(self.recording_count, recording_indices.max(initial=0) + 1), -1)
        new_indices[recording_indices] = np.arange(len(recording_indices))
        table = self.table[new_indices[self.table["recording"]] >= 0]
        table["recording"] = new_indices[table["recording"]]
        return replace(self, table=table[np.argsort(table["recording"], kind="stable")])

    def limit_recordings_by_clip_count(self, recording_indices: ndarray, max_clips: int) -> ndarray:
        """Return the shortest prefix of `recording_indices` that has at least `max_clips` clips, or all of it."""
        clip_counts = np.bincount(self.table["recording"])[recording_indices]
        return recording_indices[clip_counts.cumsum() - clip_counts < max_clips]

    def select_clips(self, indices: ndarray) -> "ClipStore":
        """Return the clips at `indices`, each as a separate recording."""
        table = self.table[indices]
        table["recording"] = np.arange(len(table))
        return replace(self, table=table)

    def sample_clips(self, max_count: int) -> "ClipStore":
        """Return at most `max_count` clips, each as a separate recording, in a random order with a fixed seed."""
        return self.select_clips(sample_fixed_indices(len(self), max_count))

    def sample_clips_in_order(self, max_count: int) -> "ClipStore":
        """Return the clips of `sample_clips` in their original order."""
        return self.select_clips(np.sort(sample_fixed_indices(len(self), max_count)))

    def get_sparse_counts(self, indices: ndarray | slice) -> list[Any]:
        """Return a view of the entries of each clip at `indices`."""
        locations = self.table[["shard", "offset", "entry_count"]][indices].tolist()
        return [self.shards[shard_id][offset : offset + count] for shard_id, offset, count in locations]

    def count_events_per_clip(self) -> ndarray:
        """Return the number of events in each clip."""
        count_mask = (1 << self.framing.count_field_bit_width) - 1
        return np.array(
            [(entries & count_mask).sum() + len(entries) for entries in self.get_sparse_counts(slice(None))]
        )

    def to_device(self, device: torch.device) -> "ClipStore":
        """Return the clips resident on a CUDA `device` if they fit in a quarter of its free memory, or else `self`."""
        offsets = np.cumsum(np.append(0, self.table["entry_count"]))
        if device.type != "cuda" or 4 * offsets[-1] > torch.cuda.mem_get_info(device)[0] / 4:
            return self
        shard = torch.empty(offsets[-1], dtype=torch.int32, device=device)
        for start in range(0, len(self), _CLIPS_PER_UPLOAD):
            entries = np.concatenate(self.get_sparse_counts(slice(start, start + _CLIPS_PER_UPLOAD)))
            shard[offsets[start] : offsets[start] + len(entries)] = torch.from_numpy(entries)
        table = self.table.copy()
        table["shard"] = 0
        table["offset"] = offsets[:-1]
        return replace(self, shards={0: shard}, table=table)

    def load_batch(self, indices: ndarray, device: torch.device | None = None, bin_count: int | None = None) -> Tensor:
        """Return the float32 event counts [B, bins, 2, H, W] of the clips at `indices`, without a host sync.

        Args:
            indices: clip indices [B].
            device: by default, the CPU.
            bin_count: sum the cached bins into this many, which must divide their number. By default, keep them.
        """
        cached_bins, *bin_shape = self.framing.shape
        bin_count = bin_count or cached_bins
        layout = _SparseCountLayout(
            self.framing.count_field_bit_width, self.framing.clip_cell_count // cached_bins, cached_bins // bin_count
        )
        clip_entries = self.get_sparse_counts(indices)
        entry_counts = self.table["entry_count"][indices]
        shape = len(clip_entries), bin_count * layout.cells_per_bin
        if device is None or device.type == "cpu":
            counts = torch.from_numpy(np.zeros(shape, np.float32))  # numpy requests huge pages, and torch does not
            _scatter_sparse_counts_on_cpu(np.concatenate(clip_entries), entry_counts, layout, counts.numpy())
        else:
            is_resident = isinstance(clip_entries[0], Tensor)
            entries = torch.cat(clip_entries) if is_resident else copy_to_device(np.concatenate(clip_entries), device)
            counts = torch.zeros(shape, device=device)
            _scatter_sparse_counts(entries, copy_to_device(entry_counts, device), layout, counts)
        return counts.view(-1, bin_count, *bin_shape)

    def load_frames(self, indices: ndarray, device: torch.device | None = None) -> Tensor:
        """Return the event counts [B, T, 2, H, W] of the clips at `indices`, as an encoder takes them."""
        return self.load_batch(indices, device, self.framing.steps)

    def iterate_batch_indices(self, device: torch.device) -> Iterator[ndarray]:
        """Yield all clip indices in order, in batches of a size that suits inference on `device`."""
        clip_pixels = self.framing.clip_cell_count // self.framing.bins_per_step // 2
        max_pixels = _MAX_BATCH_PIXELS_CPU if device.type == "cpu" else _MAX_BATCH_PIXELS_GPU
        if device.type == "cuda":
            max_pixels = min(max_pixels, torch.cuda.get_device_properties(device).total_memory // _GPU_BYTES_PER_PIXEL)
        batch_size = max(1, max_pixels // clip_pixels)
        for start in range(0, len(self), batch_size):
            yield np.arange(start, min(start + batch_size, len(self)))


def measure_clip_activity(stores: Iterable[ClipStore], geometry: SensorGeometry) -> ClipActivity:
    """Return the activity of the least active among `stores`, such as classes or datasets."""
    samples = [store.sample_clips(_ACTIVITY_SAMPLE_SIZE) for store in stores if len(store)]
    sparsest = min(samples, key=lambda sample: np.median(sample.count_events_per_clip()))
    length_us = np.median(sparsest.table["stop_us"] - sparsest.table["start_us"])
    min_fraction = _MIN_SUBJECT_FRACTION_OF_WINDOWS if sparsest.framing.window_ms else _MIN_SUBJECT_FRACTION_OF_CLIPS
    return ClipActivity(
        events=np.median(sparsest.count_events_per_clip()),
        length_us=length_us,
        pixels=count_sensor_pixels(geometry),
        has_subjects=all(sample.has_subject.mean() >= min_fraction for sample in samples),
    )
