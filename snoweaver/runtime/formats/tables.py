"""Rows of cells, from CSV or a sheet, as records.

The rows are read twice: first to check them all and type each column, then to convert them. So a
bad file gives no records at all, and memory holds only a batch.
"""

import re
import unicodedata
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice, repeat, takewhile
from typing import Any

from ..load.naming import MAX_NAME_LENGTH, column_name
from ..settings import ReadSettings
from .columns import BadCell, column_for
from .sources import BadFile, ReadContext, shown
from .spellings import ISO_DATE, read_decorated_number

# A row's line or number, and its cells.
Row = tuple[int, list[str]]

SAMPLE_ROWS = 100
MAX_COLUMNS = 5000
_BATCH_CELLS = 40_000
_TITLE_ROWS = 3
_TOTAL = re.compile(r"(grand |sub ?)?totals?:?|sum(me)?:?|gesamt:?", re.IGNORECASE)
_CLOSING_LINE = re.compile(
    r"((total|number of) (rows|records|lines)|(row|record|line) ?count|(rows|records|lines) ?:)"
    r"[\s:=]*[0-9][0-9,.]*|\(?[0-9][0-9,.]* (row|record)(s|\(s\))( [a-z]+ed)?[.)]?"
    r"|totals?:.*|\W*end of (file|report|data)\W*",
    re.IGNORECASE,
)
# What people write in place of a missing number.
_NO_VALUE = re.compile(r"\W*|#?n[./]?a\.?|nan|\\N|nil|null|none|tb[acd]|unknown", re.IGNORECASE)
_DATA = re.compile(rf"{ISO_DATE}|-?[0-9]+\.[0-9]+")
_SKIP_LINES = "If other lines come before the header, set `read.skip_lines`."


@dataclass(frozen=True, slots=True)
class CellGrid:
    """The rows of a CSV file or a sheet. `rows` starts from the top each time it is called."""

    name: str
    # What a row is called in a message.
    unit: str
    rows: Callable[[], Iterator[Row]]
    # True for files with semicolons, which usually have decimal commas.
    decimal_comma: bool = False
    # A sheet pads its rows, where a CSV line that is too short has lost something.
    is_sheet: bool = False

    def fault(self, line: int, cause: str, column: str | None = None) -> BadFile:
        place = f"{self.unit} {line}" + (f", column {shown(column)}" if column else "")
        return BadFile(self.name, cause, place)


