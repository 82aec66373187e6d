"""The labels, splits and groups that follow from the path of each source, including its path inside a container."""

import re
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path, PurePosixPath

from ...events.column_names import split_name_into_words
from ...events.read import ContainerMember, RecordingSource, get_recording_source_path
from ..recording import Recording, parse_split_marker
from ..settings import DataSettings, DirectoryPath
from .layout import DirectoryLayout

_CAMERA_WORD = re.compile(r"left|right|l|r|master|slave|(cam|camera|dvs|davis|sensor)\d*")
_RECORDING_ID = re.compile(
    r"(?:.*[\W_])?(?:take|trial|rec|recording|seq|sequence|clip|sample|scene|run|video|capture)[\W_]?\d+"
    r"|(?!class|label|cat)\D*0\d{3,}|[0-9a-f-]{32,}"
)
_MAX_FILES_PER_RECORDING_DIRECTORY = 2  # a stereo pair
_MIN_UNSHARED_DIRECTORY_COUNT = 6
_ARRAY_CONTAINER_SUFFIXES = (".h5", ".hdf5", ".hdf", ".npz", ".mat")


def _split_member_name(name: str) -> list[str]:
    """Return the components of a member's name, without a generic last component such as `events`."""
    *parents, last = name.split("/")
    return parents if parents and split_name_into_words(last) in (["events"], ["cd"]) else [*parents, last]


def _find_multi_camera_files(sources: tuple[RecordingSource, ...]) -> set[str]:
    """Return the paths of the containers whose members are views of one scene, and not independent recordings."""
    member_names = defaultdict(list)
    for source in sources:
        if isinstance(source, ContainerMember):
            member_names[source.path].append(_split_member_name(source.name)[-1])
    return {
        path
        for path, names in member_names.items()
        if not path.lower().endswith(_ARRAY_CONTAINER_SUFFIXES)
        or all(any(map(_CAMERA_WORD.fullmatch, split_name_into_words(name))) for name in names)
    }


def _get_member_directories(member: ContainerMember) -> DirectoryPath:
    """Return the groups that contain `member`. The file's stem and the member's name count too if they name a split."""
    *groups, last = _split_member_name(member.name)
    return *filter(parse_split_marker, [PurePosixPath(member.path).stem]), *(
        groups or filter(parse_split_marker, [last])
    )


def _parse_file_name_splits(sources: tuple[RecordingSource, ...]) -> list[str]:
    """Return each file's split if all file names contain one, as `train_07.raw` and `test_01.raw` do, or else []."""
    splits: list[str] = []
    for source in sources:
        marker = None if isinstance(source, ContainerMember) else parse_split_marker(PurePosixPath(str(source)).stem)
        if marker is None:
            return []
        splits.append(marker.split)
    return splits if "train" in splits and len(set(splits)) > 1 else []


def _are_labels_recording_ids(recordings: list[Recording]) -> bool:
    """Return whether the directories that label `recordings` each name one recording, and so are not classes.

    Each holds one recording, and either they are numbered, as `sequence_0001` is, or no test name occurs in training.
    """
    counts = Counter((r.label, r.split) for r in recordings if r.label is not None)
    labels = {label for label, _ in counts}
    if not counts or max(counts.values()) > _MAX_FILES_PER_RECORDING_DIRECTORY:
        return False
    has_train_and_test = {"train", "test"} <= {split for _, split in counts}
    if has_train_and_test and len(labels) == len(counts) >= _MIN_UNSHARED_DIRECTORY_COUNT:
        return True
    return 2 * sum(bool(_RECORDING_ID.fullmatch(label.lower())) for label in labels) > len(labels)


def annotate_from_directories(
    base_directory: Path, sources: tuple[RecordingSource, ...], settings: DataSettings, uses_class_directories: bool
) -> tuple[list[Recording], DirectoryLayout]:
    """Return one recording for each of `sources`, and the layout that gave their labels, splits and groups.

    Args:
        base_directory: the absolute directory to which the recordings' names are relative.
        uses_class_directories: False if a table or the registry gives the labels.
    """
    prefix_length = len(base_directory.as_posix().rstrip("/")) + 1
    multi_camera_files = _find_multi_camera_files(sources)
    split_path = cache(lambda path: tuple(path.split("/")) if path else ())
    directories = [
        split_path(get_recording_source_path(source)[prefix_length:].rpartition("/")[0]) for source in sources
    ]
    for index, source in enumerate(sources):
        if isinstance(source, ContainerMember) and source.path not in multi_camera_files:
            directories[index] += _get_member_directories(source)
    for index, split_name in enumerate(_parse_file_name_splits(sources)):
        directories[index] += (split_name,)
    layout = DirectoryLayout(list(dict.fromkeys(directories)), settings, uses_class_directories)
    recordings = []
    for source, directory in zip(sources, directories, strict=True):
        label, split, group = layout.annotations[directory]
        if group is None and isinstance(source, ContainerMember) and source.path in multi_camera_files:
            group = source.path[prefix_length:]
        recordings.append(Recording(source, str(source)[prefix_length:], label, split, group))
    if _are_labels_recording_ids(recordings) and not layout.list_directory_names_by_role("class"):
        layout.non_class_names.update(recording.label for recording in recordings if recording.label)
        recordings = [recording._replace(label=None) for recording in recordings]
    return recordings, layout
