"""The behaviour that every function of the Python API shares."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import torch

from ..errors import EventSSLError, Parameter
from ..report.notebook import NotebookResult

P = ParamSpec("P")
R = TypeVar("R")


def wrap_api_errors_and_result(function: Callable[P, R]) -> Callable[P, R]:
    """Raise memory and file-system errors as `EventSSLError`, and make a result display as HTML in a notebook."""

    @functools.wraps(function)
    def run_command_with_error_translation(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            result = function(*args, **kwargs)
        except (MemoryError, RuntimeError) as error:
            if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "allocate memory" not in str(error):
                raise
            raise EventSSLError(
                "out of memory; lower ", Parameter("batch_size"), " or ", Parameter("size"), ". Any checkpoint is kept"
            ) from error
        except OSError as error:
            raise EventSSLError(f"{error.filename or 'a file operation failed'}: {error.strerror or error}") from error
        return cast(R, NotebookResult(result)) if isinstance(result, dict) and result else result

    return run_command_with_error_translation
