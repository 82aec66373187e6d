"""Export a comparison's table as CSV rows and as LaTeX."""

from collections.abc import Sequence

from ..console import escape_control_characters
from ..results import RunComparison
from .formatting import ReportTable

_CSV_COLUMNS = ("std", "control", "runs", "labels", "encoder", "data", "split", "run")
_LATEX_ESCAPES = {character: rf"\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # At the start of a row, `[` and `*` would be read as options of the preceding line break.
    "*": "{*}",
    "±": r"$\pm$",
    "\n": " ",
}


def build_comparison_rows(comparison: RunComparison) -> list[list[object]]:
    """Return the header and the rows of the CSV table, with unrounded numbers and a column for each difference."""
    setting_names = sorted({name for row in comparison["rows"] for name in row["differences"]})
    rows: list[list[object]] = [["kind", comparison["rows"][0]["metric"], *_CSV_COLUMNS, *setting_names]]
    for row in comparison["rows"]:
        measurements = [row["score"], row["spread"], row["control"], len(row["runs"]), row["labels"]]
        split = f"{row['split']['name']} {row['split']['fingerprint']}"
        settings = [row["differences"].get(name) for name in setting_names]
        rows.append([row["kind"], *measurements, row["encoder"], row["data"], split, row["runs"][0], *settings])
    return rows


def format_latex_table(table: ReportTable) -> str:
    """Return a `tabular` environment that needs no package. Every cell is escaped."""
    begin = rf"\begin{{tabular}}{{{'l' * len(table.columns)}}}"
    header = _format_latex_row(table.columns)
    body = map(_format_latex_row, table.rows)
    return "\n".join([begin, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def _format_latex_row(cells: Sequence[str]) -> str:
    return " & ".join(map(_escape_latex, cells)) + r" \\"


def _escape_latex(text: str) -> str:
    return escape_control_characters(text).translate(str.maketrans(_LATEX_ESCAPES)).replace("--", "-{}-")
