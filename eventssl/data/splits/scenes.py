"""Scenes: recordings whose names differ only in the camera, such as `7_left.raw` and `7_right.raw`.

The camera may be named in a directory, a file or a member of a file. Views of a scene have the same labels, so classes
that are called `left` and `right` are not views.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import permutations

import numpy as np
from numpy import ndarray

from ...events.read import InMemoryRecording, RecordingSource
from ..recording import Recording

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+|\d+|/")
_FILE_SUFFIX = re.compile(r"(\.[A-Za-z]\w{0,5})+(?=::|$)")
_POSITION = "left|right|front|rear|back|top|bottom|side|center|centre|middle|master|slave|primary|secondary"
_DEVICE = "camera|cam|viewpoint|view|angle|sensor|dvs|davis|dvxplorer|evk"
# Both patterns apply to lower-case words that are separated by single spaces.
_NUMBERED_CAMERA = re.compile(rf"\b(?:(?:{_DEVICE})(?: (?:id|no|dxa))?|c) \d+\b")
_CAMERA = re.compile(
    rf"{_NUMBERED_CAMERA.pattern}|\b(?:{_DEVICE}) ?(?:{_POSITION}|[a-h]|l|r)\b"
    rf"|\b(?:{_POSITION}|l|r)(?: ?(?:{_DEVICE}|eye))?\b|(?:left|right)\b|\b(?:left|right)"
)
_CAMERA_HINT = re.compile(rf"(?i:left|right|{_DEVICE})|(?:(?i:{_POSITION})|[LRC]|(?<![A-Za-z])[lrc])(?![a-z])")
_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)
_MAX_VIEWS = 16  # more numbers than this count recordings, and not cameras
_MAX_SINGLE_SCENE_VIEWS = 4  # the same limit, if the scene would be all of its class


def _parse_scene_and_cameras(name: str) -> tuple[str, tuple[str, ...]]:
    """Return the words of `name` without its suffix and its cameras, and those cameras."""
    text = " ".join(_WORD.findall(_FILE_SUFFIX.sub("", name).replace("::", "/"))).lower()
    return " ".join(_CAMERA.sub("", text).split()), tuple(_CAMERA.findall(text))


def _partition_by_labels(
    sources: list[RecordingSource], labels: dict[RecordingSource, set[str]]
) -> list[list[RecordingSource]]:
    """Partition `sources` by shared labels. Unlabelled ones join the labelled ones if those form one part."""
    parts: list[tuple[set[str], list[RecordingSource]]] = []
    for source in filter(labels.__getitem__, sources):
        sharing = [part for part in parts if part[0] & labels[source]]
        parts = [part for part in parts if not part[0] & labels[source]]
        merged_labels = labels[source].union(*(part_labels for part_labels, _ in sharing))
        parts.append((merged_labels, [*(other for _, others in sharing for other in others), source]))
    if len(parts) <= 1:
        return [sources]
    return [*(part for _, part in parts), [source for source in sources if not labels[source]]]


def _find_scenes(recordings: Sequence[Recording]) -> list[list[Recording]]:
    """Return the first recording of each view of each scene that has several views."""
    files: dict[RecordingSource, Recording] = {
        r.source: r for r in reversed(recordings) if not isinstance(r.source, InMemoryRecording)
    }
    labels: dict[RecordingSource, set[str]] = {source: set() for source in files}
    for recording in recordings:
        if recording.label is not None and recording.source in files:
            labels[recording.source].add(recording.label)
    cameras = {}
    sources_by_name = defaultdict(list)
    for source, file in files.items():
        scene_name, cameras[source] = _parse_scene_and_cameras(file.file_name)
        sources_by_name[scene_name].append(source)
    class_sizes = Counter((frozenset(labels[source]), file.split) for source, file in files.items())

    def is_numbered(sources: list[RecordingSource]) -> bool:
        """Return whether the names of `sources` differ only in the number of a camera."""
        camera_sets = [set(cameras[source]) for source in sources]
        return all(map(_NUMBERED_CAMERA.fullmatch, set.union(*camera_sets) - set.intersection(*camera_sets)))

    scenes = []
    for sources in sources_by_name.values():
        parts = _partition_by_labels(sources, labels) if len(sources) > 1 else []
        if len(parts) > 1 and is_numbered(sources):
            continue  # the label varies with the number, which therefore counts recordings
        for views in (part for part in parts if len({cameras[view] for view in part}) > 1):
            is_whole_class = len(views) == class_sizes[frozenset(labels[views[0]]), files[views[0]].split]
            if len(views) <= (_MAX_SINGLE_SCENE_VIEWS if is_whole_class else _MAX_VIEWS) or not is_numbered(views):
                scenes.append([files[view] for view in views])
    return scenes


def assign_scenes(recordings: Sequence[Recording]) -> Sequence[Recording]:
    """Set `scene` on the views of each scene. A view without a declared group or split gets that of the others.

    Views that are declared to be in different groups or splits stay so, as a cross-camera evaluation requires.
    """
    name_patterns = set("\n".join([recording.name for recording in recordings]).translate(_DIGITS_TO_ZERO).split("\n"))
    if not any(map(_CAMERA_HINT.search, name_patterns)):  # parsing every name would be slow
        return recordings
    scene_names = {
        view.source: min(other.file_name for other in views) for views in _find_scenes(recordings) for view in views
    }
    members = defaultdict(list)
    for index, recording in enumerate(recordings):
        if recording.source in scene_names:
            members[scene_names[recording.source]].append(index)
    assigned = list(recordings)
    for scene_name, indices in members.items():
        groups = {recordings[index].group for index in indices} - {None}
        splits = {recordings[index].split for index in indices} - {None}
        if len(groups) <= 1 and len(splits) <= 1:
            group = next(iter(groups), None)
            split = next(iter(splits), None)
            for index in indices:
                assigned[index] = recordings[index]._replace(scene=scene_name, group=group, split=split)
    return assigned


def align_views(recordings: Sequence[Recording], digests: ndarray) -> ndarray:
    """Return alignments [A, 3] between the views of each scene, given the event `digests` [N] of `recordings`."""
    digests_by_scene = defaultdict(set)
    for recording, digest in zip(recordings, digests.tolist(), strict=True):
        if recording.scene and digest:
            digests_by_scene[recording.scene].add(digest)
    rows = [(*pair, 0) for scene_digests in digests_by_scene.values() for pair in permutations(scene_digests, 2)]
    return np.array(rows, np.int64).reshape(-1, 3)
