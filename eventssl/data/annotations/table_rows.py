"""Matching the rows of label tables to event sources, and applying their values to the recordings."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from ...errors import EventSSLError, Message, Parameter
from ...events.read import RecordingSource
from ..discovery.manifest import NonEventFileInventory
from ..recording import Recording, Span
from .gaps import fill_gaps_with_unlabelled_spans
from .source_names import SourceNameLookup
from .table import LabelTable, TableRow

MatchedRow = tuple[LabelTable, TableRow, RecordingSource]


class RowMatches(NamedTuple):
    matched: list[MatchedRow]  # each row, with each source that it names
    external: list[
        tuple[LabelTable, TableRow]
    ]  # the rows of files that are outside the dataset, excluded or unreadable
    errors: list[Message]  # one for each other row
    notes: list[str]


def _describe_unmatched_row(table: LabelTable, row: TableRow, inventory: NonEventFileInventory) -> list[Message]:
    """Return an error message for `row`, or none if a setting excludes its file or the file is already a problem."""
    path = posixpath.normpath(posixpath.join(table.base_directory.as_posix(), row.file.replace("\\", "/")))
    if path in inventory.excluded or path.partition("::")[0] in inventory.excluded or path in inventory.problems:
        return []
    reason = inventory.skipped.get(path)
    advice = Message("it is skipped, because ", reason) if reason else "give its path from this file's directory"
    return [Message(f"{table.format_location(row)}: there is no recording {row.file[:200]!r}; ", advice)]


def _resolve_split_conflicts(rows: list[MatchedRow]) -> tuple[list[MatchedRow], list[str]]:
    """Drop the validation rows of recordings that are also listed as test, and return the others with any note.

    Raises:
        EventSSLError: a recording is listed in both the training and the test split.
    """
    test_rows = {
        (source, row.span): (table, row)
        for table, row, source in rows
        if "split" in table.fields and row.split == "test"
    }
    kept = []
    overlap_counts = Counter[tuple[Path, Path]]()
    for table, row, source in rows:
        if "split" not in table.fields or row.split not in ("train", "val") or (source, row.span) not in test_rows:
            kept.append((table, row, source))
            continue
        test_table, test_row = test_rows[source, row.span]
        if row.split == "train":
            raise EventSSLError(
                f"{row.file!r} is listed twice: as train in {table.format_location(row)}, and as test in "
                f"{test_table.format_location(test_row)}. Keep it in one split; if these are several folds, keep one"
            )
        overlap_counts[table.path, test_table.path] += 1
    return kept, [
        f"Recordings that are validation in {val_path} and test in {test_path} are only tested: {count:,}."
        for (val_path, test_path), count in overlap_counts.items()
    ]


def match_label_rows_to_sources(
    tables: Iterable[LabelTable], root: Path, index: SourceNameLookup, inventory: NonEventFileInventory
) -> RowMatches:
    """Match each row of `tables` to the sources that it names.

    A table above `root` also lists files outside the dataset, so its unmatched rows are not errors.
    """
    matched = []
    external = []
    errors = []
    for table in tables:
        is_above_root = table.base_directory in root.parents
        find_sources = cache(partial(index.find_sources_by_name, directory=table.base_directory))
        for row in table.rows:
            try:
                sources = find_sources(row.file)
            except ValueError as error:
                raise EventSSLError(f"{table.format_location(row)}: {error}") from None
            matched += [(table, row, source) for source in sources]
            row_errors = [] if sources or is_above_root else _describe_unmatched_row(table, row, inventory)
            errors += row_errors
            if not (sources or row_errors):
                external.append((table, row))
    matched, notes = _resolve_split_conflicts(matched)
    return RowMatches(matched, external, errors, notes)


def _apply_label_row(file: Recording, table: LabelTable, row: TableRow) -> Recording:
    """Return `file` with the values of `row`. A row may not move a file out of the test split."""
    split = row.split if "split" in table.fields else None
    if file.split == "test" and split not in (None, "test"):
        raise EventSSLError(
            f"{table.format_location(row)}: it puts {file.name} in {split}, and its directory or a list puts "
            "it in test. Correct one, or give ",
            Parameter("folders", "DIRECTORY=plain"),
            " if the directory's name does not denote a split",
        )
    file = file._replace(
        label=row.label if "label" in table.fields else file.label,
        target=row.target if "label" in table.fields else file.target,
        group=row.group or file.group,
        split=split or file.split,
    )
    return file.with_span(row.span) if row.span else file


def _list_file_recordings(file: Recording, listed: dict[Span | None, Recording]) -> Iterable[Recording]:
    """Return the instants of `file` in time order or, if it has none, its `listed` spans and the gaps between them."""
    instants = sorted(span for span in listed if span and span.is_instant)
    return [listed[span] for span in instants] or fill_gaps_with_unlabelled_spans(file, listed.values())


def apply_label_rows(files: list[Recording], matched_rows: list[MatchedRow]) -> list[Recording]:
    """Return the recordings of `files` as `matched_rows` annotate them.

    Tables that give only splits or groups apply first, to whole files. A file that no row names stays as it is, and
    the time between the spans of a file becomes unlabelled recordings.
    """
    whole_files = {file.source: file for file in files}
    spans: dict[RecordingSource, dict[Span | None, Recording]] = defaultdict(dict)
    for table, row, source in matched_rows:
        if not table.fields & {"label", "span"}:
            whole_files[source] = _apply_label_row(whole_files[source], table, row)
    for table, row, source in matched_rows:
        if table.fields & {"label", "span"}:
            recording = _apply_label_row(whole_files[source], table, row)
            if spans[source].setdefault(row.span, recording) != recording:
                known_label = spans[source][row.span].label
                has_two_labels = known_label and recording.label and known_label != recording.label
                raise EventSSLError(
                    f"{table.format_location(row)}: {recording.name} is listed twice, with different values",
                    *(
                        (". If it has several classes, give ", Parameter("task", "multilabel"))
                        if has_two_labels
                        else ()
                    ),
                )
    return [
        recording
        for source, file in whole_files.items()
        for recording in (_list_file_recordings(file, spans[source]) if source in spans else [file])
    ]
