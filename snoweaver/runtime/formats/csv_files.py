"""Delimited text: finds the delimiter, and splits the rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby, islice
from typing import Any

from ..settings import ReadSettings
from .sources import BadFile, ReadContext, Source
from .tables import SAMPLE_ROWS, CellGrid, Row, read_table

# The most that a VARCHAR column holds.
MAX_CELL_CHARACTERS = 16 << 20
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
# Old Windows programs end a text file with Ctrl-Z.
_END_OF_FILE = ["\x1a"]

csv.field_size_limit(MAX_CELL_CHARACTERS)


def read_csv(source: Source, context: ReadContext) -> Iterator[list[Any]]:
    settings = context.settings
    skipped, delimiter = settings["skip_lines"] or 0, settings["delimiter"]
    with source.text(settings["encoding"]) as text:
        sample = list(islice(text, skipped, skipped + SAMPLE_ROWS))
    if sample and (declared := _SEP_LINE.fullmatch(sample[0])):
        skipped, delimiter = skipped + 1, delimiter or declared[1]
    separator = delimiter or _find_delimiter(source.name, sample, settings)

    def rows() -> Iterator[Row]:
        with source.text(settings["encoding"]) as text:
            reader = _split(islice(text, skipped, None), separator, settings, strict=True)
            line = skipped + 1
            try:
                for cells in reader:
                    if cells != _END_OF_FILE:
                        yield line, cells
                    line = skipped + reader.line_num + 1
            except csv.Error as error:
                raise BadFile(source.name, _explain(error), f"line {line}") from None

    grid = CellGrid(source.name, "line", rows, decimal_comma=separator == ";")
    return read_table(grid, context)


def _split(lines: Iterable[str], delimiter: str, settings: ReadSettings, *, strict: bool) -> Any:
    quoting: dict[str, Any] = {"quoting": csv.QUOTE_NONE}
    if settings["quote"]:
        quoting = {"quotechar": settings["quote"]}
    spaces = delimiter != " "
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=spaces, strict=strict, **quoting)


def _find_delimiter(name: str, sample: list[str], settings: ReadSettings) -> str:
    """The one that splits the most consecutive lines. A tie goes to the most lines of one width.

    Consecutive, because a title and every data row may hold a comma while the header has none.
    """
    scores = dict.fromkeys(_DELIMITERS, (0, 0))
    header, lines = settings["header"], [line for line in sample if line.strip()]
    for delimiter in _DELIMITERS:
        with suppress(csv.Error):
            widths = list(map(len, _split(lines, delimiter, settings, strict=False)))
            fitting = [n if n > 1 and (not header or n == len(header)) else 0 for n in widths]
            run = max((len(list(run)) for fits, run in groupby(fitting, bool) if fits), default=0)
            scores[delimiter] = run, max(Counter(filter(None, fitting)).values(), default=0)
    most = max(scores.values())
    best, *rivals = (delimiter for delimiter, score in scores.items() if score == most)
    if any(most) and rivals:
        raise BadFile(
            name,
            f"either {_DELIMITERS[best]} or {_DELIMITERS[rivals[0]]} could separate its cells. "
            "Set `read.delimiter`.",
        )
    return best


def _explain(error: csv.Error) -> str:
    remedy = "Ask its sender to correct it. If the file never quotes cells, set `read.quote: ''`."
    if "field limit" in str(error):
        return f"a cell is over {MAX_CELL_CHARACTERS >> 20} MB, or a quote is not closed. {remedy}"
    if "end of data" in str(error):
        return f"a quote is never closed, as when a file is cut short. {remedy}"
    return f"text follows a closing quote. A quote inside a cell must be doubled. {remedy}"
