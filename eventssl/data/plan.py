"""A dataset's plan: the role of each file, and each decision with its evidence. Runs store it; `inspect` shows it."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..console import format_count_with_noun
from ..errors import Message
from ..events.read import get_recording_source_path
from ..events.stream import DataInterpretationDecision
from ..results import DatasetDecisionsSummary, FileCounts
from .dataset import Dataset

FileStatus = Literal["used", "passed over", "problem"]


class FileUsageRow(NamedTuple):
    """One row of a run's `files.csv`."""

    file: str  # relative to the dataset's directory
    role: FileStatus
    reason: str = ""


@dataclass(frozen=True)
class DatasetUsagePlan:
    root: str | None  # `Manifest.root`
    roles: dict[str, tuple[FileStatus, str]]  # by absolute path, each file's role and the reason for it
    decisions: list[DataInterpretationDecision]

    @property
    def files(self) -> list[FileUsageRow]:
        """An entry for each file, sorted by path."""
        return [
            FileUsageRow(path.rpartition("/")[2] if path == self.root else path.removeprefix(f"{self.root}/"), *role)
            for path, role in sorted(self.roles.items())
        ]

    @property
    def file_counts_by_role(self) -> FileCounts:
        role_counts = Counter(role for role, _ in self.roles.values())
        return {
            "found": len(self.roles),
            "used": role_counts["used"],
            "passed_over": role_counts["passed over"],
            "problems": role_counts["problem"],
        }

    def to_summary(self) -> DatasetDecisionsSummary:
        return {"files": self.file_counts_by_role, "decisions": [decision._asdict() for decision in self.decisions]}


def format_file_counts(counts: FileCounts) -> str:
    return (
        f"{format_count_with_noun(counts['found'], 'file')}: {counts['used']:,} used, "
        f"{counts['passed_over']:,} passed over, {counts['problems']:,} with problems"
    )


def assign_file_roles(
    dataset: Dataset, used_paths: Collection[str], problems: Mapping[str, str | Message]
) -> dict[str, tuple[FileStatus, str]]:
    """Return the role of every file of `dataset` by path, with the reason for it.

    Args:
        used_paths: the files of the recordings that the command uses.
        problems: by path, the error for each of those files that could not be read.
    """
    inventory = dataset.manifest.inventory
    roles: dict[str, tuple[FileStatus, str]] = {
        path: ("used", "") if path in used_paths else ("passed over", "it has no label")
        for path in (get_recording_source_path(recording.source) for recording in dataset.recordings)
    }
    roles |= {
        path: ("used", "it gives labels or a split")
        if path in dataset.annotations.tables
        else ("passed over", Message(dataset.annotations.skipped_tables.get(path, reason)).format_for_cli())
        for path, reason in inventory.skipped.items()
    }
    roles |= {
        path: ("problem", Message(message).format_for_cli().removeprefix(f"{path}: "))
        for path, message in {**inventory.problems, **problems}.items()
    }
    for bag, files in inventory.bags.items():
        roles |= dict.fromkeys(files, roles.pop(bag))
    return roles
