"""`compare`: tabulate finished runs, with those that differ only in their seed in one row."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import cast

from ..config.options import StrPath
from ..console import is_main_process
from ..errors import EventSSLError
from ..report.aggregation import aggregate_results_over_seeds
from ..report.formatting import AnyResult
from ..report.task_summaries import get_main_metric, get_result_task_type
from ..results import CompareResult
from ..runs.directory import REPORT_FILE_NAME, RunDirectory, read_run_report
from .decorator import wrap_api_errors_and_result
from .outputs import write_comparison_report


@wrap_api_errors_and_result
def compare(runs: StrPath | Sequence[StrPath], out: StrPath | None = None) -> CompareResult:
    """Tabulate finished runs. Those that differ only in their seed become a mean and a standard deviation.

    Args:
        runs: directories of `knn`, `finetune`, `train`, `evaluate`, `sweep`, or `pretrain` on data with labels.
        out: a new directory, for the report, `table.csv` and `table.tex`.

    Example:
        compare(["runs/lif", "runs/plif"], "runs/table")
    """
    if not is_main_process():
        return cast(CompareResult, {})
    run = RunDirectory("compare", out)
    paths = [runs] if isinstance(runs, str | PathLike) else runs
    directories = {Path(path).resolve(): Path(path) for path in paths}.values()  # each run counts once
    if not directories:
        raise EventSSLError("pass at least one run to compare")
    results = [result for directory in directories for result in _read_scored_results(directory)]
    if len(tasks := sorted({get_result_task_type(result).name for result in results})) > 1:
        raise EventSSLError(f"the runs are of different tasks ({', '.join(tasks)}); compare those of one task")
    comparison = aggregate_results_over_seeds(results)
    result: CompareResult = {**run.build_report_header(), **comparison}
    with run.open_run_for_writing({"runs": list(map(str, directories))}):
        return write_comparison_report(run, result)


def _read_scored_results(directory: Path) -> list[AnyResult]:
    """Return the result of a run or, if its report is itself a comparison, those of the runs in its subdirectories."""
    result = read_run_report(directory) | {"out": str(directory)}
    nested_reports = sorted(directory.glob(f"*/{REPORT_FILE_NAME}")) if "rows" in result else []
    if nested_reports:
        return [nested for path in nested_reports for nested in _read_scored_results(path.parent)]
    if not {get_main_metric(result).key, "group", "split"} <= result.keys():
        raise EventSSLError(f"{directory} has no accuracy to compare; score it with `eventssl knn` on labelled data")
    return [result]
