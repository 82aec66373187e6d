"""A digest that identifies a user's network, method or views by their source code and settings.

It covers the user's helper functions, classes and global settings that this code refers to. Comments, docstrings,
annotations, formatting, trained weights and the Python version do not change it. Nor do the variables and attributes
that the code itself writes to, such as counters. A function with no retrievable source, such as one from `exec` or the
REPL, is identified by its bytecode instead.
"""

import dataclasses
import inspect
import sys
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from functools import partial
from pathlib import PurePath
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import nn

from ..files import compute_digest
from ..settings import Settings
from .function_source import AccessPath, summarize_function

CODE_DIGEST_PREFIX = "source-"

_MAX_ATTRIBUTE_DEPTH = 8
# The classes and functions of these packages are identified by name. `builtins` is not one, since it is also the
# `__module__` of a class that `exec` defines.
_LIBRARY_PACKAGES = {"eventssl", "lightly", "numpy", "pydantic", "spikingjelly", "torch", "torchvision"}
_LIBRARY_PACKAGES |= sys.stdlib_module_names - {"builtins"}
_HEAP_TYPE_FLAG = 1 << 9  # Py_TPFLAGS_HEAPTYPE, which every class that is defined in Python has
_IMMUTABLE_TYPES = bool, int, float, str, tuple, frozenset, Enum, Settings, np.generic, type(None)
_DATA_TYPES = *_IMMUTABLE_TYPES, list, dict, set, torch.Tensor, np.ndarray
_CONSTRUCTOR_NAMES = "__init__", "__post_init__"


def compute_code_digest(value: Any) -> str | None:
    """Return a digest of a user's class, function or instance, or None if `value` is None."""
    if value is None:
        return None
    written_paths: set[AccessPath] = set()
    _CodeSerializer(written_paths).serialize_with_helpers(value)  # The first pass only fills `written_paths`.
    return CODE_DIGEST_PREFIX + compute_digest(*_CodeSerializer(written_paths).serialize_with_helpers(value))


class _CodeSerializer:
    """Converts values to JSON values.

    Args:
        written_paths: the state to leave out. It receives the paths that the serialised functions write to.
    """

    def __init__(self, written_paths: set[AccessPath]) -> None:
        self._written_paths = written_paths
        self._state_paths = frozenset(written_paths)
        self._state_attributes = {path[1] for path in written_paths if len(path) > 1}
        self._helpers: list[Any] = []
        self._helper_indices: dict[int, int] = {}  # by `id`

    def serialize_with_helpers(self, value: Any) -> list[Any]:
        """Serialise `value`, and then once each helper that it refers to. The list of those grows meanwhile."""
        return [self._serialize_value(value), *map(self._serialize_value, self._helpers)]

    def _serialize_value(self, value: Any, depth: int = 0) -> Any:
        """Return the code, the plain attributes and the tensor shapes of `value`."""
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if depth > _MAX_ATTRIBUTE_DEPTH:
            return None
        serialize = partial(self._serialize_value, depth=depth + 1)
        match value:
            case torch.Tensor() | np.ndarray():
                return list(value.shape)
            case np.generic():
                return str(value)
            case list() | tuple():
                return list(map(serialize, value))
            case set() | frozenset():
                return sorted(map(serialize, value), key=ascii)
            case dict():
                return {str(key): serialize(item) for key, item in value.items()}
            case Settings():
                return value.model_dump(mode="json")
            case nn.Module():
                modules = (_list_nn_module_digest_inputs(module, self._state_attributes) for module in value.modules())
                return [list(map(serialize, inputs)) for inputs in modules]
            case FunctionType() if not _is_library_module(value.__globals__.get("__name__")):
                summary = summarize_function(value.__code__, value.__code__.co_filename)
                if value.__name__ not in _CONSTRUCTOR_NAMES:
                    self._written_paths |= summary.written_paths
                variables = self._resolve_variables(value, summary.read_paths)
                return [summary.code, serialize([value.__defaults__, value.__kwdefaults__, *variables])]
            case type() if issubclass(value, Settings):
                return {name: serialize(field.default) for name, field in value.model_fields.items()}
            case type():
                bases = [base for base in value.__mro__ if not _is_library_class(base)]
                members = (_get_declared_class_members(base) for base in bases)
                return [
                    value.__qualname__,
                    *(serialize(_drop_state_attributes(item, self._state_attributes)) for item in members),
                ]
        return list(map(serialize, _list_object_digest_inputs(value, self._state_attributes)))

    def _resolve_variables(self, function: FunctionType, paths: set[AccessPath]) -> list[dict[str, Any]]:
        """Return the values that `function` reads through `paths`: those of globals, and those of its closure."""
        closure = {}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # the variable is not assigned yet
                closure[name] = cell.cell_contents
        global_values: dict[str, Any] = {}
        closure_values: dict[str, Any] = {}
        module_name = function.__globals__.get("__name__")
        global_types = _IMMUTABLE_TYPES if _is_installed_module(module_name) else _DATA_TYPES  # A library has caches.
        for path in sorted(paths, key=ascii):
            is_closure = path[0] in closure
            if path[0] == "__class__" or not (is_closure or path[0] in function.__globals__):
                continue
            value = _resolve_access_path(closure if is_closure else function.__globals__, path)
            is_written = any(path[:length] in self._state_paths for length in range(1, len(path) + 1))
            if isinstance(value, ModuleType) or (is_written and isinstance(value, _DATA_TYPES)):
                continue
            values = closure_values if is_closure else global_values
            name = ".".join(map(str, path))
            if callable(value):
                values[name] = self._get_helper_reference(value, module_name)
            elif is_closure or isinstance(value, global_types) or _is_user_class(type(value)):
                values[name] = value
        return [global_values, closure_values]

    def _get_helper_reference(self, helper: Any, referring_module_name: str | None) -> Any:
        """Return the name of a dependency's function or class. Queue any other helper, and return its index."""
        module_name = getattr(helper, "__module__", None)
        if (
            hasattr(helper, "__qualname__")
            and module_name != referring_module_name
            and _is_installed_module(module_name)
        ):
            return helper.__name__
        if id(helper) not in self._helper_indices:
            self._helper_indices[id(helper)] = len(self._helpers)
            self._helpers.append(helper)
        return self._helper_indices[id(helper)]


