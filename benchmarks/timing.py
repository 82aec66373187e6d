"""Timing, memory readings and the rows of the result table."""

import statistics
import time
from pathlib import Path
from typing import NamedTuple

import torch


class TableRow(NamedTuple):
    workload: str
    eventssl: str
    peers: str = ""
    ratio: str = ""

    def __str__(self):
        return f"| {' | '.join(self)} |"


TABLE_HEADER = "| work | eventssl | peer | ratio |\n|---|---|---|---|"


def measure_seconds(function):
    """Return the wall time of one call, including the GPU work that it queues."""
    synchronize = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    synchronize()
    start = time.perf_counter()
    function()
    synchronize()
    return time.perf_counter() - start


def time_interleaved(contenders, budget_s=10):
    """Return each contender's median seconds. After a warm-up, they alternate for three rounds or `budget_s`.

    `contenders` maps names to functions, and one name is "eventssl". A peer that is a quarter slower than the fastest
    peer is not run again.
    """
    for function in contenders.values():
        function()
    times = {name: [] for name in contenders}
    while len(times["eventssl"]) < 3 or sum(map(sum, times.values())) < budget_s:
        for name, function in contenders.items():
            times[name].append(measure_seconds(function))
        cutoff_s = 1.25 * min(min(values) for name, values in times.items() if name != "eventssl")
        contenders = {
            name: function for name, function in contenders.items() if name == "eventssl" or min(times[name]) < cutoff_s
        }
    return {name: statistics.median(values) for name, values in times.items()}


def build_timing_row(workload, times, decimals=1):
    """Return a row with eventssl's time, each peer's, and the speed-up over the fastest peer."""
    peers = sorted((seconds, name) for name, seconds in times.items() if name != "eventssl")
    return TableRow(
        workload,
        f"{times['eventssl'] * 1e3:,.{decimals}f} ms",
        ", ".join(f"{seconds * 1e3:,.{decimals}f} ms {name}" for seconds, name in peers),
        f"{peers[0][0] / times['eventssl']:.1f}x",
    )


def read_resident_bytes(field="VmRSS", process_id="self"):
    """Read a memory field of Linux's /proc/PID/status. VmHWM is the peak."""
    lines = Path(f"/proc/{process_id}/status").read_text().splitlines()
    return next((int(line.split()[1]) * 1024 for line in lines if line.startswith(field + ":")), 0)
