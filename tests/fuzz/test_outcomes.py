"""A few seeded inputs for each fuzz target, which keep the targets working. `python -m tests.fuzz` runs many more."""

from random import Random

import pytest

from eventssl import EventSSLError
from tests.factories import write_file
from tests.fuzz.mutations import generate_mutated_input
from tests.fuzz.outcomes import run_target
from tests.fuzz.targets import FuzzTarget, load_targets

TARGETS = load_targets()


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_parse_and_mutated_inputs_give_no_finding(tmp_path, name):
    target = TARGETS[name]
    seeds = list(target.build_seeds(tmp_path))
    path = tmp_path / target.file_name
    for seed in seeds:
        target.parse(write_file(path, seed))
    rng = Random(0)
    for _ in range(10):
        outcome = run_target(target, write_file(path, generate_mutated_input(seeds, target.tokens, rng)))
        assert outcome.kind != "finding", outcome


@pytest.mark.parametrize(
    ("cause", "expected_kind"),
    [
        (None, "rejected"),
        (ValueError(), "wrapped"),
        (MemoryError(), "finding"),
        (IndexError("index is out of bounds"), "finding"),
    ],
)
def test_root_cause_decides_the_outcome(tmp_path, cause, expected_kind):
    def raise_wrapped_error(path):
        try:
            raise cause or EventSSLError("invalid")
        except Exception as error:
            raise EventSSLError(str(path)) from error

    assert run_target(FuzzTarget("a", list, raise_wrapped_error), tmp_path).kind == expected_kind
