"""Results have the keys and types that they declare, and a wheel has all of the package."""

import tomllib
import typing
from pathlib import Path

import pytest
from pydantic import TypeAdapter

import eventssl

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize(
    ("command", "build_arguments"),
    [
        ("pretrain", lambda model, data: {"data": data, "recipe": "debug"}),
        ("pretrain", lambda model, data: {"data": data / "train/across", "recipe": "debug"}),
        ("knn", lambda model, data: {"encoder": model, "data": data}),
        ("knn", lambda model, data: {"encoder": model, "data": data / "test/across"}),
        ("finetune", lambda model, data: {"encoder": model, "data": data, "linear": True}),
        ("train", lambda model, data: {"data": data, "like": model}),
        ("explore", lambda model, data: {"encoder": model, "data": data / "test/across", "pick": 3}),
        ("compare", lambda model, data: {"runs": [model]}),
        ("analyze", lambda model, data: {"encoder": model, "data": data}),
        ("inspect", lambda model, data: {"data": data}),
        ("embed", lambda model, data: {"encoder": model, "data": data, "out": "f.npz"}),
        ("predict", lambda model, data: {"model": model, "paths": data, "window_ms": 100}),
        ("export", lambda model, data: {"run": model, "out": "m.safetensors"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_result_matches_its_declared_type(classifier_run, two_class_dataset, command, build_arguments):
    function = getattr(eventssl, command)
    result = function(**build_arguments(classifier_run, two_class_dataset))
    # Validation drops keys that are not declared.
    assert TypeAdapter(typing.get_type_hints(function)["return"]).validate_python(result, strict=True) == result


def test_pyproject_lists_every_package_and_data_directory():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = [".".join(path.parent.relative_to(ROOT).parts) for path in (ROOT / "eventssl").rglob("__init__.py")]
    data_directories = ["recipes", "recipes.paper", "report.templates", "report.templates.explore"]
    assert listed == sorted([*found, *(f"eventssl.{name}" for name in data_directories)])
