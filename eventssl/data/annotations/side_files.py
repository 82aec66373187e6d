"""The check that no unused side file, in any format, may give the split, the groups or the labels of a dataset."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from ...errors import EventSSLError, Message, Parameter
from ...events.column_names import split_name_into_words
from ..discovery.scan import is_run_directory
from ..recording import Recording
from ..settings import DataSettings
from .column_roles import find_file_column
from .source_names import SourceNameLookup
from .spelling import compute_group_key
from .structured_files import STRUCTURED_SUFFIXES, read_file_records
from .table_cells import find_table_header, read_text_head

_MIN_HEAD_LENGTH = 1 << 13  # characters that are read of each file
_MAX_HEAD_LENGTH = 1 << 18
_TOTAL_HEAD_LENGTH = 1 << 20  # characters that are shared among all files
_MAX_INVALID_TEXT_FRACTION = 0.05
_TEST_WORD = r"test(?:ing)?|hold_?out|held_?out|eval(?:uation)?"
_KEYWORDS = {
    "split": rf"(?:{_TEST_WORD}|train(?:ing)?|val(?:id(?:ation)?)?)(?:set)?|(?:split|k?fold|subset|partition)s?",
    "group": r"(?:group|subject|person|participant|user|signer|speaker|patient|actor|performer|driver)s?",
    "label": r"(?:label|annotation|gesture|action)s?|class(?:es)?|categor(?:y|ies)",
}
_KEYWORD_PATTERNS = {field: re.compile(rf"(?<![a-z])(?:{words})(?![a-z])") for field, words in _KEYWORDS.items()}
# The keys of a file that describes one recording. "user" and "group" are too common in a camera's own metadata.
_KEY_PATTERNS = {
    "split": re.compile(
        rf"(?:split|set|partition|usage)\W{{1,6}}(?:train|val|{_TEST_WORD})|is_?(?:test|train)|\bfold\b"
    ),
    "group": re.compile(r"\b(?:subject|person|participant|signer|patient)(?:_?id)?[\"']? ?[:=>]"),
    "label": re.compile(r"\b(?:label|class|category|gesture)(?:_?id|_?name)?[\"']? ?[:=>]"),
}
_SPLIT_FILE_STEM = re.compile(
    rf"(?:.* )?(?:splits?|k?folds?|partitions?)(?: ?\d+)?"
    rf"|(?:{_TEST_WORD}) ?(?:ids?|idx|indices|set|{_KEYWORDS['group']})"
)
_TEST_KEY = re.compile(rf"(?<![a-z])(?:{_TEST_WORD})\w{{0,20}}[\"']? ?[:=]")
_TOKEN_SEPARATORS = re.compile(r"""[\x00-\x1f,;|"'`<>=\[\]{}\ufffd]+|: """)
_CHECKSUM = re.compile(r"\b[0-9a-f]{32,128}\b")
_OUTPUT_KEY = re.compile(r'"(?:idle|command)":')  # of eventssl's predictions and results
_LOG_SUFFIXES = (".log", ".out", ".err", ".ipynb", ".html", ".htm")
_PROSE_OR_CODE_NAME = re.compile(r"(readme|license|changelog|makefile).*|.*\.(md|rst|tex|py|sh|bat|ps1|m|r|jl|js)")
_SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".ods")
_SPREADSHEET_TEXT_MEMBERS = ("xl/sharedStrings.xml", "xl/worksheets/sheet1.xml", "content.xml")


def _read_searchable_text(path: Path, max_length: int) -> str:
    """Return the first text of `path`, including the strings in a spreadsheet, a pickle or an array."""
    if path.suffix.lower() not in _SPREADSHEET_SUFFIXES:
        return read_text_head(path, max_length).replace("\0", "")  # UTF-16 and UTF-32 pad ASCII with zeros.
    parts = []
    with suppress(Exception), zipfile.ZipFile(path) as archive:  # A damaged archive raises many types.
        for name in set(_SPREADSHEET_TEXT_MEMBERS).intersection(archive.namelist()):
            with archive.open(name) as member:
                parts.append(member.read(max_length).decode(errors="replace"))
    return re.sub(r"<[^<>]*>", "\n", "\n".join(parts))


