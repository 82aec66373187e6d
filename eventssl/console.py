"""Progress bars and log messages. They go to stderr, so that stdout holds only the result."""

import os
import re
from collections.abc import Sequence

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_MAX_LISTED_NAMES = 5


def escape_control_characters(text: str) -> str:
    """Escape the characters that a terminal would interpret or cannot encode. Newlines are kept."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def format_count_with_noun(count: int, noun: str) -> str:
    """Return text such as `1 file` or `1,200 files`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_name_list(names: Sequence[str]) -> str:
    """Join the first five names with commas, and count the rest."""
    text = ", ".join(names[:_MAX_LISTED_NAMES])
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text


def is_main_process() -> bool:
    """Return whether this process has global rank 0, and so logs and writes results.

    The launcher's environment variables decide, so the answer is valid before a process group exists.
    """
    if "TORCHELASTIC_RUN_ID" in os.environ:  # torchrun assigns its own ranks, also inside srun
        return os.environ["RANK"] == "0"
    return not any(int(os.environ.get(name) or 0) for name in ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID"))


def log_info(message: str) -> None:
    """Print `message` to stderr, in the main process only."""
    if is_main_process():
        console.print(escape_control_characters(message))


def create_progress_bar() -> Progress:
    """Return a transient progress bar, which is disabled unless the main process writes to a terminal."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(20),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=2,
        disable=not (console.is_terminal and is_main_process()),
    )
