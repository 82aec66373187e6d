"""The result of `export`."""

from typing import Any

from typing_extensions import TypedDict

from .common import CommandOutput


class ModelMetadata(TypedDict):
    framing: dict[str, Any]  # the settings that make the model's input
    scaling: str  # of the counts
    stack: int  # frames per step of the network
    classes: list[str]  # the head's, if its task has classes
    task: str | None  # None for an encoder without a head
    head: dict[str, Any]  # the head's settings, such as the names of its outputs


class ExportResult(CommandOutput, ModelMetadata):
    format: str  # of the file
    relative_error: float  # of its outputs, against the original's
    agreement: float  # the fraction of clips that keep their class, or whose features stay nearest their own
    checked_on: str  # which clips
