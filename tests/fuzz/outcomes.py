"""Run a target on one input, and classify the outcome."""

import traceback
from pathlib import Path
from typing import NamedTuple

from eventssl import EventSSLError
from tests.fuzz.targets import FuzzTarget


class Outcome(NamedTuple):
    # "parsed"; "rejected" by a check; "wrapped", if an EventSSLError only relays another exception; or "finding"
    kind: str
    signature: str = ""  # the exception's type and origin, which is equal for inputs that reach the same fault
    message: str = ""


def _describe_exception(kind: str, error: BaseException) -> Outcome:
    frames = traceback.extract_tb(error.__traceback__)
    origin = ([frame for frame in frames if "/eventssl/" in frame.filename] or frames)[-1]
    signature = f"{type(error).__name__} at {Path(origin.filename).name}:{origin.lineno}"
    return Outcome(kind, signature, ascii(str(error)[:160]))


def _is_resource_or_bounds_error(error: BaseException) -> bool:
    is_numba_bounds_error = isinstance(error, IndexError) and str(error) == "index is out of bounds"
    return is_numba_bounds_error or isinstance(error, MemoryError | RecursionError)


def run_target(target: FuzzTarget, path: Path) -> Outcome:
    """Parse `path`. Readers wrap every exception in an EventSSLError, so the root cause decides the outcome."""
    try:
        target.parse(path)
    except EventSSLError as error:
        cause: BaseException = error
        while isinstance(cause, EventSSLError) and cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, EventSSLError):
            return Outcome("rejected")
        return _describe_exception("finding" if _is_resource_or_bounds_error(cause) else "wrapped", cause)
    except Exception as error:
        return _describe_exception("finding", error)
    return Outcome("parsed")
