"""The data of the `explore` page: each clip's animation and map position, and the label table that the page saves."""

from base64 import b64encode
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray
from torch.nn.functional import adaptive_avg_pool3d

from ..data.annotations.label_values import RESERVED_VALUE_PATTERN
from ..data.annotations.table_columns import SHORTCUT_COLUMN
from ..data.clips.store import ClipStore
from ..data.dataset import Dataset
from ..data.framing import Framing
from ..data.geometry import SensorGeometry
from ..data.label_sheet import LabelTableTemplate, read_class_shortcuts
from ..evaluation.exploration import ClipEmbeddings
from ..evaluation.search import find_neighbours_excluding_self
from ..files import compute_digest
from ..results import ExploreResult
from ..runs.directory import format_csv
from .images import render_sprite_sheet
from .page import InteractivePageAssets
from .projection import project_to_2d

_FRAME_COUNT = 8  # of an animation. Its sprite sheet starts with one more image, the sum of all frames.
_NEIGHBOUR_COUNT = 12
_MAX_MAP_CLIPS = 1500
_MAX_SHOWN_LABEL_ERRORS = 60
# A pixel takes at most 4 bits, and base64 adds a third. So the map's sprites take at most 10 MB, and the picks' 11 MB.
_MAX_MAP_SPRITE_SIDE = 32
_MAX_TOTAL_PICK_PIXELS = 16_000_000
_MAX_PICK_SPRITE_SIDE = 160
_DEFAULT_SENSOR_SIZE = (64, 64)  # for data without a common sensor, such as crops
_SCRIPT_NAMES = (  # in `templates/explore`, in the order of execution
    *("common", "class_names", "label_state", "action_history", "label_table", "clips"),
    *("subject", "subject_view", "panel", "answer_list", "class_editor"),
    *("name_input", "typed_word", "keyboard", "pointer"),
    *("map_viewport", "map_colours", "map_selection", "map_drawing", "map_gestures", "galleries", "main"),
)


def choose_preview_size_and_frame_count(framing: Framing, geometry: SensorGeometry, clip_count: int) -> Framing:
    """Return the framing of `clip_count` picks: the sensor's aspect ratio, as large as the page's size limit allows."""
    width, height = geometry.get_canvas_size(geometry.sensor or _DEFAULT_SENSOR_SIZE)
    max_area_scale = _MAX_TOTAL_PICK_PIXELS / (clip_count * (_FRAME_COUNT + 1) * width * height)
    scale = min(1, _MAX_PICK_SPRITE_SIDE / max(width, height), max_area_scale**0.5)
    changes = {
        "size": _scale_image_size(width, height, scale),
        "steps": _FRAME_COUNT,
        "bins_per_step": 1,
        "by": "time",
        "window_ms": None,
        "max_clip_s": max(framing.max_clip_s, framing.window_us / 1e6),
    }
    return framing.model_copy(update=changes)


def _scale_image_size(width: int, height: int, scale: float) -> tuple[int, int]:
    return max(1, round(scale * width)), max(1, round(scale * height))


def _encode_sprites(clips: ClipStore, max_side: int) -> dict[str, Any]:
    """Return each clip's sprite sheet as a base64 PNG, and the aspect ratio of one frame."""
    width, height = _scale_image_size(*clips.framing.size, min(1, max_side / max(clips.framing.size)))
    sprites = []
    for index in range(len(clips)):
        counts = clips.load_batch(np.array([index]))[0]
        pooled = adaptive_avg_pool3d(counts.transpose(0, 1), (_FRAME_COUNT, height, width)).transpose(0, 1)
        sprites.append(b64encode(render_sprite_sheet(pooled)).decode())
    return {"sprites": sprites, "aspectRatio": width / height}


def _encode_categorical(values: list[Any]) -> dict[str, list[Any]]:
    """Return the distinct `values` as `categories`, and each value's index among them as `codes`."""
    codes = {value: code for code, value in enumerate(dict.fromkeys(values))}
    return {"categories": list(codes), "codes": [codes[value] for value in values]}


class EmbeddingMapClips(NamedTuple):
    """The N clips that the map shows."""

    sample_indices: ndarray  # [N], ascending
    clips: ClipStore
    file_names: list[str]
    labels: list[str | None]
    features: ndarray  # [N, D]
    clusters: ndarray  # [N]
    label_error_indices: list[int]  # the clip that shows each of the result's first `suspects`

    @classmethod
    def from_embeddings(
        cls, embeddings: ClipEmbeddings, pick_indices: list[int], error_indices: list[int]
    ) -> "EmbeddingMapClips":
        """Take the samples at `pick_indices`, random others up to the limit, and the first at `error_indices`."""
        random_indices = np.random.default_rng(embeddings.seed).permutation(len(embeddings.clip_indices))
        error_indices = error_indices[:_MAX_SHOWN_LABEL_ERRORS]
        sampled_indices = list(dict.fromkeys([*pick_indices, *random_indices.tolist()]))[:_MAX_MAP_CLIPS]
        indices = np.unique([*sampled_indices, *error_indices])
        labelled_recordings = [embeddings.labelled_recordings[index] for index in indices]
        return cls(
            sample_indices=indices,
            clips=embeddings.catalogue.clips.select_clips(embeddings.clip_indices[indices]),
            file_names=[embeddings.get_sample_as_recording(index).file_name for index in indices],
            labels=[recording.label if recording else None for recording in labelled_recordings],
            features=embeddings.whitened_features[indices],
            clusters=embeddings.cluster_indices[indices],
            label_error_indices=indices.searchsorted(error_indices).tolist(),
        )


