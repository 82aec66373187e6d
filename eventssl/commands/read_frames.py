"""`read_frames`: a few recordings as one tensor of frames."""

from typing import Unpack

import numpy as np
from torch import Tensor

from ..config.inference import prepare_inference_dataset, resolve_inference_config
from ..config.options import CommandOptions, StrPath
from ..data.discovery.discover import DataInput
from ..errors import EventSSLError
from ..evaluation.rows import find_empty_recordings
from ..models.model import Model
from ..runs.model_file import load_or_copy_model
from .decorator import wrap_api_errors_and_result


@wrap_api_errors_and_result
def read_frames(encoder: StrPath | Model, data: DataInput, **options: Unpack[CommandOptions]) -> Tensor:
    """Return event counts [clips, T, 2, H, W], framed for this encoder.

    Args:
        encoder: a run, an exported file or an `Encoder`.
        data: a recording, a small directory, or events as `read_events` returns them. For a large one, use `Clips`.
        **options: the commands' options, such as `sensor`.

    Example:
        frames = read_frames("runs/first", read_events("clip.aedat4"))
    """
    model = load_or_copy_model(encoder)
    recipe = resolve_inference_config(model, data, options, needs_labels=False, keep_all_windows=False)
    prepared = prepare_inference_dataset(recipe, model, data, options)
    spans = {index: prepared.recordings[index].span for index in find_empty_recordings(prepared)}
    # An empty recording gets a clip of zeros, unless it is only the time between labelled spans.
    empty_indices = [index for index, span in spans.items() if not (span and span.is_implicit)]
    clips = prepared.clips.with_empty_clips(np.array(empty_indices, np.int64))
    if not len(clips):
        raise EventSSLError(f"{prepared.dataset.name} has no events to use")
    return clips.load_frames(np.arange(len(clips)))
