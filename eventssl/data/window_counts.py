"""Counts of the windows of each file that are used and left out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..console import format_name_list
from ..events.read import get_recording_source_path
from ..results import WindowSummary
from .clips.store import ClipStore
from .plan import DatasetUsagePlan
from .recording import Recording


class WindowUsageByFile:
    """The numbers of used and of all windows by file path, given the `event_ranges` [N, 3] of `recordings`."""

    def __init__(self, recordings: Sequence[Recording], event_ranges: np.ndarray, clips: ClipStore) -> None:
        self._window_ms = clips.framing.window_ms or 0
        self._used = Counter(
            get_recording_source_path(recordings[index].source) for index in clips.table["recording"].tolist()
        )
        self._total = Counter[str]()
        for index in clips.report.framed_indices:
            starts_us = clips.framing.get_window_starts(*event_ranges[index, 1:].tolist())
            self._total[get_recording_source_path(recordings[index].source)] += len(starts_us)

    def to_summary(self) -> WindowSummary:
        unused_count = (self._total - self._used).total()
        return {"window_ms": self._window_ms, "used": self._used.total(), "left_out": unused_count}

    def format_window_usage_note(self, has_max_windows: bool) -> str:
        """Return the totals, and the files with the largest fractions of unused windows."""
        note = f"{self._used.total():,} of {self._total.total():,} windows of {self._window_ms:g} ms are used."
        fractions = Counter({path: count / self._total[path] for path, count in (self._total - self._used).items()})
        files = [f"{fraction:.0%} of {path.rpartition('/')[2]}" for path, fraction in fractions.most_common()]
        reason = "Idle, or beyond --max-windows" if has_max_windows else "Idle"
        return f"{note} {reason}: {format_name_list(files)}." if files else note

    def annotate_plan_with_window_counts(self, plan: DatasetUsagePlan) -> DatasetUsagePlan:
        """Return `plan` with the window counts beside each used file."""
        roles = dict(plan.roles)
        for path, total in self._total.items():
            if roles.get(path) == ("used", ""):
                roles[path] = "used", f"{self._used[path]} of {total} windows"
        return replace(plan, roles=roles)