@dataclass(frozen=True)
class ExplorerPage:
    dataset: Dataset
    embeddings: ClipEmbeddings
    map_clips: EmbeddingMapClips
    pick_indices: list[int]  # the sample index of each of the result's `picks`
    picked_clips: ClipStore | None  # one clip for each of the result's `picks`
    classes: list[str]  # that the page offers from the start
    allows_labelling: bool

    def build_page_scripts_and_data(self, result: ExploreResult) -> InteractivePageAssets:
        """Return the page's scripts, with the data that they read as `pageData`."""
        label_errors = zip(result["suspects"], self.map_clips.label_error_indices, strict=False)
        page_data = {
            "frameCount": _FRAME_COUNT,
            "labelCount": result["labels"],
            "clipNoun": self.map_clips.clips.framing.clip_display_name,
            "map": self._build_embedding_map_data(),
            "clusterFractions": result["clusters"],
            "labelErrors": [{**error, "clipIndex": clip_index} for error, clip_index in label_errors],
            "labelling": self._build_labelling_ui_data(),
        }
        return InteractivePageAssets("explore.html", [f"explore/{name}.js" for name in _SCRIPT_NAMES], page_data)

    def _build_embedding_map_data(self) -> dict[str, Any]:
        map_clips = self.map_clips
        positions = project_to_2d(map_clips.features)
        positions = (positions - positions.min(0)) / np.ptp(positions, axis=0).clip(1e-9)
        _, neighbours = find_neighbours_excluding_self(map_clips.features, np.arange(len(positions)), _NEIGHBOUR_COUNT)
        return {
            **_encode_sprites(map_clips.clips, _MAX_MAP_SPRITE_SIDE),
            "files": _encode_categorical(map_clips.file_names),
            "labels": _encode_categorical(map_clips.labels),
            "clusters": map_clips.clusters.tolist(),
            "timeRanges": (map_clips.clips.event_ranges[:, 1:] / 1e6).tolist(),
            "positions": positions.astype(float).round(4).tolist(),
            "neighbours": neighbours.tolist(),
        }

    def _build_labelling_ui_data(self) -> dict[str, Any]:
        shortcuts = read_class_shortcuts(self.dataset.annotations)
        return {
            **(_encode_sprites(self.picked_clips, _MAX_PICK_SPRITE_SIDE) if self.picked_clips else {}),
            **(self._build_label_table_data() if self.allows_labelling else {"items": []}),
            "pickCount": len(self.pick_indices),
            "classes": [{"name": name, "shortcut": shortcuts.get(name, "")} for name in self.classes],
            "shortcutColumn": SHORTCUT_COLUMN,
            "reservedNamePattern": RESERVED_VALUE_PATTERN.pattern,
        }

    def _build_label_table_data(self) -> dict[str, Any]:
        """Return the table's earlier rows, and the items: the picks, then the map's unlabelled training clips."""
        embeddings = self.embeddings
        catalogue = embeddings.catalogue
        map_indices = self.map_clips.sample_indices
        is_training = np.isin(embeddings.clip_indices, catalogue.find_unlabelled_clips("train"))
        sample_indices = list(dict.fromkeys([*self.pick_indices, *map_indices[is_training[map_indices]].tolist()]))
        recordings = [embeddings.get_sample_as_recording(index) for index in sample_indices]
        sheet = LabelTableTemplate(self.dataset, recordings, catalogue.prepared.statistics)
        items = [
            {
                "clipIndex": int(map_indices.searchsorted(index)),
                "isTraining": bool(is_training[index]),
                "row": row,
                "replacedRows": replaced_rows,
            }
            for index, row, replaced_rows in zip(
                sample_indices, sheet.rows_to_label, sheet.replaced_row_indices, strict=True
            )
        ]
        earlier_csv = format_csv([sheet.header, *sheet.annotation_rows])
        digest = compute_digest(earlier_csv, sheet.rows_to_label, self.classes, self.map_clips.clips.event_ranges)
        return {"items": items, "earlier": earlier_csv, "storageKey": f"eventssl-history-{digest}"}
