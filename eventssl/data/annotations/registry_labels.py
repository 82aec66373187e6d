"""The official labels, spans, groups and splits of the public datasets in the registry."""

from collections import Counter
from pathlib import Path

from ...errors import EventSSLError
from ...events.dialect import open_as_utf8_text
from ...events.read import RecordingSource
from ..discovery.manifest import Manifest
from ..discovery.registry import DatasetPathMatch
from ..recording import SPLIT_ALIASES, Recording, Span, parse_split_marker
from ..settings import DataSettings

GESTURE_CLASSES = (
    *("hand_clapping", "right_hand_wave", "left_hand_wave", "right_arm_clockwise", "right_arm_counter_clockwise"),
    *("left_arm_clockwise", "left_arm_counter_clockwise", "arm_roll", "air_drums", "air_guitar", "other_gestures"),
)


def _get_gesture_table_path(source: RecordingSource) -> str:
    return str(source).removesuffix(".aedat") + "_labels.csv"


def _read_gesture_spans(file: Recording) -> list[Recording]:
    """Return the gestures in one of the publisher's DVS-Gesture files, which a table beside it lists."""
    table_path = Path(_get_gesture_table_path(file.source))
    try:
        with open_as_utf8_text(table_path.open("rb"), "strict") as text:
            rows = [map(int, line.split(",")) for line in text.read().split()[1:]]
        return [
            file._replace(
                name=f"{file.name}@{start_us}us",
                label=GESTURE_CLASSES[class_number - 1],
                span=Span(start_us, stop_us, is_absolute=True),
            )
            for class_number, start_us, stop_us in rows
        ]
    except (OSError, ValueError, IndexError) as error:
        raise EventSSLError(f"{table_path}: DVS-Gesture's labels are missing or damaged ({error})") from error


def _build_official_file_recordings(
    source: RecordingSource, parsed: DatasetPathMatch, settings: DataSettings
) -> list[Recording]:
    """Return the recordings of one file of a public dataset, as its publisher annotates them."""
    name, fields = parsed
    if "id" in fields:  # CIFAR10-DVS tests on 100 ids of each class.
        is_test = int(fields["id"]) // 100 == {"tet": 9, "tebn": 0}[settings.split]
        return [Recording(source, f"{fields['label']}/{name}", fields["label"], "test" if is_test else "train")]
    if "user" in fields:  # DVS-Gesture trains on users 1 to 23.
        file = Recording(source, name, None, "train" if int(fields["user"]) <= 23 else "test", fields["user"])
        if "label" in fields:
            return [file._replace(label=GESTURE_CLASSES[int(fields["label"])])]
        return _read_gesture_spans(file)
    return [Recording(source, name, fields["label"], SPLIT_ALIASES.get((fields.get("split") or "").lower()))]


def _load_official_recordings(manifest: Manifest, settings: DataSettings) -> dict[RecordingSource, list[Recording]]:
    """Return the recordings of each source. If CIFAR10-DVS is sorted into directories, their names are the labels."""
    official = {
        source: _build_official_file_recordings(source, parsed, settings)
        for source, parsed in manifest.parsed_paths.items()
    }
    if manifest.name == "cifar10-dvs":
        directories = {source: str(source).rsplit("/", 2)[1] for source in official}
        names = set(directories.values())
        if len(names) > 1 and not any(map(parse_split_marker, names)):
            return {
                source: [recording._replace(label=directories[source])] for source, (recording,) in official.items()
            }
    return official


def apply_official_annotations(
    files: list[Recording], manifest: Manifest, settings: DataSettings
) -> tuple[list[Recording], bool]:
    """Give `files` their official labels and spans, and their official splits unless the user declares other ones.

    Args:
        files: the sources of `manifest.parsed_paths`, with the splits and groups from directories and tables.

    Returns:
        The recordings, sorted by name, and whether the user's splits differ from the official ones and were kept.
    """
    official = _load_official_recordings(manifest, settings)
    split_pairs = {(file.split, official[file.source][0].split) for file in files}
    declares_test = any(declared == "test" for declared, _ in split_pairs)
    has_custom_split = any(
        declared != split if declared else declares_test and split == "test" for declared, split in split_pairs
    )
    name_counts = Counter(recordings[0].name for recordings in official.values())
    result = []
    for file in files:
        for recording in official[file.source]:
            if has_custom_split or file.group:
                recording = recording._replace(
                    split=file.split if has_custom_split else recording.split, group=file.group
                )
            if name_counts[official[file.source][0].name] > 1:
                recording = recording._replace(name=file.name + recording.name.removeprefix(recording.file_name))
            result.append(recording)
    return sorted(result, key=lambda recording: recording.name), has_custom_split


def apply_official_split(manifest: Manifest, settings: DataSettings) -> list[Recording]:
    """Return `manifest.provided_recordings`, each in the official split of the file that it was loaded from."""
    return [
        item._replace(
            split=_build_official_file_recordings(item.source, manifest.parsed_paths[item.source], settings)[0].split
        )
        for item in manifest.provided_recordings
    ]


def list_official_label_tables(manifest: Manifest) -> set[str]:
    """Return the paths of the publisher's label tables. Only the original DVS-Gesture has any."""
    return (
        set(map(_get_gesture_table_path, manifest.parsed_paths)) if manifest.kind == "dvs-gesture (original)" else set()
    )


def describe_missing_recordings(recordings: list[Recording], manifest: Manifest) -> tuple[str, ...]:
    """Return a note if a split has fewer `recordings` than the published dataset, and otherwise no notes."""
    counts = Counter[str | None](recording.split for recording in recordings)
    expected = manifest.variant.expected_counts if manifest.variant and len(recordings) > 1 else {}
    if expected.keys() == {None} or counts.keys() - expected.keys():  # There is no official split, or a custom one.
        counts = Counter({None: len(recordings)})
        expected = {None: sum(expected.values())}
    texts = (f"{counts[split]:,} of {count:,} {split or 'in all'}" for split, count in expected.items())
    return (f"This copy of {manifest.name} is incomplete: {', '.join(texts)}.",) if Counter(expected) - counts else ()
