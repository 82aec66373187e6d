"""Selection of the text files that give a dataset's labels or splits. An uncertain candidate is reported."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ...errors import EventSSLError, Message, Parameter
from ...events.read import get_recording_source_path
from ..discovery.scan import LABEL_FILE_NAMES, OUTPUT_FILE_REASON
from ..settings import NO_LABEL_FILE, WITHHELD_LABEL_FILE, DataSettings, get_configured_directory_role
from ..targets import CLASS_LABEL_TASKS
from .column_roles import find_file_column
from .file_lists import read_file_list
from .label_table import find_label_table_header, read_label_table, require_label_table
from .recording_tables import read_recording_table
from .source_names import SourceNameLookup
from .structured_files import STRUCTURED_SUFFIXES, read_structured_table
from .table import LabelTable
from .table_cells import MAX_TABLE_BYTES, TableHeader, read_text_head
from .table_columns import is_label_table_header
from .table_names import has_conventional_table_name, parse_stem_split

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".lst", ".list", *STRUCTURED_SUFFIXES)
_FILE_COLUMN_WORD = re.compile(r"file|path|recording|clip|video|sample|sequence|image|name|\bid\b", re.IGNORECASE)
_HEAD_LENGTH = 1 << 13  # characters
_DOCUMENT_HEAD_LENGTH = 1 << 16
_LABEL_STEMS = ("label", "labels")
_DISABLE_TABLES = Parameter("label_file", NO_LABEL_FILE)


def _build_skip_option(path: Path) -> Parameter:
    return Parameter("folders", f"{path.name}=skip")


def _is_structured(path: Path) -> bool:
    return path.suffix.lower() in STRUCTURED_SUFFIXES


def _matches_class_directories(table: LabelTable, index: SourceNameLookup) -> bool:
    """Return whether the labels of `table` correspond one to one to the directories of the files that it lists."""
    pairs = set()
    for row in table.rows:
        with suppress(ValueError):
            sources = index.find_sources_by_name(row.file, table.base_directory)
            pairs |= {(row.label, get_recording_source_path(source).rpartition("/")[0]) for source in sources}
    is_one_to_one = all(len(set(values)) == len(pairs) for values in zip(*pairs, strict=True))
    return "span" not in table.fields and table.task == "classification" and len(pairs) > 1 and is_one_to_one


class LabelTableSelection:
    """The label tables that apply to the directory or file `root`, which the constructor selects and reads.

    The order is `settings.label_file`, then `candidate_paths`, and, if neither gives a table, the nearest ancestor
    of `root` that has one, so that a subdirectory of a dataset is annotated as the whole dataset is.

    Args:
        has_classes: class directories or the registry label the recordings. They then take precedence over targets,
            except for those of `settings.task` and of a table that can only be meant as targets.

    Attributes:
        tables: the selected tables.
        skipped_tables: by path, the reason why a valid table is not used.
        ambiguities: an error message for each file that may be meant as a table, and is not used.
        unused_paths: the `candidate_paths` that none of these accounts for.
    """

    def __init__(
        self,
        root: Path,
        candidate_paths: tuple[str, ...],
        index: SourceNameLookup,
        settings: DataSettings,
        has_classes: bool,
    ) -> None:
        self._root = root
        self._index = index
        self._settings = settings
        self._prefers_classes = has_classes if settings.task is None else settings.task in CLASS_LABEL_TASKS
        self._read_errors: list[Message] = []  # They matter only if no other table gives the labels and the splits.
        self._reported_paths: set[Path] = set()
        self.tables: list[LabelTable] = []
        self.unused_paths: list[Path] = []
        self.skipped_tables: dict[str, str] = {}
        self.ambiguities: list[Message] = []
        if settings.label_file == WITHHELD_LABEL_FILE:
            self.ambiguities.append(
                Message(
                    "the encoder was trained on it with ",
                    Parameter("label_file"),
                    "; give that again, or ",
                    _DISABLE_TABLES,
                )
            )
        elif settings.label_file and settings.label_file != NO_LABEL_FILE:
            path = Path(settings.label_file)
            table = (
                read_structured_table(path, index, settings, self._prefers_classes)
                if _is_structured(path)
                else require_label_table(path, settings, self._prefers_classes)
            )
            self.tables.append(table._replace(base_directory=self._infer_base_directory(table)))
        if root.is_dir() and settings.label_file != NO_LABEL_FILE:
            paths = list(filter(self._is_not_skipped, map(Path, candidate_paths)))
            self._select_label_tables([path for path in paths if path.suffix.lower() in _TABLE_SUFFIXES])
            self._search_ancestors_for_tables()
            self.unused_paths = self._list_unused_paths(paths)
        if not (self.has_labels and any("split" in table.fields for table in self.tables)):
            self.ambiguities += self._read_errors

    @property
    def has_labels(self) -> bool:
        return any("label" in table.fields for table in self.tables)

    def _is_not_skipped(self, path: Path) -> bool:
        if get_configured_directory_role(path.parts, self._settings) == "skip":
            self.skipped_tables[path.as_posix()] = "data.folders skips it"
        return path.as_posix() not in self.skipped_tables

    def _list_unused_paths(self, paths: list[Path]) -> list[Path]:
        """A file with the stem of a selected table, such as the spreadsheet that it was saved from, counts as used."""
        used_stems = {table.path.with_suffix("") for table in self.tables}
        return [
            path
            for path in paths
            if path.with_suffix("") not in used_stems and path not in self._reported_paths
            if path.as_posix() not in self.skipped_tables and path.name.lower() not in LABEL_FILE_NAMES
        ]

    def _infer_base_directory(self, table: LabelTable) -> Path:
        """Return the directory from which most of the first paths in `table` exist. The table may be kept anywhere."""
        data_directory = self._root if self._root.is_dir() else self._root.parent
        names = [row.file.replace("\\", "/") for row in table.rows[:20]]
        return max(
            (data_directory, table.base_directory, *data_directory.parents),
            key=lambda directory: sum(os.path.isfile(directory / name) for name in names),  # noqa: PTH113
        )

    def _search_ancestors_for_tables(self) -> None:
        for directory in self._root.parents:
            if self.tables:
                return
            with suppress(OSError):
                names = sorted(name for name in os.listdir(directory) if name.lower().endswith(_TABLE_SUFFIXES))  # noqa: PTH208
                paths = [directory / name for name in names]
                self._select_label_tables([path for path in paths if self._is_ancestor_table(path)])

    def _is_ancestor_table(self, path: Path) -> bool:
        if not has_conventional_table_name(path, for_targets=not self._prefers_classes):
            return False
        return path.is_file() and self._is_not_skipped(path) and self._is_table_of_dataset(path)

    def _is_table_of_dataset(self, path: Path) -> bool:
        head = read_text_head(path, _DOCUMENT_HEAD_LENGTH if _is_structured(path) else _HEAD_LENGTH)
        header = (
            None if _is_structured(path) else find_label_table_header(head, self._settings, not self._prefers_classes)
        )
        return self._contains_source_name(path, head, header)

    def _select_label_tables(self, paths: list[Path]) -> None:
        """Select among `paths`. Beside `labels.csv` or `settings.label_file`, a table only adds splits and groups."""
        if self._settings.label_file is None:
            self.tables += [
                require_label_table(path, self._settings, self._prefers_classes)
                for path in paths
                if path.name.lower() in LABEL_FILE_NAMES
            ]
        has_labels = self.has_labels
        has_splits = any("split" in table.fields for table in self.tables)
        selected_paths = {table.path for table in self.tables}
        other_paths = (
            path for path in paths if path not in selected_paths and path.name.lower() not in LABEL_FILE_NAMES
        )
        for table in filter(None, (self._read_candidate_label_table(path, has_labels) for path in other_paths)):
            added_fields = table.fields & (
                {"group"} if has_splits and not parse_stem_split(table.path) else {"split", "group"}
            )
            if has_labels and (not added_fields or "span" in table.fields):
                self.skipped_tables[table.path.as_posix()] = "another table gives the labels"
            elif table.is_per_recording or has_conventional_table_name(table.path, table.task != "classification"):
                self.tables.append(table._replace(fields=added_fields) if has_labels else table)
            elif self._settings.label_file is None and (not has_labels or "split" in added_fields):
                self._reported_paths.add(table.path)
                self.ambiguities.append(
                    Message(
                        f"{table.path} looks like a table of labels or splits. To use it, name it labels.csv or "
                        "splits.csv, or give it as ",
                        Parameter("label_file"),
                        "; to ignore it, give ",
                        _build_skip_option(table.path),
                    )
                )

    def _read_candidate_label_table(self, path: Path, has_labels: bool) -> LabelTable | None:
        """Return the table or list in a file that is not `labels.csv`, or None if it names no source or is invalid.

        Args:
            has_labels: whether an earlier table gives the labels.
        """
        split = parse_stem_split(path)
        may_give_splits = bool(split) or "split" in path.stem.lower()
        try:
            table = self._read_by_format(path, may_give_splits, has_labels or self._prefers_classes)
        except EventSSLError as error:
            # A document such as metadata.json may have any structure; the side file check asks about it if necessary.
            is_table = not _is_structured(path) or path.stem.lower() in _LABEL_STEMS
            if may_give_splits or (is_table and not (has_labels or self._settings.label_file)):
                self._read_errors.append(Message(error, ". To ignore it, give ", _build_skip_option(path)))
                self._reported_paths.add(path)
            return None
        if table is None:
            return None
        # Class directories are preferred to equivalent labels, since they also cover the files that are not listed.
        if (_is_structured(path) or (split and "split" not in table.fields)) and _matches_class_directories(
            table, self._index
        ):
            table = table._replace(fields=table.fields - {"label"})
        if split is None or "split" in table.fields:
            return table
        return table._replace(rows=[row._replace(split=split) for row in table.rows], fields=table.fields | {"split"})

    def _read_by_format(self, path: Path, may_give_splits: bool, has_other_labels: bool) -> LabelTable | None:
        if _is_structured(path):
            is_candidate = has_conventional_table_name(path) and self._is_table_of_dataset(path)
            return read_structured_table(path, self._index, self._settings, has_other_labels) if is_candidate else None
        head = read_text_head(path, _HEAD_LENGTH)
        may_have_header = self._settings.label_columns or _FILE_COLUMN_WORD.search(head)
        accept_targets = not has_other_labels and (
            bool(self._settings.task) or has_conventional_table_name(path, for_targets=True)
        )
        header = find_label_table_header(head, self._settings, accept_targets) if may_have_header else None
        if header and "idle" in header.cells:  # a table of predictions
            self.skipped_tables[path.as_posix()] = OUTPUT_FILE_REASON
            return None
        may_be_list = may_give_splits or path.stem.lower() in _LABEL_STEMS
        names_sources = header and self._contains_source_name(path, head, header)
        if names_sources and (table := read_label_table(path, self._settings, has_other_labels)):
            return table
        is_table = header and is_label_table_header(header.cells, self._settings.label_columns)
        if may_be_list and not is_table and self._contains_source_name(path, head, None):
            return read_file_list(path, self._index)
        return read_recording_table(path, head, self._index, self._settings, has_other_labels)

    def _contains_source_name(self, path: Path, head: str, header: TableHeader | None) -> bool:
        """Return whether the file at `path`, whose text starts with `head`, names a source of the dataset."""
        # A table above the dataset may list other directories first.
        text = read_text_head(path, MAX_TABLE_BYTES) if path.parent in self._root.parents else head
        if header:
            column = find_file_column(header.cells, self._settings.label_columns) or 0
            if header.cells[column].lower() == "id" and not has_conventional_table_name(path):
                return False  # It is most likely a list of class ids.
            names = {cell for line in text.splitlines() for cell in line.split(header.delimiter)[column : column + 1]}
        else:
            words = {*re.split(r"""[,;\t|\n"'\[\]{}]|: |- """, text), *text.split()}
            names = {word for word in words if not word.strip().isdecimal()} | set(text.splitlines())
        return any(self._index.has_source_with_name(name.strip(' "'), path.parent) for name in names)
