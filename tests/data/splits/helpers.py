"""Shortcuts for the tests of the splits stage."""

import numpy as np

from eventssl.data.annotations.result import Annotations
from eventssl.data.discovery.manifest import Manifest
from eventssl.data.framing import Framing
from eventssl.data.provenance import TrainingProvenance
from eventssl.data.settings import DataSettings
from eventssl.data.splits.assign import assign_splits


def split_recordings(recordings, **settings):
    """Return the `Splits` that an untrained encoder gets for `recordings`, whose files need not exist."""
    annotations = Annotations(tuple(recordings))
    return assign_splits(Manifest("d"), annotations, TrainingProvenance(), DataSettings(**settings), Framing())


def format_label_table(spans_by_file, selection=slice(None)):
    """Return the CSV text of the spans of `factories.write_long_recordings` that `selection` indexes."""
    rows = [f"{file},{label},{start},{end}" for file, spans in spans_by_file.items() for start, end, label in spans]
    return "\n".join(["file,label,start_s,end_s", *np.array(rows)[selection]])