class SideFileCheck:
    """Finds the side files that may give a field that `recordings`, the dataset's annotations so far, lack."""

    def __init__(
        self, root: Path, recordings: Sequence[Recording], index: SourceNameLookup, settings: DataSettings
    ) -> None:
        self._root = root
        self._recordings = recordings
        self._index = index
        self._settings = settings
        self._missing_fields = set() if any(r.is_labelled for r in recordings) else {"label"}
        if not any(recording.split == "test" for recording in recordings):
            self._missing_fields |= {"split"} if any(r.group for r in recordings) else {"split", "group"}

    @cached_property
    def _group_and_directory_keys(self) -> set[str]:
        names = {name for r in self._recordings for name in (*r.file_name.split("/")[:-1], r.group) if name}
        return set(map(compute_group_key, names - {recording.label for recording in self._recordings}))

    def describe_unused_side_files(self, paths: Sequence[Path]) -> Iterator[Message]:
        """Yield an error message for each suffix of the suspect files among `paths`, which no table accounts for."""
        if not (paths and self._missing_fields):
            return
        max_length = min(max(_MIN_HEAD_LENGTH, _TOTAL_HEAD_LENGTH // len(paths)), _MAX_HEAD_LENGTH)
        is_output_directory = cache(is_run_directory)
        suspects: dict[str, list[Path]] = {}
        for path in paths:
            parents = (self._root / parent for parent in path.relative_to(self._root).parents[:-1])
            if not any(map(is_output_directory, parents)) and self._may_give_missing_field(path, max_length):
                suspects.setdefault(path.suffix or path.name, []).append(path)
        for suffix, (first, *others) in suspects.items():
            yield Message(
                f"{first}: it may give labels or a split"
                + (f", and so may {len(others):,} more like it" if others else "")
                + ". To use it, write it as labels.csv or splits.csv, with the columns file and label, split or group; "
                "to ignore it, give ",
                Parameter("folders", f"*{suffix}=skip" if others else f"{first.name}=skip"),
            )

    def _may_give_missing_field(self, path: Path, max_length: int) -> bool:
        if path.name.lower().endswith(_LOG_SUFFIXES):
            return False
        text = _read_searchable_text(path, max_length)
        if not text.strip() or _OUTPUT_KEY.search(text):
            return False
        names, other_text = self._extract_source_names(text)
        if text.count("\ufffd") > _MAX_INVALID_TEXT_FRACTION * len(text):  # Binary data has short names by chance.
            names = {name for name in names if "." in name}
        if _PROSE_OR_CODE_NAME.fullmatch(path.name.lower()):
            has_split_keyword = "split" in self._missing_fields and _KEYWORD_PATTERNS["split"].search(other_text)
            return bool(has_split_keyword) and sum("." in name for name in names) > 2
        stem = " ".join(split_name_into_words(path.stem))
        path_words = " ".join(split_name_into_words(path.relative_to(self._root).with_suffix("")))
        if len(names) < 2 and self._index.has_source_with_name(path.stem, path.parent):
            return any(_KEY_PATTERNS[field].search(other_text) for field in self._missing_fields)
        if "split" in self._missing_fields and (
            _SPLIT_FILE_STEM.fullmatch(stem) or self._lists_test_groups(stem, text)
        ):
            return True
        fields = {field for field, pattern in _KEYWORD_PATTERNS.items() if pattern.search(f"{path_words} {other_text}")}
        if len(names) < 2:
            return bool(names) and any(_KEYWORD_PATTERNS[field].search(stem) for field in self._missing_fields)
        if fields:
            return bool(fields & self._missing_fields)
        are_words = all(map(str.isalpha, names))  # such as the classes of `wave.raw` and `clap.raw`
        return "split" in self._missing_fields and not (are_words or self._is_inventory(path, text, names))

    def _extract_source_names(self, text: str) -> tuple[set[str], str]:
        """Return the tokens of `text` that name a source, and its other distinct phrases, in lower case."""
        names = set()
        other_phrases = []
        for phrase in dict.fromkeys(_TOKEN_SEPARATORS.split(text)):
            if not re.search(r"[^\W\d]|/", phrase):
                continue
            tokens = [token.strip("*():").rstrip(".") for token in phrase.split()]
            found = set(filter(self._index.is_source_name_or_path, tokens))
            if not found and len(tokens) > 1 and self._index.is_source_name_or_path(phrase.strip(" -*")):
                tokens = [phrase.strip(" -*")]  # a name with spaces
                found = set(tokens)
            names |= found
            other_phrases.append(" ".join(token for token in tokens if token not in found))
        if not names:
            return names, text.lower()
        return names, "\n".join(other_phrases).lower()

    def _lists_test_groups(self, stem: str, text: str) -> bool:
        """Return whether `text` has a test split whose members are groups or directories."""
        if not (re.fullmatch(_TEST_WORD, stem) or _TEST_KEY.search(text.lower())):
            return False
        phrases = {phrase.strip(" -*/") for phrase in _TOKEN_SEPARATORS.split(text)}
        return not self._group_and_directory_keys.isdisjoint(map(compute_group_key, phrases))

    def _is_inventory(self, path: Path, text: str, names: set[str]) -> bool:
        """Return whether the file only describes recordings: with checksums, with named fields, or by listing all."""
        if len(_CHECKSUM.findall(text.lower())) >= len(names) - 1 > 0:  # The last line may be cut off.
            return True
        source_count = len({recording.source for recording in self._recordings})
        lines = list(filter(str.strip, text.splitlines()))
        if len(names) == len(lines) >= source_count and all(line.strip(" -*") in names for line in lines):
            return True
        if path.suffix.lower() in STRUCTURED_SUFFIXES:
            with suppress(EventSSLError):
                records = read_file_records(path, self._index, self._settings)
                return bool(records) and all(len(record) > 1 and "label" not in record for record in records)
        overrides = self._settings.label_columns
        return bool(
            find_table_header(
                text, lambda cells: names.isdisjoint(cells) and find_file_column(cells, overrides) is not None
            )
        )
