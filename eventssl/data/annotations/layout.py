"""Inference of each directory's role: a class, a split, a group or none. An ambiguous role is reported."""

import re
from collections import defaultdict
from typing import Literal

from ...errors import Message, Parameter
from ..recording import SPLIT_ALIASES, DeclaredSplit, SplitMarker, parse_split_marker
from ..settings import (
    DataSettings,
    DirectoryPath,
    DirectoryRole,
    get_configured_directory_role,
    matches_directory_pattern,
)

InferredRole = DirectoryRole | Literal["class candidate"]
DirectoryAnnotation = tuple[str | None, DeclaredSplit | None, str | None]  # label, split and group
_SPLITS: tuple[DeclaredSplit, ...] = ("test", "val", "train")  # by precedence, for a file that is under two of them
_SERIES_NAME = re.compile(
    r"(fold|split|subject|subj|sub|s|user|person|participant|p|run|cam|camera)(?:[\W_]?\d+|(?<=...)[\W_]\w+)"
)
_SHARD_NAME = re.compile(r"(part|batch|shard|chunk)[\W_]?\d+")
_DATE_NAME = re.compile(
    r"(day|week|night|session|drive)[\W_]?\d+|(19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d([\W_t][\d\W_]*)?"
)
_NON_CLASS_NAME = re.compile(
    rf"{_SERIES_NAME.pattern}|{_SHARD_NAME.pattern}|{_DATE_NAME.pattern}"
    r"|(take|trial|rec|recording|seq|clip)[\W_]?\d+|left|right|events"
)


