"""Gives a column its type and spelling from all of its cells, and then converts them.

`1.234` and `01/02/2026` each have two readings. A cell that has only one, such as `31/01/2026`,
decides for its column. Without one, the other columns decide. Otherwise it is an error.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from ..column_types import TIMESTAMPS, ColumnHint
from .sources import shown
from .spellings import (
    PLAIN,
    WHOLE,
    StoredNumber,
    plain_number,
    read_boolean,
    read_date,
    read_decorated_number,
    read_number,
    read_time,
)

Reader = Callable[[str], Any]


class Cell(NamedTuple):
    line: int
    text: str


class BadCell(Exception):
    def __init__(self, cell: Cell, cause: str) -> None:
        super().__init__(f"{shown(cell.text)} {cause}")
        self.line = cell.line


def _all_of(pattern: str) -> Callable[[Sequence[str]], bool]:
    """Tests many cells in one call, which is several times as fast as one call for each."""
    match = re.compile(rf"(?:(?:{pattern})?\0)*").fullmatch

    def test(cells: Sequence[str]) -> bool:
        joined = "\0".join(cells) + "\0"
        return bool(match(joined)) and joined.count("\0") == len(cells)

    return test


_all_whole, _all_plain = _all_of(WHOLE), _all_of(PLAIN)


class TextColumn:
    def scan(self, lines: Sequence[int], cells: Sequence[str]) -> None:
        """Called with every cell of the file before any is converted."""

    def decide(self, columns: Sequence["TextColumn"]) -> None:
        """Called once the scan is over, with all of the file's columns."""

    def convert(self, cells: Sequence[str]) -> Sequence[Any]:
        return [cell or None for cell in cells]


class _TypedColumn(TextColumn):
    """`readers` has one reader for each convention, such as each decimal mark."""

    # For messages: what a cell must be, and what to do about one that has two readings.
    expected: str
    remedy: str

    def __init__(self, readers: dict[str, Reader], hint: ColumnHint | None) -> None:
        self._readers = readers
        self._hint = hint
        # For each convention, the first cell that no other can read.
        self.evidence: dict[str, Cell] = {}
        self._ambiguous: Cell | None = None
        # None once an undeclared column has turned out to be text.
        self._read: Reader | None = next(iter(readers.values()))

    def scan(self, lines: Sequence[int], cells: Sequence[str]) -> None:
        if self._read is None or self._adds_no_evidence(cells):
            return
        seen = {""}
        for line, text in zip(lines, cells, strict=True):
            if text in seen:
                continue
            seen.add(text)
            readings = {key: read(text) for key, read in self._readers.items()}
            possible = [key for key, value in readings.items() if value is not None]
            if len(possible) == 1:
                self._note_evidence(possible[0], Cell(line, text))
            elif len(set(readings.values())) > 1:
                self._ambiguous = self._ambiguous or Cell(line, text)
            elif not possible and not self._hint:
                self._read, self.evidence = None, {}
                return
            elif not possible and self._hint and self._hint.strict:
                raise BadCell(Cell(line, text), f"is not {self.expected}")

    def decide(self, columns: Sequence[TextColumn]) -> None:
        if self._read is None:
            return
        if len(self.evidence) > 1:
            if self._hint:
                first, second = self.evidence.values()
                raise BadCell(
                    second,
                    f"is not written the way {shown(first.text)} is, further up. {self.remedy}",
                )
            self._read = None
            return
        typed = [other for other in columns if isinstance(other, _TypedColumn)]
        elsewhere = {key for other in typed for key in other.evidence if key in self._readers}
        candidates = set(self.evidence) or elsewhere
        if len(candidates) == 1 and (self.evidence or self._follows_others(*candidates)):
            self._read = self._readers[candidates.pop()]
        elif self._ambiguous:
            self._undecided(self._ambiguous, contested=bool(candidates))

    def convert(self, cells: Sequence[str]) -> Sequence[Any]:
        if self._read is None:
            return super().convert(cells)
        values = {cell: self._read(cell) for cell in set(cells)}
        return [cell or None if (value := values[cell]) is None else value for cell in cells]

    def _adds_no_evidence(self, cells: Sequence[str]) -> bool:
        return False

    def _follows_others(self, convention: str) -> bool:
        """Whether another column's use of a convention decides this one's."""
        return True

    def _note_evidence(self, convention: str, cell: Cell) -> None:
        self.evidence.setdefault(convention, cell)

    def _undecided(self, cell: Cell, *, contested: bool) -> None:
        first, second = (read(cell.text) for read in self._readers.values())
        raise BadCell(cell, f"could be {first} or {second}. {self.remedy}")


