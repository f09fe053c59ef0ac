"""Prints results to stdout and messages to stderr. No text is read as markup or as escapes."""

import re
import sys
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.text import Text

from snoweaver.errors import Problem, ProjectError
from snoweaver.value_text import as_text, counted, json_pieces, to_json

if TYPE_CHECKING:
    from snoweaver.workspace import Table

MAX_TABLE_ROWS = 1000
MAX_CELL_LENGTH = 5000
_SHORTENED = " [... --format json gives all]"
# A column squeezed below this is hard to read, so such a table is shown a record at a time.
_NARROWEST_COLUMN = 20
_UNLIMITED_WIDTH = 1_000_000
# Control characters, those that reverse the direction of text, and halves of surrogate pairs.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

messages = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


class RowFormat(StrEnum):
    """For the commands whose result is rows of a table."""

    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def results_console() -> Console:
    # A pipe has no width to wrap at.
    width = None if sys.stdout.isatty() else _UNLIMITED_WIDTH
    return Console(markup=False, emoji=False, highlight=False, width=width)


def safe(text: object) -> str:
    """Escapes the characters that could control a terminal. JSON text keeps its meaning."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", str(text).replace("\r\n", "\n"))


def say(message: object, style: str = "") -> None:
    messages.print(Text(safe(message), style))


def print_problems(problems: Sequence[Problem], label: str, style: str) -> None:
    for problem in problems:
        place = (safe(f"{problem.file}:{problem.line}: "), "bold")
        messages.print(Text.assemble(place, (f"{label}: ", style), safe(problem.message)))


def print_error(error: Exception) -> None:
    if isinstance(error, ProjectError):
        print_problems(error.problems, "error", "red")
        say(f"{counted(len(error.problems), 'error')}.")
        return
    if isinstance(error, OSError) and error.filename:
        error = Exception(f"{error.filename}: {error.strerror}.")
    messages.print(Text.assemble(("Error: ", "bold red"), safe(error)))


def print_text(text: str) -> None:
    print(safe(text).removesuffix("\n"))


def print_styled(text: Text, end: str = "\n") -> None:
    results_console().print(text, end=end, soft_wrap=True)


def print_code(code: str, language: str) -> None:
    """Highlighted on a terminal, and as it is in a pipe."""
    if not sys.stdout.isatty():
        print_text(code)
        return
    from rich.syntax import Syntax

    highlighted = Syntax("", language, theme="ansi_dark").highlight(safe(code))
    highlighted.rstrip()
    print_styled(highlighted)


def print_json(value: Any) -> None:
    print_code(to_json(value), "json")


def print_value(value: Any, output_format: Format) -> None:
    if output_format is Format.TABLE and isinstance(value, str | None):
        print_text("NULL" if value is None else value)
    else:
        print_json(value)


def print_table(table: "Table", output_format: Format | RowFormat = Format.TABLE) -> None:
    if output_format == "json":
        print_json(table.records())
        return
    if output_format == "csv":
        sys.stdout.write(safe(table.csv()) if sys.stdout.isatty() else table.csv())
        return
    print_rows(table.columns, table.rows[:MAX_TABLE_ROWS])
    if len(table.rows) > MAX_TABLE_ROWS:
        say(f"The first {MAX_TABLE_ROWS:,} of {len(table.rows):,} rows. --format json gives all.")
    elif not table.rows:
        say("No rows.", "dim")


def print_rows(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """A cell may be a rich `Text`, to give it a style."""
    from rich import box
    from rich.table import Table as RichTable

    console = results_console()
    headers = [Text(safe(column), "bold") for column in columns]
    cells = [list(map(_cell, row)) for row in rows]
    widths = [max(cell.cell_len for cell in column) for column in zip(headers, *cells, strict=True)]
    table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    if cells and sum(min(width, _NARROWEST_COLUMN) + 3 for width in widths) > console.width:
        table = RichTable(box=box.HORIZONTALS, show_edge=False, pad_edge=False, show_header=False)
        table.add_column(no_wrap=True)
        table.add_column(overflow="fold")
        for row in cells:
            for header, cell in zip(headers, row, strict=True):
                table.add_row(header, cell)
            table.add_section()
    else:
        for header, width in zip(headers, widths, strict=True):
            table.add_column(header, overflow="fold", no_wrap=width <= _NARROWEST_COLUMN)
        for row in cells:
            table.add_row(*row)
    console.print(table)


def _cell(value: Any) -> Text:
    if isinstance(value, Text):
        return value
    if value is None:
        return Text("NULL", "dim")
    if isinstance(value, datetime):
        return Text(value.isoformat(" ", "milliseconds" if value.microsecond else "seconds"))
    text = ""
    for piece in json_pieces(value, None) if isinstance(value, dict | list) else [as_text(value)]:
        text += piece
        if len(text) > MAX_CELL_LENGTH:
            return Text.assemble(safe(text[:MAX_CELL_LENGTH]), (_SHORTENED, "dim"))
    return Text(safe(text))
