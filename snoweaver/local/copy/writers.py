"""Writes a query's rows as the chunks of a file."""

import base64
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from snoweaver.local.copy.variants import parse_variant, plain_text
from snoweaver.local.errors import EngineError, compilation_error
from snoweaver.local.result import SEMI_STRUCTURED, Column
from snoweaver.local.stages.formats import FileFormat
from snoweaver.local.syntax.datetime_formats import format_datetime

Row = tuple[Any, ...]
# Gives the chunks of one file that holds these rows.
Writer = Callable[[Iterable[Row]], Iterator[bytes]]


def writer_for(columns: Sequence[Column], file_format: FileFormat, header: bool) -> Writer:
    if file_format.type == "PARQUET":
        from snoweaver.local.copy.parquet import ParquetWriter

        return ParquetWriter(columns, file_format, header)
    if file_format.type == "CSV":
        return CsvWriter(columns, file_format, header)
    if len(columns) != 1 or columns[0].type not in SEMI_STRUCTURED:
        raise compilation_error(
            "Unsupported feature 'unloading of more than one column or non-json values'. "
            "Select one value, such as OBJECT_CONSTRUCT(*).",
            2,
        )
    return _write_json


def _write_json(rows: Iterable[Row]) -> Iterator[bytes]:
    for (text,) in rows:
        yield f"{'null' if text is None else parse_variant(text).text}\n".encode()


class CsvWriter:
    def __init__(self, columns: Sequence[Column], csv: FileFormat, header: bool) -> None:
        self._format = csv
        self._variants = [column.type in SEMI_STRUCTURED for column in columns]
        self._delimiter: str = csv["FIELD_DELIMITER"]
        self._end: str = csv["RECORD_DELIMITER"]
        self._quote: str = csv["FIELD_OPTIONALLY_ENCLOSED_BY"]
        self._null: str = next(iter(csv["NULL_IF"]), "")
        if self._quote:
            self._escape: str = csv["ESCAPE"] or self._quote
            special = [self._quote, self._escape]
        else:
            self._escape = csv["ESCAPE"] or csv["ESCAPE_UNENCLOSED_FIELD"]
            special = [self._delimiter, self._end, self._escape]
        patterns = [r"\r?\n" if text == "\n" else re.escape(text) for text in special if text]
        self._special = re.compile("|".join(patterns) or "(?!)")
        self._header = self._line(self._string(c.name) for c in columns) if header else b""

    def __call__(self, rows: Iterable[Row]) -> Iterator[bytes]:
        yield self._header
        for row in rows:
            yield self._line(map(self._field, row, self._variants))

    def _line(self, fields: Iterable[str]) -> bytes:
        return (self._delimiter.join(fields) + self._end).encode()

    def _field(self, value: Any, variant: bool) -> str:
        if value is None:
            return self._null
        if isinstance(value, int | float | Decimal):
            text = plain_text(value)
            return self._string(text) if self._delimiter and self._delimiter in text else text
        return self._string(parse_variant(value).text if variant else self._text(value))

    def _text(self, value: Any) -> str:
        if isinstance(value, date | time):
            kind = "TIMESTAMP" if isinstance(value, datetime) else type(value).__name__.upper()
            if (form := self._format[f"{kind}_FORMAT"]).upper() != "AUTO":
                return format_datetime(value, form)
            return f"{value:%H:%M:%S}" if isinstance(value, time) else plain_text(value)
        if isinstance(value, bytes) and (form := self._format["BINARY_FORMAT"]) != "HEX":
            return (base64.b64encode(value) if form == "BASE64" else value).decode(errors="replace")
        return plain_text(value)

    def _string(self, text: str) -> str:
        if not text and not self._quote and self._format["EMPTY_FIELD_AS_NULL"]:
            raise EngineError(
                "Cannot unload empty string without file format option "
                "field_optionally_enclosed_by being specified.",
                100079,
            )
        return self._quote + self._special.sub(self._escaped, text) + self._quote

    def _escaped(self, match: re.Match[str]) -> str:
        if not self._escape:
            raise EngineError(
                f"Cannot unload a string that holds the delimiter {match[0]!r} without file "
                "format option escape_unenclosed_field or field_optionally_enclosed_by."
            )
        return self._escape + match[0]