class BooleanColumn(_TypedColumn):
    expected = "true or false. Correct it, or declare the column as VARCHAR."

    def __init__(self, hint: ColumnHint | None) -> None:
        super().__init__({"": partial(read_boolean, any_word=bool(hint))}, hint)

    @property
    def is_text(self) -> bool:
        return self._read is None


class DateColumn(_TypedColumn):
    expected = "a date that can be read without a `format`. Set one for it under `load.columns`."
    remedy = "Set the column's `format` under `load.columns`, such as DD/MM/YYYY."

    def __init__(self, hint: ColumnHint) -> None:
        read = partial(read_date, with_time=hint.base in TIMESTAMPS)
        super().__init__({order: partial(read, order=order) for order in ("DMY", "MDY")}, hint)


class TimeColumn(_TypedColumn):
    expected = "a time that can be read without a `format`. Set one for it under `load.columns`."

    def __init__(self, hint: ColumnHint) -> None:
        super().__init__({"": read_time}, hint)


class NumberColumn(_TypedColumn):
    """`decimal_comma` says that the file is of a kind that often has decimal commas."""

    expected = "a number. Correct it, or check `read.decimal` and the column's type."
    remedy = 'Set `read.decimal` to "." or ",".'

    def __init__(self, hint: ColumnHint | None, decimal: str | None, decimal_comma: bool) -> None:
        read = read_decorated_number if hint else read_number
        super().__init__({mark: partial(read, decimal=mark) for mark in decimal or ".,"}, hint)
        self._decimal_comma = decimal_comma or decimal == ","
        # True once a cell has had thousands separators and no decimal mark.
        self._has_groups = False

    def decide(self, columns: Sequence[TextColumn]) -> None:
        # An undeclared `1,2` may be a list, and `10.100.200.250` an address.
        is_list = "," in self.evidence and not self._decimal_comma
        if not self._hint and (is_list or (self._has_groups and not self.evidence)):
            self._read = None
        super().decide(columns)

    def convert(self, cells: Sequence[str]) -> Sequence[Any]:
        if self._read is None:
            return super().convert(cells)
        if _all_whole(cells):
            return [int(cell) if cell else None for cell in cells]
        if self._read is self._readers.get(".") and _all_plain(cells):
            return [plain_number(cell) if cell else None for cell in cells]
        # One by one, since a stored number equals the same text but may read differently.
        values = zip(cells, map(self._read, cells), strict=True)
        return [cell or None if value is None else value for cell, value in values]

    def _adds_no_evidence(self, cells: Sequence[str]) -> bool:
        return _all_plain(cells) if "." in self.evidence else _all_whole(cells)

    def _follows_others(self, convention: str) -> bool:
        return convention == "." or self._decimal_comma

    def _note_evidence(self, convention: str, cell: Cell) -> None:
        is_stored = isinstance(cell.text, StoredNumber)
        if self._hint or (convention in cell.text and not is_stored):
            super()._note_evidence(convention, cell)
        elif not is_stored and not re.fullmatch(WHOLE, cell.text):
            self._has_groups |= len(self._readers) > 1

    def _undecided(self, cell: Cell, *, contested: bool) -> None:
        # `1.234` keeps its usual reading unless the file gives a reason to doubt it.
        if not (self._decimal_comma or contested or "," in cell.text):
            return
        if self._hint or self._decimal_comma:
            super()._undecided(cell, contested=contested)
        self._read = None


class InferredColumn(NumberColumn):
    """Numbers or booleans, if every cell is one. Otherwise text, where `load` finds ISO dates."""

    def __init__(self, decimal: str | None, decimal_comma: bool) -> None:
        super().__init__(None, decimal, decimal_comma)
        self._booleans = BooleanColumn(None)

    def scan(self, lines: Sequence[int], cells: Sequence[str]) -> None:
        super().scan(lines, cells)
        self._booleans.scan(lines, cells)

    def convert(self, cells: Sequence[str]) -> Sequence[Any]:
        return super().convert(cells) if self._booleans.is_text else self._booleans.convert(cells)


def column_for(hint: ColumnHint | None, decimal: str | None, decimal_comma: bool) -> TextColumn:
    match hint:
        case ColumnHint("VARCHAR"):
            return TextColumn()
        case ColumnHint("NUMBER" | "FLOAT"):
            return NumberColumn(hint, decimal, decimal_comma)
        case ColumnHint("BOOLEAN"):
            return BooleanColumn(hint)
        case ColumnHint("TIME"):
            return TimeColumn(hint)
        case ColumnHint(base) if base in ("DATE", *TIMESTAMPS):
            return DateColumn(hint)
    return InferredColumn(decimal, decimal_comma)
