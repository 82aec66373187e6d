"""Identification of a public dataset from the paths of its files."""

import filecmp
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...events.read import RecordingSource
from ...events.stream import DataInterpretationDecision, ReadingSettings
from ..geometry import SensorGeometry
from ..recording import parse_split_marker
from ..settings import DataSettings
from .manifest import Manifest
from .registry import DATASET_SPECS, GESTURE_SESSION_PATTERN, DatasetPathMatch, DatasetVariant, get_dataset_spec

_MAX_MATCH_LENGTH = 80  # characters at the end of a path


def _group_paths_by_dataset_variant(
    sources: Sequence[RecordingSource], variants: Sequence[DatasetVariant]
) -> list[dict[str, DatasetPathMatch]]:
    """Return the parsed paths for each of `variants`, or an empty list if any source matches none of them."""
    groups: list[tuple[re.Pattern[str], dict[str, DatasetPathMatch]]] = [
        (re.compile(f"(?<=/){variant.pattern}$"), {}) for variant in variants
    ]
    for path in sources:
        for pattern, group in groups:
            match = isinstance(path, str) and pattern.search(path[-_MAX_MATCH_LENGTH - 1 :])
            if match:
                group[str(path)] = DatasetPathMatch(match[0], match.groupdict())
                break
        else:
            return []
    return [group for _, group in groups]


def _get_cross_variant_recording_key(parsed: DatasetPathMatch) -> str:
    """Return a key that is equal for the same recording in every variant."""
    session = re.search(GESTURE_SESSION_PATTERN, parsed.name)
    return session[0] if session else f"{parsed.fields['label']}/{Path(parsed.name).stem}"


def _list_split_markers(path: str) -> list[str]:
    return [marker.split for marker in map(parse_split_marker, path.split("/")[:-1]) if marker]


def _has_tebn_split_directories(parsed_paths: Mapping[str, DatasetPathMatch]) -> bool:
    """Return whether all split directories are those that spikingjelly's `CIFAR10DVSTEBNSplit` fills with links."""
    return all(
        "id" in parsed.fields and markers[-1] == ("test" if int(parsed.fields["id"]) < 100 else "train")
        for path, parsed in parsed_paths.items()
        if (markers := _list_split_markers(path))
    )


def _find_identical_files(root: str, parsed_paths: Mapping[str, DatasetPathMatch]) -> Iterator[tuple[str, str]]:
    """Yield each file that repeats another, with the reason to skip it. spikingjelly links some files twice.

    Of a file and its copy in a split directory, the copy stays, since it declares the user's split. spikingjelly's
    copies declare none. Copies in both `train` and `test` stay, so that the leak check reports them.
    """
    copies_by_name = defaultdict(list)
    for path, parsed in parsed_paths.items():
        copies_by_name[parsed.name].append(path)
    if len(copies_by_name) == len(parsed_paths):
        return
    prefers_split_copy = not _has_tebn_split_directories(
        {path.removeprefix(root): parsed for path, parsed in parsed_paths.items()}
    )
    for paths in copies_by_name.values():
        markers = {path: _list_split_markers(path.removeprefix(root)) for path in paths}
        first, *others = sorted(paths, key=lambda path: bool(markers[path]) != prefers_split_copy)
        for path in others:
            is_same_split = markers[first] == markers[path] or not (markers[first] and markers[path])
            if is_same_split and (Path(first).samefile(path) or filecmp.cmp(first, path, False)):
                yield path, f"it is the same as {first}"


def apply_dataset_spec(
    manifest: Manifest, name: str | None, settings: DataSettings, variant: DatasetVariant | None = None
) -> Manifest:
    """Return `manifest` with the registry's properties of the dataset `name`, or unchanged if `name` is None.

    If `variant` is None, it is inferred from the suffix of the first source, and may stay None.
    """
    if not name:
        return manifest
    spec = get_dataset_spec(name)
    suffix_pattern = "\\" + Path(str(manifest.sources[0])).suffix
    variant = variant or next((other for other in spec.variants if other.pattern.endswith(suffix_pattern)), None)
    kind = f"{name} ({variant.name if variant else 'other'})"
    return replace(
        manifest,
        name=name,
        kind=kind,
        variant=variant,
        geometry=SensorGeometry(
            sensor=spec.sensor,
            source="dataset",
            one_camera=True,
            binding=settings.dataset == name,
            transpose=bool(variant and variant.transpose),
            rotate=bool(variant and variant.rotate),
        ),
        invariant_to=spec.invariant_to,
        test_fraction=spec.test_fraction,
        reading=ReadingSettings(time_unit=variant.time_unit, columns=variant.columns) if variant else ReadingSettings(),
        decisions=(
            DataInterpretationDecision("dataset", kind, "data.dataset" if settings.dataset == name else "the names"),
        ),
    )


def detect_public_dataset(manifest: Manifest, settings: DataSettings) -> Manifest:
    """Return `manifest` with the properties of the public dataset to which all its sources belong, if there is one.

    Several variants may be present if the most complete one contains every recording of the others. The other
    variants' files, and duplicates, are then skipped. If `settings.dataset` is set, no other dataset is tried, and its
    properties apply even if the paths do not match.
    """
    for name in [settings.dataset] if settings.dataset else DATASET_SPECS:
        spec = get_dataset_spec(name)
        groups = _group_paths_by_dataset_variant(manifest.sources, spec.variants)
        if not groups or not (
            settings.dataset or any(re.search(spec.required_pattern, str(path)) for path in manifest.sources)
        ):
            continue
        variant, chosen = max(
            zip(spec.variants, groups, strict=True),
            key=lambda pair: pair[0].recordings_per_file * len({parsed.name for parsed in pair[1].values()}),
        )
        others = {path: parsed for group in groups if group is not chosen for path, parsed in group.items()}
        if not others or set(map(_get_cross_variant_recording_key, others.values())) <= set(
            map(_get_cross_variant_recording_key, chosen.values())
        ):
            skipped = {
                **manifest.inventory.skipped,
                **dict.fromkeys(others, f"the {variant.name} copy of {name} has the same recording"),
                **dict(_find_identical_files(manifest.root or "", chosen)),
            }
            manifest = replace(
                manifest,
                sources=tuple(path for path in chosen if path not in skipped),
                parsed_paths={path: parsed for path, parsed in chosen.items() if path not in skipped},
                inventory=manifest.inventory._replace(skipped=skipped),
            )
            return apply_dataset_spec(manifest, name, settings, variant)
    return apply_dataset_spec(manifest, settings.dataset, settings)