def read_table(grid: CellGrid, context: ReadContext) -> Iterator[list[Any]]:
    settings = context.settings
    sample = [(line, _trimmed(cells)) for line, cells in islice(_non_blank_rows(grid), SAMPLE_ROWS)]
    if not sample:
        return
    if settings["header"]:
        header: Row = (0, settings["header"])
    else:
        index = 0 if settings["skip_lines"] is not None else _find_header(grid, sample, context)
        header = sample[index]
        _check_header(grid, header, sample[index + 1 :])
        if index:
            context.log(f"{grid.name}: the header is {grid.unit} {header[0]}.")
    names = _column_names(header[1], sample)
    names_no_column = all(context.columns.has_column(name) is False for name in names.values())
    if names_no_column and context.replaces:
        raise grid.fault(
            header[0] or sample[0][0],
            f"{shown(', '.join(names.values()))} names no column of the table that it would "
            "replace, so it may be an error message. If it is the header, declare one of its "
            "names under `load.columns`.",
        )
    columns = {
        name: column_for(context.columns.hint(name), settings["decimal"], grid.decimal_comma)
        for name in names.values()
    }

    def batches() -> Iterator[tuple[Sequence[int], list[list[str]]]]:
        rows = _data_rows(grid, header, names, sample, settings)
        while batch := list(islice(rows, max(1, _BATCH_CELLS // len(header[1])))):
            lines, cells = zip(*batch, strict=True)
            by_position = list(zip(*cells, strict=False))
            yield lines, [_stripped(by_position[position], grid) for position in names]

    name, has_rows = None, False
    try:
        for lines, cells in batches():
            has_rows = True
            for name, own in zip(columns, cells, strict=True):
                columns[name].scan(lines, own)
        for name in columns:
            columns[name].decide(list(columns.values()))
    except BadCell as error:
        raise grid.fault(error.line, str(error), name) from None
    keys = list(columns)
    if not has_rows and not names_no_column:
        # A header alone means no records. `mode: replace` needs a batch to empty the table.
        yield []
    for _, cells in batches():
        values = [column.convert(own) for column, own in zip(columns.values(), cells, strict=True)]
        yield list(map(dict, map(zip, repeat(keys), zip(*values, strict=True))))


def _non_blank_rows(grid: CellGrid) -> Iterator[Row]:
    return (row for row in grid.rows() if "".join(row[1]).strip())


def _stripped(cells: Sequence[str], grid: CellGrid) -> list[str]:
    if grid.is_sheet:
        # Stripping would turn a StoredNumber into ordinary text.
        return [cell.strip() if type(cell) is str else cell for cell in cells]
    return list(map(str.strip, cells))


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while not cells[-1]:
        cells.pop()
    return cells


def _find_header(grid: CellGrid, sample: list[Row], context: ReadContext) -> int:
    index = _first_full_row(sample)
    if sample[index + 1 :] and _could_be_title(sample[index:], context):
        first, second = sample[index][0], sample[index + 1][0]
        raise grid.fault(
            first,
            f"this could be the header, or a title above {grid.unit} {second}. Set "
            f"`read.skip_lines` to {first - 1} for a header, or to {second - 1} for a title.",
        )
    return index


def _first_full_row(sample: list[Row]) -> int:
    """The first row that has a name for each cell in most of the rows below it."""
    filled = [{i for i, cell in enumerate(cells) if cell} for _, cells in sample]
    for index, own in enumerate(filled):
        # The first column may have no name, as when pandas or R writes the row's index.
        fitting = sum(below <= own | {0} for below in filled[index + 1 :])
        if 2 * fitting >= len(filled[index + 1 :]):
            break
    if index == 0 or _is_set_apart(sample, index - 1):
        return index
    # With no blank line below it, a row is a title only if it is much shorter than the next.
    # Otherwise it is the header, and the rows below it have too many cells.
    is_title = 2 * len(filled[index - 1]) <= len(own) and index < len(sample) - 1
    return index if is_title and not _is_data(sample[index][1]) else 0


def _is_set_apart(sample: list[Row], index: int) -> bool:
    """Whether more blank lines follow a row than follow the next one."""
    lines = [line for line, _ in sample[index : index + 3]]
    return len(lines) > 1 and lines[1] - lines[0] > (lines[2] - lines[1] if lines[2:] else 1)


def _could_be_title(sample: list[Row], context: ReadContext) -> bool:
    """Whether the second row shows a sign of being the header, in place of the first."""
    first, second, *below = (cells for _, cells in sample)
    if not _are_words(second) or first == second or all(map(context.columns.has_column, first)):
        return False
    if sum(map(bool, map(context.columns.has_column, second))) > len(second) / 2 or (
        first[0].endswith(":") and not first[-1].endswith(":")
    ):
        return True
    named = [second[at] for at in range(len(second)) if _is_numeric_at(below, at)]
    if _is_set_apart(sample, 0):
        return bool(named)
    # Without a blank line, more proof is needed: A1 may be data, and one number may be chance.
    has_proof = len(below) > 1 or _is_numeric_at(below, 0)
    return has_proof and len(second) == len(first) and any(map(_could_be_name, named))


def _are_words(cells: list[str]) -> bool:
    return all(cells) and not any(map(_is_numeric, cells))


def _could_be_name(cell: str) -> bool:
    return not _NO_VALUE.fullmatch(cell) and not any(map(str.isdigit, cell))


def _is_numeric(cell: str) -> bool:
    """A number, a date or a time."""
    return _is_number(cell) or bool(re.fullmatch(r"[0-9][-+0-9./: TZ]*", cell))


def _is_numeric_at(rows: list[list[str]], position: int) -> bool:
    column = [row[position] for row in rows if position < len(row) and row[position]]
    return bool(column) and all(map(_is_numeric, column))


def _check_header(grid: CellGrid, header: Row, below: list[Row]) -> None:
    line, cells = header
    if any("\0" in cell for cell in cells):
        raise grid.fault(line, "this is binary, or UTF-16. Check `read`, and its `encoding`.")
    if len(cells) > MAX_COLUMNS:
        raise grid.fault(line, f"a file may have {MAX_COLUMNS:,} columns at most.")
    if _is_data(cells):
        raise grid.fault(
            line, "this is data, where the columns' names should be. Give them in `read.header`."
        )
    if len(below) > 1 and _are_units(below[0][1], [cells for _, cells in below[1:]]):
        raise grid.fault(
            below[0][0],
            "this looks like units, not data. To pass over it, give the columns' names in "
            f"`read.header` and set `read.skip_lines: {below[0][0]}`.",
        )


def _is_number(cell: str) -> bool:
    return any(read_decorated_number(cell, mark) is not None for mark in ".,")


def _is_data(cells: list[str]) -> bool:
    """Whole numbers may be names, as years are, except in the first column."""
    return _is_number(cells[0]) or any(map(_DATA.fullmatch, cells))


def _are_units(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row starts empty, and has words only, each of them above numbers."""
    return not cells[0] and all(
        not _is_numeric(cell) and _is_numeric_at(below, i) for i, cell in enumerate(cells) if cell
    )


def _column_names(header: list[str], sample: list[Row]) -> dict[int, str]:
    """By position. Names that would give the same column are made unique, whatever their order."""
    has_index = any(cells[0] for _, cells in sample[1:])
    given = [header[0] or "column_1" * has_index, *header[1:]]
    names = {position: name for position, name in enumerate(given) if name}
    uses = Counter(map(column_name, names.values()))
    clashes = sorted(
        (name.lower(), at) for at, name in names.items() if uses[column_name(name)] > 1
    )
    taken = {name for name, number in uses.items() if number == 1}
    for _, position in clashes:
        spelled = _with_signs_in_words(names[position][: MAX_NAME_LENGTH // 2])
        choices = chain([spelled], (f"{spelled}_{number}" for number in count(2)))
        names[position] = next(each for each in choices if column_name(each) not in taken)
        taken.add(column_name(names[position]))
    return names


def _with_signs_in_words(name: str) -> str:
    """`Discount percent` for `Discount %`. A column's name keeps no signs."""
    for sign in {c for c in name if c in "%#" or unicodedata.category(c) in ("Sc", "Sm")}:
        name = name.replace(sign, f" {unicodedata.name(sign).removesuffix(' SIGN').lower()} ")
    return " ".join(name.split())[: MAX_NAME_LENGTH // 2]


def _data_rows(
    grid: CellGrid, header: Row, names: dict[int, str], sample: list[Row], settings: ReadSettings
) -> Iterator[Row]:
    header_line, header_cells = header
    width, first = len(header_cells), header_cells[0]
    # Files that were joined end to end repeat their header, each with its byte-order mark.
    starts = {first, f"\ufeff{first}", f'\ufeff"{first}"'}
    unnamed = [position for position in range(width) if position not in names]
    footer = settings["skip_footer"]
    data = [row for row in sample if row[0] > header_line and row[1] != header_cells]
    rows = _non_blank_rows(grid)
    if footer is None:
        rows = _refuse_second_table(grid, rows, header, data)
    # In a single column of text, the header's word can be a value too.
    may_be_value = width == 1 and not _is_numeric_at([cells for _, cells in data], 0)
    row = None
    for row in _without_footer(rows, footer or 0):
        line, cells = row
        if line <= header_line:
            continue
        if cells[0] in starts and _trimmed(cells)[1:] == header_cells[1:]:
            if not may_be_value or cells[0] != first:
                continue
            if settings["skip_lines"] is None:
                raise grid.fault(
                    line,
                    f"{shown(first)} could be a value, or the header again. To load it, set "
                    f"`read.skip_lines` to {max(header_line - 1, 0)}. To leave it out, add a "
                    "`filter` as well.",
                )
        if len(cells) != width or unnamed:
            _check_width(grid, row, width, unnamed)
        yield row
    if row and footer is None and row[0] > header_line and _is_footer(row, width, data):
        raise _not_data(grid, row[0], "a total or a closing line", 1)


def _not_data(grid: CellGrid, line: int, what: str, rows: int) -> BadFile:
    return grid.fault(
        line,
        f"this looks like {what}, not data. Set `read.skip_footer` to {rows} to leave it out, or "
        "to 0 to load it.",
    )


def _above(line: int, data: list[Row]) -> list[list[str]]:
    return [cells for _, cells in takewhile(lambda row: row[0] < line, data)]


def _refuse_second_table(
    grid: CellGrid, rows: Iterator[Row], header: Row, data: list[Row]
) -> Iterator[Row]:
    """Fails at a row that heads another table: after a blank line, or with the header's names."""
    header_line, header_cells = header
    names = set(filter(None, header_cells))
    first_line = data[0][0] if data else header_line
    last_line, last_cells, last_step = 0, header_cells, 1
    # The rows since a blank line, while they could all be a title.
    title: list[int] = []
    for row in rows:
        line, cells = row
        # More than 1 after a blank line. Line breaks inside cells do not count.
        step = line - last_line
        if step > 1 and not grid.is_sheet:
            step -= "".join(last_cells).count("\n")
        if (step > last_step or title or cells[0] in names) and line > first_line:
            own, is_apart = _trimmed(cells), step > last_step or bool(title)
            if own == header_cells:
                is_header = bool(title)
            else:
                is_header = len(names.intersection(own)) > max(1, len(own) / 2)
                if is_apart and len(own) > 1 and _are_words(own) and not is_header:
                    above = _above(line, data)
                    named = (cell for at, cell in enumerate(own) if _is_numeric_at(above, at))
                    is_header = any(map(_could_be_name, named))
            if is_header:
                left = len(title) + 1 + sum(1 for _ in rows)
                raise _not_data(grid, [*title, line][0], "the start of a second table", left)
            is_title = is_apart and len(own) == 1 < len(header_cells) and not _is_numeric(own[0])
            title = [*title, line] if is_title and len(title) < _TITLE_ROWS else []
        last_line, last_cells, last_step = line, cells, step
        yield row


def _without_footer(rows: Iterator[Row], footer: int) -> Iterator[Row]:
    if not footer:
        return rows
    held = deque(islice(rows, footer))
    return (held.append(row) or held.popleft() for row in rows)  # type: ignore[func-returns-value]


def _check_width(grid: CellGrid, row: Row, width: int, unnamed: list[int]) -> None:
    line, cells = row
    if len(cells) < width and grid.is_sheet:
        cells += [""] * (width - len(cells))
    if len(cells) < width:
        raise grid.fault(
            line,
            f"it has {len(cells)} of the header's {width} cells. The file may be cut short. "
            "For closing lines that are not data, set `read.skip_footer`.",
        )
    for position in (*unnamed, *range(width, len(cells))):
        if cells[position].strip():
            quoting = "" if grid.is_sheet else "A cell that holds the delimiter needs quotes. "
            raise grid.fault(
                line,
                f"it has too many cells: the header has no name for cell {position + 1}, "
                f"{shown(cells[position].strip())}. {quoting}{_SKIP_LINES}",
            )


def _is_footer(row: Row, width: int, data: list[Row]) -> bool:
    line, cells = row
    label, *others = filter(None, _trimmed(cells))
    if _CLOSING_LINE.fullmatch(" ".join([label, *others])):
        return True
    if others:
        return bool(_TOTAL.fullmatch(label)) and all(map(_is_number, others))
    # A phrase alone in its row, below numbers or dates.
    is_phrase = width > 1 and " " in label and bool(cells[0].strip()) and not _is_numeric(label)
    return is_phrase and _is_numeric_at(_above(line, data), 0)