class DirectoryLayout:
    """The roles of a dataset's directories, which the constructor infers from the root downwards.

    Args:
        directories: the directories that directly contain recordings.
        settings: `settings.folders` overrides the inferred roles.
        uses_class_directories: False if a table or the registry gives the labels.

    Attributes:
        annotations: the label, split and group of the recordings in each of `directories`.
        ambiguities: an error message for each directory whose role the user has to specify.
        non_class_names: the names of directories that identify a day, a session or a recording, and not a class.
        notes: a warning for each pattern in `settings.folders` that matches no directory.
    """

    def __init__(self, directories: list[DirectoryPath], settings: DataSettings, uses_class_directories: bool) -> None:
        self._settings = settings
        self._uses_classes = uses_class_directories
        self._with_recordings = set(directories)
        self._children: dict[DirectoryPath, set[str]] = defaultdict(set)
        for directory in directories:
            for depth, name in enumerate(directory):
                self._children[directory[:depth]].add(name)
        self._roles: dict[DirectoryPath, InferredRole] = {}
        self.ambiguities: list[Message] = []
        self.non_class_names: set[str] = set()
        self._assign_directory_roles((), None, holds_all_data=True)
        self.annotations = self._compute_directory_annotations(directories)
        self.notes = []
        for pattern, role in settings.folders:
            if role != "skip" and not any(matches_directory_pattern(directory, pattern) for directory in self._roles):
                self.notes.append(f"The pattern {pattern!r} in data.folders matches no directory.")
                if "," in pattern:
                    option = Parameter("folders", f"{pattern}={role}")
                    self.ambiguities.append(Message(option, " matches no directory; give each name its own role"))

    def list_directory_names_by_role(self, *roles: InferredRole) -> list[str]:
        """Return the sorted names of the directories that have one of `roles`."""
        return sorted({directory[-1] for directory, role in self._roles.items() if role in roles})

    def _record_ambiguous_directory_role(self, directory: DirectoryPath, cause: str, *roles: str) -> None:
        self.ambiguities.append(
            Message(
                f"the directory {'/'.join(directory)!r} {cause}; specify its role with ",
                Message.join_parts((Parameter("folders", f"{directory[-1]}={role}") for role in roles), " or "),
            )
        )

    def _assign_directory_roles(
        self, parent: DirectoryPath, parent_split: DeclaredSplit | None, holds_all_data: bool
    ) -> None:
        """Assign a role to each directory under `parent`, recursively.

        Args:
            parent_split: the split of `parent` or of its nearest ancestor that has one.
            holds_all_data: whether `parent` is the root, or a plain directory that contains all recordings.
        """
        names = sorted(self._children[parent])
        is_wrapper = holds_all_data and len(names) == 1 and parent not in self._with_recordings
        roles: dict[str, InferredRole] = {}
        for name in names:
            configured = get_configured_directory_role((*parent, name), self._settings)
            if configured or name.lower() in ("unlabelled", "unlabeled"):
                roles[name] = configured or "unlabelled"
        remaining = [name for name in names if name not in roles]
        markers = {
            name: marker
            for name, marker in zip(remaining, map(parse_split_marker, remaining), strict=True)
            if marker and not self._is_class_inside_split(parent, name, parent_split)
        }
        splits: set[str] = {marker.split for marker in markers.values()} | (set(roles.values()) & set(_SPLITS))
        for name in remaining:
            if name in markers:
                roles[name] = self._infer_role_with_split_marker(
                    (*parent, name),
                    markers[name],
                    splits,
                    has_unmarked=len(remaining) > len(markers),
                    is_wrapper=is_wrapper,
                )
            elif is_wrapper:
                roles[name] = "plain"
            else:
                roles[name] = self._infer_role_without_split_marker((*parent, name), splits, markers, names[:3])
        self._roles |= {(*parent, name): role for name, role in roles.items()}
        for name, role in roles.items():
            split = next((split for split in _SPLITS if split == role), parent_split)
            self._assign_directory_roles((*parent, name), split, is_wrapper and role == "plain")

    def _is_class_inside_split(self, parent: DirectoryPath, name: str, parent_split: DeclaredSplit | None) -> bool:
        """Return whether `name`, despite its split word, is a class: `test/train`, or a name that two splits have."""
        if parent_split is None or self._roles[parent] != parent_split:
            return False
        if parent_split != "train" and name.lower() == "train":
            return True
        return any(
            self._roles[sibling] not in (parent_split, "unlabelled") and name in self._children[sibling]
            for sibling in ((*parent[:-1], other) for other in self._children[parent[:-1]] - {parent[-1]})
        )

    def _infer_role_with_split_marker(
        self, directory: DirectoryPath, marker: SplitMarker, splits: set[str], has_unmarked: bool, is_wrapper: bool
    ) -> InferredRole:
        """Return the role of a directory whose name contains the split word `marker`.

        Args:
            splits: the splits that `directory` and its siblings name.
            has_unmarked: whether a sibling has neither a split word nor a configured role.
            is_wrapper: whether `directory` contains all recordings.
        """
        split = SPLIT_ALIASES.get(marker.split, "val" if "test" in splits else "test")  # The default is for "eval".
        child_splits = {child.split for child in map(parse_split_marker, self._children[directory]) if child}
        if is_wrapper and (len(child_splits) > 1 or not marker.is_suffix):
            return "plain"
        if (
            len(splits) > 1
            or len(self._children[directory[:-1]]) == 1
            or (marker.is_suffix and not (has_unmarked and self._uses_classes))
        ):
            return split
        if split == "train" and (has_unmarked or not self._uses_classes):
            return "class candidate"  # the vehicle
        self._record_ambiguous_directory_role(
            directory, "may be a split", split, "class" if self._uses_classes else "plain"
        )
        return split

    def _infer_role_without_split_marker(
        self, directory: DirectoryPath, splits: set[str], markers: dict[str, SplitMarker], sample_names: list[str]
    ) -> InferredRole:
        """Return the role of a directory whose name contains no split word.

        Args:
            splits: the splits that its siblings name.
            markers: the split word of each sibling that has one.
            sample_names: the first few names in its parent, whose subdirectories are compared with its own.
        """
        parent = directory[:-1]
        name = directory[-1]
        children = self._children[directory]
        train = next((other for other in markers if splits == {"train"} and markers[other].is_suffix), None)
        is_unlabelled_pair = len(self._children[parent]) == 2 and not self._uses_classes
        if len(splits) > 1:
            self._record_ambiguous_directory_role(
                directory, "is beside the split directories", "train", "test", "unlabelled", "skip"
            )
        elif train and (children & self._children[*parent, train] or is_unlabelled_pair):
            self._record_ambiguous_directory_role(
                directory, f"is beside {train!r}", "test", "val", "class" if self._uses_classes else "plain"
            )
        elif self._uses_classes and _DATE_NAME.fullmatch(name.lower()):
            self.non_class_names.add(name)
            return "plain"
        elif children and directory not in self._with_recordings and _SHARD_NAME.fullmatch(name.lower()):
            return "plain"
        elif self._uses_classes and len(children) > 1 and not any(map(parse_split_marker, children)):
            self._check_nested_class_directories(parent, name, [other for other in sample_names if other != name])
        return "class candidate"

    def _check_nested_class_directories(self, parent: DirectoryPath, name: str, siblings: list[str]) -> None:
        """Report an ambiguity if the subdirectories of `name` also occur in one of `siblings`.

        They may then be the classes, and `name` a subject or a split that has no standard name.
        """
        shared = max(
            (self._children[*parent, name] & self._children[*parent, other] for other in siblings),
            key=len,
            default=set(),
        )
        if len(shared) < 2 or self._find_ancestors_by_role(parent, "class", "class candidate"):
            return
        cause = "has the same subdirectories as its siblings"
        series = _SERIES_NAME.fullmatch(name.lower())
        may_be_split = len(self._children[parent]) <= len(_SPLITS) and not self._find_ancestors_by_role(
            parent, *_SPLITS
        )
        if series:
            self._record_ambiguous_directory_role(
                (*parent, name[: len(series[1])] + "*"), cause, "group", "plain", "class"
            )
        elif may_be_split and not any(_NON_CLASS_NAME.fullmatch(child.lower()) for child in shared):
            self._record_ambiguous_directory_role((*parent, name), cause, "class", "train", "test")

    def _find_ancestors_by_role(self, directory: DirectoryPath, *roles: InferredRole) -> list[DirectoryPath]:
        """Return those of `directory` and its ancestors that have one of `roles`, outermost first."""
        return [directory[:depth] for depth in range(1, len(directory) + 1) if self._roles[directory[:depth]] in roles]

    def _compute_directory_annotations(
        self, directories: list[DirectoryPath]
    ) -> dict[DirectoryPath, DirectoryAnnotation]:
        """Return the label, split and group of each of `directories`. The outermost class directory is the label."""
        candidates = {
            directory: self._find_ancestors_by_role(directory, "class")
            or self._find_ancestors_by_role(directory, "class candidate")
            for directory in directories
            if self._uses_classes and not self._find_ancestors_by_role(directory, "unlabelled")
        }
        candidates = {directory: paths for directory, paths in candidates.items() if paths}
        # An outermost candidate with the same name everywhere only wraps the classes.
        while len({paths[0][-1] for paths in candidates.values()}) == 1 and min(map(len, candidates.values())) > 1:
            candidates = {directory: paths[1:] for directory, paths in candidates.items()}
        annotations = {}
        for directory in directories:
            split_paths = self._find_ancestors_by_role(directory, *_SPLITS)
            class_paths = candidates.get(directory, [])
            if split_paths and class_paths and len(class_paths[0]) < len(split_paths[0]) < len(class_paths[-1]):
                self._record_ambiguous_directory_role(
                    class_paths[0],
                    f"may be a class, and so may {class_paths[-1][-1]!r} in it",
                    "class",
                    "plain",
                    "group",
                )
            split = next((split for split in _SPLITS if self._find_ancestors_by_role(directory, split)), None)
            group = next((path[-1].casefold() for path in self._find_ancestors_by_role(directory, "group")), None)
            annotations[directory] = (class_paths[0][-1] if class_paths else None, split, group)
        return annotations
