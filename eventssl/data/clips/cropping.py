"""Counts a clip's events into frames that show its subject, at the resolution of the frames."""

import numpy as np
from numpy import ndarray

from ...events.order import is_nondecreasing
from ...events.stream import Events, Size
from ..framing import Framing
from .counting import NO_EXCLUDED_EVENTS, EventCounter
from .event_buffer import EventBuffer
from .subject import NO_SUBJECT, Box, locate_subject

_MIN_CROP_SIDE_PX = 16


def compute_crop_region(subject: Box, canvas_size: Size, framing: Framing) -> Box:
    """Return the region that the frames show: the smallest of the frames' shape that holds `subject`, centred on it.

    It is no larger than the canvas, and may extend beyond it by as much as the subject is smaller than the canvas. It
    therefore approaches the whole canvas continuously as the subject grows. Without a subject, it is the whole canvas.
    """
    if subject == NO_SUBJECT:
        return Box(0, 0, *canvas_size)
    frame_width, frame_height = framing.size
    pixels_per_cell = max(
        subject.width / frame_width,
        subject.height / frame_height,
        _MIN_CROP_SIDE_PX / max(framing.size),
        framing.min_crop * max(canvas_size[0] / frame_width, canvas_size[1] / frame_height),
    )
    starts = []
    sides = []
    for start, extent, frame_side, canvas_side in zip(subject[:2], subject[2:], framing.size, canvas_size, strict=True):
        side = min(canvas_side, max(1, round(pixels_per_cell * frame_side)))
        max_overhang = max(0, canvas_side - extent)
        starts.append(min(max(round(start + (extent - side) / 2), -max_overhang), canvas_side - side + max_overhang))
        sides.append(side)
    return Box(*starts, *sides)


class SubjectCounter(EventCounter):
    """An `EventCounter` that buffers a clip's events, since the crop is known only once the clip is complete."""

    def __init__(self, framing: Framing) -> None:
        super().__init__(framing)
        self._framing = framing
        self._crops_to_subject = framing.crops_to_subject
        self._buffer = EventBuffer()
        self._canvas_size = 1, 1
        self._length_us = 0

    def add_events(self, events: Events, canvas_size: Size, start_us: int, length_us: int, total_count: int) -> None:
        self._canvas_size = canvas_size
        self._length_us = length_us
        self._buffer.append_events(events, start_us, length_us)
        if self._crops_to_subject:
            self.event_count += len(events.t)
        else:
            super().add_events(events, canvas_size, start_us, length_us, total_count)

    def finish_clip(self) -> Box:
        events = self._buffer.flush_events()
        subject, is_hot = locate_subject(events.x, events.y, self._canvas_size)
        if self._crops_to_subject:
            self._count_cropped_events(events, compute_crop_region(subject, self._canvas_size, self._framing), is_hot)
        return _intersect_with_canvas(subject, self._canvas_size)

    def _count_cropped_events(self, events: Events, region: Box, is_hot: ndarray) -> None:
        self.event_count = 0  # From here on, it is the number of events in the frames.
        if not is_nondecreasing(events.t):  # a stream's events may arrive late
            order = np.argsort(events.t, kind="stable")
            events = events.select_rows(order)
            is_hot = is_hot[order] if len(is_hot) else is_hot
        if self._bins_by_count:  # Only the events that are shown are divided into bins.
            events = (events.select_rows(~is_hot) if len(is_hot) else events).crop_to_region(region)
            self._count_region_events(events, region._replace(x=0, y=0), NO_EXCLUDED_EVENTS, 0, len(events.t), 0)
        else:
            self._count_region_events(events, region, is_hot, 0, self._length_us)


def _intersect_with_canvas(box: Box, canvas_size: Size) -> Box:
    x = max(0, box.x)
    y = max(0, box.y)
    return Box(x, y, min(box.x + box.width, canvas_size[0]) - x, min(box.y + box.height, canvas_size[1]) - y)


def create_event_counter(framing: Framing) -> EventCounter:
    return SubjectCounter(framing) if framing.find_subject else EventCounter(framing)
