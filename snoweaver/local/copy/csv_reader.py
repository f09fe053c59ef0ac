"""Reads CSV by Snowflake's rules.

No library has them: quotes mean nothing unless asked for, a backslash escapes a delimiter but is
otherwise kept, `""` and an empty field differ, and delimiters may be several characters long.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from snoweaver.local.copy.records import Record, encoding_error, open_text, read_more
from snoweaver.local.stages.formats import FileFormat

_NEVER = "(?!)"
_MORE_LINES_THAN_ANY_FILE = 1_000_000_000


def read_csv(file: Path, file_format: FileFormat) -> Iterator[Record]:
    if file_format["SKIP_HEADER"] >= _MORE_LINES_THAN_ANY_FILE:
        return  # A COPY that runs only to purge its files need not read them.
    with open_text(file, file_format) as stream:
        # Snowflake skips lines here, whatever the record delimiter is.
        skipped = 0
        while skipped < file_format["SKIP_HEADER"] and stream.readline():
            skipped += 1
        yield from _CsvParser(file_format).records(stream, skipped + 1)


class _CsvParser:
    def __init__(self, csv: FileFormat) -> None:
        self._format = csv
        self._delimiter: str = csv["FIELD_DELIMITER"]
        self._quote: str = csv["FIELD_OPTIONALLY_ENCLOSED_BY"]
        self._escape: str = csv["ESCAPE"] or csv["ESCAPE_UNENCLOSED_FIELD"]
        self._trim: bool = csv["TRIM_SPACE"]
        self._skip_blank: bool = csv["SKIP_BLANK_LINES"]
        self._multi_line: bool = csv["MULTI_LINE"]
        self._null_if = frozenset(csv["NULL_IF"])
        self._bare_nulls = self._null_if | ({""} if csv["EMPTY_FIELD_AS_NULL"] else set())
        self._blanks = "".join(blank for blank in " \t" if blank not in self._delimiter)

        field = _literal(self._delimiter)
        record = r"\r?\n" if csv["RECORD_DELIMITER"] == "\n" else _literal(csv["RECORD_DELIMITER"])
        quote, escape = _literal(self._quote), _literal(self._escape)
        inner = _literal(csv["ESCAPE"] if csv["ESCAPE"] != self._quote else "")
        blank = f"[{self._blanks}]*+" if self._trim and self._blanks else ""
        escaped = f"{escape}({field}|{record}|{escape}|{quote})"
        quoted_escape = f"(?:{inner}|{quote}(?={quote}))({quote}|{inner})"
        self._record_end = re.compile(record)
        self._bare_escape = re.compile(escaped)
        self._quoted_escape = re.compile(quoted_escape)
        self._field = re.compile(
            f"(?:{blank}{quote}(?P<quoted>(?:{quoted_escape}|(?!{quote}).)*+)"
            f"(?P<closed>{quote})?{blank}"
            f"|(?P<bare>(?:{escaped}|(?!{field}|{record}).)*+))"
            f"(?:(?P<more>{field})|(?P<last>{record}|\\Z))?",
            re.DOTALL,
        )

    def records(self, stream: IO[str], line: int) -> Iterator[Record]:
        text, start, ended = "", 0, False
        while start < len(text) or not ended:
            fields, end, error = self._record(text, start)
            if end == len(text) and not ended:
                more = read_more(stream, text[start:])
                text, start, ended = text[start:] + more, 0, not more
                continue
            source = text[start:end]
            if not (self._skip_blank and self._record_end.fullmatch(source)):
                yield Record(line, fields, encoding_error(source, self._format) or error)
            line += source.count("\n")
            start = end

    def _record(self, text: str, start: int) -> tuple[list[str | None], int, str | None]:
        """A record's fields, where it ends, and what is wrong with it."""
        stop, end = self._next_end(text, start)
        plain = text[start:stop]
        if (self._quote and self._quote in plain) or (self._escape and self._escape in plain):
            return self._quoted_record(text, start)
        values = plain.split(self._delimiter) if self._delimiter else [plain]
        if self._trim:
            values = [value.strip(self._blanks) for value in values]
        return [None if value in self._bare_nulls else value for value in values], end, None

    def _quoted_record(self, text: str, start: int) -> tuple[list[str | None], int, str | None]:
        fields: list[str | None] = []
        error = None
        while match := self._field.match(text, start):
            start = match.end()
            if match["quoted"] is None:
                value = match["bare"].strip(self._blanks) if self._trim else match["bare"]
                if self._escape and self._escape in value:
                    value = self._bare_escape.sub(_escaped_text, value)
                fields.append(None if value in self._bare_nulls else value)
            else:
                value = self._quoted_escape.sub(_escaped_text, match["quoted"])
                fields.append(None if value in self._null_if else value)
                if not match["closed"]:
                    error = f"Matching enclosing character {self._quote!r} not found"
            if not self._multi_line and self._record_end.search(value):
                error = "A field holds the record delimiter, and MULTI_LINE is FALSE"
            if match["last"] is not None:
                break
            if match["more"] is None:
                error = (
                    f"Found character {text[start]!r} instead of a delimiter after a closing quote"
                )
                return fields, self._next_end(text, start)[1], error
        return fields, start, error

    def _next_end(self, text: str, start: int) -> tuple[int, int]:
        found = self._record_end.search(text, start)
        return found.span() if found else (len(text), len(text))


def _escaped_text(match: re.Match[str]) -> str:
    return match[1]


def _literal(text: str) -> str:
    return re.escape(text) if text else _NEVER
