"""A mutation fuzzer for the parsers, on Linux: python -m tests.fuzz TARGET... --seconds 300

A finding is an exception other than EventSSLError, an out-of-bounds access in numba, a crash, or an input that exceeds
the memory or time limit. The first input of each distinct finding is saved, and the exit status is then 1.
"""

import os
import tempfile

# numba reads these on import. Its cache key omits the bounds check, so the fuzzer needs a cache of its own.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["NUMBA_CACHE_DIR"] = f"{tempfile.gettempdir()}/eventssl-fuzz-numba-{os.getuid()}"
os.environ["NUMBA_CACHE_LOCATOR_CLASSES"] = "UserProvidedCacheLocator"

import argparse
import multiprocessing
import resource
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from random import Random

from tests.factories import write_file
from tests.fuzz.mutations import generate_mutated_input
from tests.fuzz.outcomes import Outcome, run_target
from tests.fuzz.targets import FuzzTarget, load_targets


def _run_worker(
    run_input: Callable[[int], Outcome], first_index: int, sender: Connection, options: argparse.Namespace
) -> None:
    """Send the outcome of each input from `first_index` on. Signals enforce the timeouts, also in native code."""
    mapped_bytes = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped_bytes + (options.memory_mib << 20),) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for index in count(first_index):
        signal.setitimer(signal.ITIMER_PROF, options.timeout_s)  # CPU time, which other processes do not affect
        signal.setitimer(signal.ITIMER_REAL, 10 * options.timeout_s)
        sender.send(run_input(index))


def _generate_outcomes(run_input: Callable[[int], Outcome], options: argparse.Namespace) -> Iterator[Outcome]:
    """Yield the outcomes of inputs 0, 1, ... for `options.seconds`, from a forked worker that restarts if it dies."""
    deadline = time.monotonic() + options.seconds
    index = 0
    while time.monotonic() < deadline:
        receiver, sender = multiprocessing.Pipe(duplex=False)
        context = multiprocessing.get_context("fork")
        worker = context.Process(target=_run_worker, args=(run_input, index, sender, options), daemon=True)
        worker.start()
        sender.close()
        try:
            while time.monotonic() < deadline:
                index += 1
                yield receiver.recv()
        except EOFError:
            worker.join()
            is_timeout = worker.exitcode in (-signal.SIGPROF, -signal.SIGALRM)
            yield Outcome("finding", "timeout" if is_timeout else f"crash with exit code {worker.exitcode}")
        finally:
            worker.kill()
            worker.join()


def fuzz_target(name: str, target: FuzzTarget, directory: Path, options: argparse.Namespace) -> int:
    """Fuzz `target` in the empty `directory`, print a summary, and return the number of distinct findings."""
    seeds = list(target.build_seeds(directory))
    path = directory / target.file_name
    for seed in seeds:  # This also imports and compiles before the limits apply.
        target.parse(write_file(path, seed))

    def generate_input(index: int) -> bytes:
        return generate_mutated_input(seeds, target.tokens, Random(f"{options.seed}/{index}"))

    def run_input(index: int) -> Outcome:
        return run_target(target, write_file(path, generate_input(index)))

    kind_counts: Counter[str] = Counter()
    signatures: dict[str, set[str]] = {"finding": set(), "wrapped": set()}
    for index, (kind, signature, message) in enumerate(_generate_outcomes(run_input, options)):
        kind_counts[kind] += 1
        if signature and signature not in signatures[kind]:
            signatures[kind].add(signature)
            saved_path = options.output_directory / f"{name}-{options.seed}-{index}" / target.file_name
            write_file(saved_path, generate_input(index))
            print(f"{name}: {kind}: {signature} {message} {saved_path}", flush=True)
    finding_count = len(signatures["finding"])
    print(f"{name}: {kind_counts.total()} inputs {dict(kind_counts)}, {finding_count} distinct findings", flush=True)
    return finding_count


def main() -> int:
    targets = load_targets()
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("names", nargs="+", choices=targets, metavar="TARGET", help=" ".join(targets))
    parser.add_argument("--seconds", type=float, default=300, help="wall-clock time for each target")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timeout-s", type=float, default=10, help="CPU time for each input")
    parser.add_argument("--memory-mib", type=int, default=1024, help="address space beyond that used after the seeds")
    parser.add_argument("--output-directory", type=Path, default=Path(tempfile.gettempdir(), "eventssl-fuzz"))
    options = parser.parse_args()
    finding_count = 0
    for name in options.names:
        with tempfile.TemporaryDirectory() as directory:
            finding_count += fuzz_target(name, targets[name], Path(directory), options)
    return int(finding_count > 0)


if __name__ == "__main__":
    sys.exit(main())
