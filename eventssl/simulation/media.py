"""Find images and videos, and read them as grey frames of a sensor's size."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy import ndarray
from PIL import Image, ImageOps

from ..errors import EventSSLError
from ..events.stream import Size

_IMAGE_FORMATS = "BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP"
IMAGE_SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".webm"}
_VIDEO_FORMATS = "avi,mov,matroska"  # FFmpeg's other demuxers include playlists, which would open further files
_MAX_VIDEO_HOURS = 24


def list_media_files(source: Path) -> list[Path]:
    """Return the images and videos under the directory `source`, without hidden ones, or the file `source` itself."""
    if not source.exists():
        raise EventSSLError(f"{source} does not exist")
    suffixes = IMAGE_SUFFIXES | VIDEO_SUFFIXES
    candidates = _list_visible_files(source, frozenset()) if source.is_dir() else [source]
    paths = [path for path in candidates if path.suffix.lower() in suffixes]
    if not paths:
        raise EventSSLError(f"{source} has no images or videos; their suffixes are {' '.join(sorted(suffixes))}")
    return paths


def _list_visible_files(directory: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    """Symbolic links are followed, unless they lead to one of the resolved `ancestors`."""
    if directory.resolve() in ancestors:
        return
    for path in sorted(directory.glob("[!.]*")):
        yield from _list_visible_files(path, ancestors | {directory.resolve()}) if path.is_dir() else [path]


def _convert_to_grey_frame(image: Image.Image, size: Size) -> ndarray:
    """Return the largest central region of the sensor's shape as float32 grey levels [height, width] from 0 to 255."""
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip
        image = Image.fromarray(np.asarray(image, np.float32) / 257)
    elif image.mode == "F":
        raise ValueError("its pixels are floating-point numbers of unknown range; save it with 8 or 16 bits")
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    grey_image = image if image.mode == "F" else image.convert("L")
    return np.asarray(ImageOps.fit(grey_image, size), np.float32).clip(0, 255)


def read_image(path: Path, size: Size) -> ndarray:
    """Return an image, upright as a viewer shows it, as `_convert_to_grey_frame` does."""
    try:
        with Image.open(path, formats=_IMAGE_FORMATS) as image:
            return _convert_to_grey_frame(ImageOps.exif_transpose(image), size)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise EventSSLError(f"{path} cannot be read as an image: {error}") from error


def read_video_frames(path: Path, size: Size) -> Iterator[tuple[int, ndarray]]:
    """Yield each frame's increasing time in microseconds from the first, and its grey levels [height, width]."""
    try:
        import av
    except ImportError as error:
        raise EventSSLError(f"{path} is a video, which needs PyAV: pip install 'eventssl[video]'") from error
    first_s = None
    previous_us = -1
    try:
        with path.open("rb") as file, av.open(file, "r", options={"format_whitelist": _VIDEO_FORMATS}) as container:
            for frame in container.decode(container.streams.video[0]) if container.streams.video else ():
                if frame.time is None:
                    raise ValueError("a frame has no timestamp")
                first_s = frame.time if first_s is None else first_s
                time_us = round(1e6 * (frame.time - first_s))
                if time_us > _MAX_VIDEO_HOURS * 3.6e9:
                    raise ValueError(f"it is longer than the limit of {_MAX_VIDEO_HOURS} hours")
                if time_us > previous_us:
                    previous_us = time_us
                    yield time_us, _convert_to_grey_frame(frame.to_image().rotate(frame.rotation, expand=True), size)
    except (OSError, ValueError, av.FFmpegError) as error:
        raise EventSSLError(f"{path} cannot be read as a video: {error}") from error
    if previous_us <= 0:
        raise EventSSLError(f"{path} has fewer than 2 video frames")
