"""Render a report as one HTML file that opens offline.

All text from users is escaped, and the page's content security policy allows no script but the embedded one.
"""

import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from importlib.resources import files
from typing import Any, NamedTuple

from ..console import escape_control_characters
from ..settings import flatten_settings
from .formatting import AnyResult, ReportTable
from .summary import summarize_result

MAX_TABLE_ROWS = 100  # of a list in a section; the result has the whole list
# A command, an option or a key in backticks, as our messages write them. It cannot contain markup.
_CODE_SPAN = re.compile(r"`([\w-][\w .=,/-]*)`")


class CaptionedImage(NamedTuple):
    """An image with a caption."""

    png: bytes
    caption: str
    tooltip: str = ""
    is_mismatch: bool = False  # It is outlined in red.


class TitledImageRow(NamedTuple):
    """A titled row of images."""

    title: str
    tiles: Sequence[CaptionedImage]
    is_large: bool = False  # The images have lines or text, so they are not reduced to thumbnails.


@dataclass(frozen=True)
class ReportSection:
    title: str
    text: str = ""
    charts: Sequence[bytes] = ()  # SVG documents
    table: ReportTable | None = None
    strips: Sequence[TitledImageRow] = ()
    is_wide: bool = False  # The charts keep their size and scroll, instead of shrinking to the page.


class InteractivePageAssets(NamedTuple):
    """The template, JavaScript and data of an interactive page."""

    template_name: str
    file_names: Sequence[str]  # of JavaScript in `templates/`, in the order of execution
    data: dict[str, Any]  # embedded as JSON


def _render_code_spans(text: str) -> str:
    """Return `text` as HTML, with each `_CODE_SPAN` in a `code` element."""
    from markupsafe import Markup, escape

    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", str(escape(text))))


def load_template(name: str) -> Any:
    """Return the Jinja2 template `name` from `templates/`, with HTML escaping enabled."""
    from jinja2 import Environment, PackageLoader

    environment = Environment(loader=PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    environment.filters["code_spans"] = _render_code_spans
    return environment.get_template(name)


def render_report(
    result: AnyResult,
    sections: Sequence[ReportSection],
    run_manifest: dict[str, Any],
    script: InteractivePageAssets | None = None,
) -> str:
    """Return the HTML of the result's summary, then `sections`, then a table of the split, dataset and `run_manifest`.

    With a `script`, its template replaces the summary's table and the sections.
    """
    details = {"split": result.get("split", {}), "dataset": result.get("data", {}), **run_manifest}
    detail_rows = [[name, escape_control_characters(str(value))] for name, value in flatten_settings(details).items()]
    script_names = script.file_names if script else ()
    code = "\n".join(files(__package__).joinpath("templates", name).read_text("utf-8") for name in script_names)
    return load_template(script.template_name if script else "report.html").render(
        command=result["command"],
        summary=summarize_result(result),
        sections=sections,
        details=ReportTable(["", ""], detail_rows),
        script=script,
        code=code,
        code_hash=b64encode(sha256(code.encode()).digest()).decode(),
    )
