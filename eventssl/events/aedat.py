"""Reader for iniVation's AEDAT 2.0, 3.1 and 4. The first line of a file gives its version."""

import re
from contextlib import ExitStack
from pathlib import Path

from .aedat2 import list_aedat2_cameras
from .aedat3 import list_aedat3_cameras
from .aedat4 import list_aedat4_cameras
from .arrays import StreamOpeners
from .errors import InvalidFileError
from .stream import ReadingSettings


def open_aedat(path: str, reading: ReadingSettings, stack: ExitStack) -> StreamOpeners:
    """Return an opener for each camera. Each stream opens the file again, so streams share no file position."""
    with Path(path).open("rb") as file:
        version_match = re.match(rb"#!AER-DAT(\d\.\d)", file.peek(12))
        match version_match and version_match[1].decode():
            case "4.0":
                return list_aedat4_cameras(file)
            case "3.1":
                return list_aedat3_cameras(file)
            case "2.0":
                return list_aedat2_cameras(file, reading.sensor)
            case None:
                raise InvalidFileError(
                    "it does not start with `#!AER-DAT`; it is damaged, or AEDAT 1.0 (save it again in jAER)"
                )
            case version:
                raise InvalidFileError(f"AEDAT {version} is not supported; save it again as 2.0 in jAER, or as 4 in DV")
