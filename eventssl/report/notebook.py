"""The display of a result in a notebook."""

from typing import Any

import yaml

from ..console import escape_control_characters
from .page import load_template
from .summary import summarize_result

_MAX_DISPLAYED_ROWS = 50


class NotebookResult(dict[str, Any]):
    """A dictionary that a notebook displays as its summary. It is copied, pickled and dumped as a plain `dict`."""

    def _repr_html_(self) -> str:
        summary = summarize_result(self)
        headline, table, notes, _ = summary
        if table and len(table.rows) > _MAX_DISPLAYED_ROWS:
            notes = [f"These are the first {_MAX_DISPLAYED_ROWS} of {len(table.rows):,} rows.", *notes]
            summary = summary._replace(table=table._replace(rows=table.rows[:_MAX_DISPLAYED_ROWS]))
        html = load_template("notebook.html").render(headline=headline, tables=summary.tables, notes=notes)
        return escape_control_characters(html)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


for dumper in (yaml.SafeDumper, yaml.Dumper):
    dumper.add_representer(NotebookResult, dumper.represent_dict)
