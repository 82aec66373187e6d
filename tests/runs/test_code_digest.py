import importlib.util
import itertools
import linecache
import runpy
import sys
import types
from functools import partial

import pytest
import torch

from eventssl.runs.code_digest import compute_code_digest

NETWORK = """
import torch
from torch import nn

SCALE = 2

class Network(nn.Module):
    def __init__(self, threshold=0.5):
        super().__init__()
        self.threshold = threshold

    @staticmethod
    def clip(values):
        return values.clamp(0, 1)

    @torch.no_grad()
    def forward(self, frames):
        rows = [row * SCALE for row in frames]
        return self.clip(torch.stack(rows)) > self.threshold
"""
REFORMATTED_NETWORK = '''
"""A module docstring."""
import torch
from torch import nn

SCALE = 2
row = 7  # a global with the name of a local variable


class Network(nn.Module):
    """A class docstring."""

    def __init__(self, threshold: float = 0.50) -> None:
        super().__init__()  # a comment
        self.threshold = (threshold)

    @staticmethod
    def clip(values): return values.clamp(0, 1)

    @torch.no_grad()
    def forward(self, frames):
        """A method docstring."""
        rows = [
            row*SCALE for row in frames
        ]

        return self.clip(torch.stack(rows)) > self.threshold
'''
DATACLASS_VIEWS = """
from dataclasses import dataclass

@dataclass(frozen=True)
class Views:
    names: tuple = ("a", "b")

    def __call__(self, frames):
        return {name: f"{name!r:>{len(frames)}}" for name in self.names}
"""
METHOD_WITH_HELPERS = """
import argparse, functools
import torch
from torch.nn.functional import mse_loss as distance
import user_helpers

CONFIG = {"weight": 1, "epochs": 10}
args = argparse.Namespace(margin=0.1, resume=False)
history = []
step_count = 0

class Scaler:
    def apply(self, loss):
        return 3 * loss

@functools.cache
def get_sign(depth):
    return get_sign(depth - 1) if depth else +1

def compute_loss(first, second):
    return Scaler().apply(get_sign(2) * distance(first, second)) + user_helpers.penalize(first)

def unused():
    return 5

class Method(torch.nn.Module):
    call_count = 0

    def forward(self, first, second):
        global step_count
        step_count += 1
        self.call_count += 1
        history.append(step_count)
        return CONFIG["weight"] * compute_loss(first, second) + args.margin
"""
CODE_CHANGES = [("> self", ">= self"), ("SCALE = 2", "SCALE = 3"), ("=0.5", "=0.6"), ("clamp(0, 1)", "clamp(0, 2)")]


@pytest.fixture
def import_source(tmp_path):
    paths = (tmp_path / f"user_code_{index}.py" for index in itertools.count())

    def import_from_file(source):
        path = next(paths)
        path.write_text(source)
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return vars(module)

    return import_from_file


def run_without_source(source):
    namespace = {}
    exec(compile(source, "<stdin>", "exec"), namespace)
    return namespace


def test_digest_ignores_comments_docstrings_annotations_and_formatting(import_source):
    networks = [import_source(source)["Network"]() for source in (NETWORK, REFORMATTED_NETWORK)]
    assert compute_code_digest(networks[0]) == compute_code_digest(networks[1])


def test_digest_is_the_same_in_every_python_version(import_source):
    assert compute_code_digest(import_source(DATACLASS_VIEWS)["Views"]()) == "source-3b2202513748499d"


@pytest.mark.parametrize("has_source", [True, False])
@pytest.mark.parametrize(("old", "new"), CODE_CHANGES)
def test_digest_changes_with_the_code(import_source, has_source, old, new):
    load_source = import_source if has_source else run_without_source
    sources = NETWORK, NETWORK, NETWORK.replace(old, new)
    original, repeated, changed = (compute_code_digest(load_source(source)["Network"]()) for source in sources)
    assert original == repeated != changed


def test_digest_changes_with_attributes_and_shapes_but_not_with_weights(import_source):
    network_class = import_source(NETWORK)["Network"]
    assert compute_code_digest(network_class(0.1)) != compute_code_digest(network_class(0.2))
    first, second, wider = (compute_code_digest(torch.nn.Linear(2, width)) for width in (3, 3, 4))
    assert first == second != wider


def test_digest_distinguishes_lambdas_on_one_line(import_source):
    source = "functions = lambda x: x + 1, lambda x: x - 1, (lambda: lambda x: x + 1)()"
    increment, decrement, nested_increment = map(compute_code_digest, import_source(source)["functions"])
    assert increment == nested_increment != decrement


def test_digest_distinguishes_closures_partials_and_builtins():
    def build_scaler(factor):
        return lambda frames: frames * factor

    functions = [build_scaler(1), build_scaler(2), partial(build_scaler, 1), partial(build_scaler, 2)]
    functions += [torch.relu, torch.tanh]
    assert len(set(map(compute_code_digest, functions))) == len(functions)


def test_digest_of_a_notebook_cell_equals_that_of_a_file(import_source, monkeypatch):
    monkeypatch.setitem(linecache.cache, "<cell>", (len(NETWORK), None, NETWORK.splitlines(True), "<cell>"))
    namespace = {"__name__": "__main__"}
    exec(compile(NETWORK, "<cell>", "exec"), namespace)
    assert compute_code_digest(namespace["Network"]()) == compute_code_digest(import_source(NETWORK)["Network"]())


def test_digest_falls_back_to_bytecode_if_the_file_no_longer_has_the_function(import_source, tmp_path):
    functions = [import_source(f"def shift(x):\n    return x + {offset}")["shift"] for offset in (1, 2)]
    for path in tmp_path.glob("*.py"):
        path.write_text("def broken(")
    assert compute_code_digest(functions[0]) != compute_code_digest(functions[1])


def test_digest_follows_an_edit_only_once_the_file_is_imported_again(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text("def shift(x):\n    return x + 1")
    original = runpy.run_path(str(path))["shift"]
    original_digest = compute_code_digest(original)
    path.write_text("def shift(x):\n    return x + 10")
    assert compute_code_digest(runpy.run_path(str(path))["shift"]) != original_digest
    assert compute_code_digest(original) == original_digest


@pytest.fixture
def user_helpers(monkeypatch):
    module = types.ModuleType("user_helpers")
    module.penalize = lambda features: features.sum()
    monkeypatch.setitem(sys.modules, "user_helpers", module)
    return module


@pytest.mark.parametrize(
    ("old", "new", "is_changed"),
    [
        ("else +1", "else -1", True),
        ("3 * loss", "4 * loss", True),
        ("mse_loss", "l1_loss", True),
        ('"weight": 1', '"weight": 2', True),
        ("margin=0.1", "margin=0.2", True),
        ('"epochs": 10', '"epochs": 20', False),
        ("resume=False", "resume=True", False),
        ("return 5", "return 6", False),
    ],
)
def test_digest_covers_only_the_globals_that_the_code_uses(import_source, user_helpers, old, new, is_changed):
    sources = METHOD_WITH_HELPERS, METHOD_WITH_HELPERS.replace(old, new)
    original, edited = (compute_code_digest(import_source(source)["Method"]) for source in sources)
    assert (original != edited) == is_changed


def test_digest_ignores_state_and_covers_helpers_in_other_modules(import_source, user_helpers):
    method = import_source(METHOD_WITH_HELPERS)["Method"]()
    original = compute_code_digest(method)
    method(torch.ones(2), torch.zeros(2))
    assert compute_code_digest(method) == original
    user_helpers.penalize = lambda features: features.mean()
    assert compute_code_digest(method) != original
