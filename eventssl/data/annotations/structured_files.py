"""Splits, labels and groups in JSON, JSON Lines, YAML and TOML. Each document is flattened to a label table."""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from ...errors import EventSSLError
from ...events.read import SUPPORTED_SUFFIXES
from ..recording import SPLIT_WORDS, parse_split_marker
from ..settings import DataSettings
from .column_roles import find_file_column
from .label_table import parse_label_table
from .source_names import SourceNameLookup
from .spelling import normalize_unicode_and_strip
from .table import LabelTable
from .table_cells import TableHeader, read_table_text, require_cell_count_within_limit
from .table_columns import normalize_split_word

STRUCTURED_SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".toml")
FileRecord = dict[str, str]  # one row, by column name. The column "file" comes first.
_MAX_DOCUMENT_BYTES = 16 << 20
_MAX_DEPTH = 32
_YAML_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # It keeps every scalar as text, so `007` stays a name.
# tomllib needs memory that is quadratic in the number of a key's components.
_LONG_TOML_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{_MAX_DEPTH}}}""")
_PLAIN_INTEGER = re.compile(r"-?(0|[1-9]\d*)")


def _build_mapping(pairs: list[tuple[Any, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError("a key is given twice")
    return mapping


def _convert_yaml_node(node: yaml.Node) -> Any:
    if isinstance(node, yaml.MappingNode):
        return _build_mapping([(str(_convert_yaml_node(key)), _convert_yaml_node(value)) for key, value in node.value])
    return list(map(_convert_yaml_node, node.value)) if isinstance(node, yaml.SequenceNode) else node.value


def _parse_yaml(text: str) -> Any:
    """Reject aliases, which can expand without bound, and deep nesting, which overflows libyaml's stack."""
    depth = 0
    for event in yaml.parse(text, _YAML_LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.AliasEvent):
            raise ValueError("aliases are not supported")
        if depth > _MAX_DEPTH:
            raise RecursionError
    return list(map(_convert_yaml_node, yaml.compose_all(text, _YAML_LOADER)))


def _parse_document(text: str, suffix: str) -> Any:
    if suffix in (".yaml", ".yml"):
        return _parse_yaml(text)
    if suffix == ".toml":
        if _LONG_TOML_KEY.search(text):
            raise RecursionError
        return tomllib.loads(text)
    documents = [text] if suffix == ".json" else filter(str.strip, text.split("\n"))
    return [json.loads(document, object_pairs_hook=_build_mapping) for document in documents]


def _format_cell(value: Any) -> str:
    """Return the cell for a scalar, or for a list of scalars."""
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, list | dict) for item in items):
        raise ValueError("a recording has nested values")
    return ";".join("" if item is None else normalize_unicode_and_strip(str(item)) for item in items)


class _RecordExtractor:
    """Finds the entries of a document that name recordings, whose paths start at `directory`."""

    def __init__(self, directory: Path, index: SourceNameLookup, settings: DataSettings) -> None:
        self._directory = directory
        self._index = index
        self._settings = settings

    def _is_file_name(self, value: Any) -> bool:
        """A plain integer is not a name, since it may be an index or a class."""
        if not isinstance(value, str) or _PLAIN_INTEGER.fullmatch(value):
            return False
        return value.lower().endswith(tuple(SUPPORTED_SUFFIXES)) or self._index.has_source_with_name(
            value, self._directory
        )

    def extract_records(self, node: Any, inherited: FileRecord, depth: int = 0) -> Iterator[FileRecord]:
        """Yield the records under `node`. `inherited` has the split that an enclosing key names, if one does."""
        if depth > _MAX_DEPTH:
            raise RecursionError
        if isinstance(node, dict):
            yield from self._extract_from_mapping(node, inherited, depth)
        elif isinstance(node, list):
            is_file_list = any(map(self._is_file_name, node))
            for item in node:
                if is_file_list and (not isinstance(item, str) or _PLAIN_INTEGER.fullmatch(item)):
                    raise ValueError("a list has both recordings and other values")
                yield from (
                    [{"file": item, **inherited}] if is_file_list else self.extract_records(item, inherited, depth + 1)
                )
        elif (
            isinstance(node, str)
            and self._is_file_name(node)
            and self._index.has_source_with_name(node, self._directory)
        ):
            yield {"file": node, **inherited}

    def _extract_from_mapping(self, node: dict[str, Any], inherited: FileRecord, depth: int) -> Iterator[FileRecord]:
        keys = list(node)
        column = (
            find_file_column(keys, self._settings.label_columns)
            if any(map(self._is_file_name, node.values()))
            else None
        )
        if column is not None and self._is_file_name(node[keys[column]]):
            cells = {key: _format_cell(value) for key, value in node.items()}
            yield {"file": cells.pop(keys[column]), **inherited, **cells}
            return
        for key, value in node.items():
            marker = parse_split_marker(key)
            if self._is_file_name(key) and key.lower() not in SPLIT_WORDS:
                if not isinstance(value, dict):
                    is_split = normalize_split_word(_format_cell(value)) in SPLIT_WORDS and not inherited
                    value = {"split" if is_split else "label": value}
                yield {"file": key, **inherited, **{name: _format_cell(item) for name, item in value.items()}}
            elif marker and not inherited:
                records = list(self.extract_records(value, {"split": marker.split}, depth + 1))
                if not records and value and value not in ("null", "~") and key.lower() in SPLIT_WORDS:
                    raise ValueError(f"its key {key!r} names no recording")
                yield from records
            else:
                yield from self.extract_records(value, inherited, depth + 1)


def read_file_records(path: Path, index: SourceNameLookup, settings: DataSettings) -> list[FileRecord]:
    """Return a record for each mention of a recording in the document at `path`. Raises an `EventSSLError`."""
    text = read_table_text(path, _MAX_DOCUMENT_BYTES)
    try:
        document = _parse_document(text, path.suffix.lower())
        return list(_RecordExtractor(path.parent, index, settings).extract_records(document, {}))
    except RecursionError:
        cause = f"it is nested more than {_MAX_DEPTH} levels deep"
    except (ValueError, yaml.YAMLError) as error:
        cause = f"it cannot be read ({' '.join(str(error).split())[:200]})"
    raise EventSSLError(
        f"{path}: it may give labels or a split, but {cause}; write it as a table of file, label and split"
    )


def read_structured_table(
    path: Path, index: SourceNameLookup, settings: DataSettings, has_other_labels: bool
) -> LabelTable:
    """Read the document at `path` as a label table, with a row for each mention of a recording."""
    records = read_file_records(path, index, settings)
    has_splits = {"split" in record for record in records}
    columns = list(dict.fromkeys(name for record in records for name in record))
    if len(has_splits) != 1 or (columns == ["file"] and not parse_split_marker(path.stem)):
        raise EventSSLError(f"{path}: it may give labels or a split; write it as a table of file, label and split")
    require_cell_count_within_limit(path, len(records), len(columns))
    rows = {number: [record.get(name, "") for name in columns] for number, record in enumerate(records, 1)}
    return parse_label_table(path, TableHeader(0, ",", columns), rows, settings, has_other_labels, row_noun="entry")