def _resolve_access_path(variables: Mapping[str, Any], path: AccessPath) -> Any:
    """Follow `path` as far as dictionaries, instance attributes and the user's modules allow. It runs no code."""
    value = variables[path[0]]
    for key in path[1:]:
        if isinstance(value, ModuleType) and _is_installed_module(value.__name__):
            break
        members = value if isinstance(value, dict) else getattr(value, "__dict__", {})
        if isinstance(value, type) or key not in members:
            break
        value = members[key]
    return value


def _drop_state_attributes(attributes: Mapping[str, Any], state_attributes: set[str]) -> dict[str, Any]:
    return {
        name: value
        for name, value in attributes.items()
        if not (name in state_attributes and isinstance(value, _DATA_TYPES))
    }


def _is_installed_module(module_name: str | None) -> bool:
    """Return whether a module belongs to a library or to any other installed package."""
    file_name = getattr(sys.modules.get(str(module_name)), "__file__", None) or ""
    return _is_library_module(module_name) or not {"site-packages", "dist-packages"}.isdisjoint(
        PurePath(file_name).parts
    )


def _is_user_class(cls: type) -> bool:
    return not (_is_library_class(cls) or _is_installed_module(cls.__module__))


def _list_object_digest_inputs(value: Any, state_attributes: set[str]) -> list[Any]:
    """Return the values that identify a wrapped function, a named object, or any other instance."""
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, Enum):
        return [value.name]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    is_wrapper = "__wrapped__" in getattr(value, "__dict__", ())  # a library's decorator around a user's function
    if is_wrapper or inspect.isroutine(value) or inspect.ismodule(value):
        return [getattr(value, "__name__", None), getattr(value, "__wrapped__", None)]
    return [type(value), _drop_state_attributes(vars(value), state_attributes) if hasattr(value, "__dict__") else None]


def _list_nn_module_digest_inputs(module: nn.Module, state_attributes: set[str]) -> list[Any]:
    """Return a module's class, public attributes and parameters, without those of its submodules."""
    public = {name: value for name, value in vars(module).items() if not name.startswith("_") and name != "training"}
    return [
        type(module),
        _drop_state_attributes(public, state_attributes),
        dict(module.named_parameters(recurse=False)),
    ]


def _is_library_module(module_name: str | None) -> bool:
    return str(module_name).partition(".")[0] in _LIBRARY_PACKAGES


def _is_library_class(cls: type) -> bool:
    return not cls.__flags__ & _HEAP_TYPE_FLAG or _is_library_module(cls.__module__)


def _get_declared_class_members(cls: type) -> dict[str, Any]:
    """Return a class's methods and public attributes, without the methods that Python generates for it."""

    def is_user_declared_member(name: str, member: Any) -> bool:
        if name.startswith("__") and (dataclasses.is_dataclass(cls) or issubclass(cls, tuple)):
            return name in ("__call__", "__post_init__")
        is_method = callable(member) or isinstance(member, classmethod | property)
        return not name.startswith("__annotate") and (is_method or not name.startswith("_"))

    return {name: member for name, member in vars(cls).items() if is_user_declared_member(name, member)}
