"""The result of the splits stage."""

from collections.abc import Sequence
from typing import NamedTuple

from ...events.stream import DataInterpretationDecision
from ..recording import Recording


class Splits(NamedTuple):
    """Every recording of a dataset with its split, and how the splits were made."""

    recordings: Sequence[Recording]  # a file that is split in time has been replaced by its spans
    decisions: Sequence[DataInterpretationDecision] = ()
    notes: Sequence[str] = ()
    has_temporal_split: bool = False  # some file has spans in both the training and the test split
    is_inherited: bool = False  # the test split follows the encoder's provenance, and differs from the default one
    has_holdout: bool = False  # the encoder's held-out set includes some of this data
