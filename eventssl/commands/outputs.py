"""Write a command's report into its run directory."""

from collections.abc import Sequence
from typing import TypeVar

from ..files import write_json, write_text
from ..report.comparison import build_comparison_rows, format_latex_table
from ..report.page import InteractivePageAssets, ReportSection, render_report
from ..report.sections import build_label_efficiency_sections
from ..report.summary import summarize_result
from ..report.task_summaries import get_main_metric
from ..results import CommonReportKeys, CompareResult
from ..runs.directory import REPORT_FILE_NAME, RunDirectory

ReportT = TypeVar("ReportT", bound=CommonReportKeys)
ComparisonT = TypeVar("ComparisonT", bound=CompareResult)


def write_report(
    run: RunDirectory, result: ReportT, sections: Sequence[ReportSection], script: InteractivePageAssets | None = None
) -> ReportT:
    """Write `report.json` and `report.html`, send the scores to the tracker, and return `result`."""
    write_json(run.path / REPORT_FILE_NAME, result)
    write_text(run.path / "report.html", render_report(result, sections, run.manifest, script))
    run.tracker.log_scores(result, get_main_metric(result).key)
    return result


def write_comparison_report(run: RunDirectory, result: ComparisonT) -> ComparisonT:
    """Write the report and, if the comparison has rows, `table.csv` and `table.tex`. Return `result`."""
    if table := summarize_result(result).table:
        run.write_csv_table("table.csv", build_comparison_rows(result))
        write_text(run.path / "table.tex", format_latex_table(table))
    return write_report(run, result, build_label_efficiency_sections(result))
