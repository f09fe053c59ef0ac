"""Reads a file of JSON documents, or of one array's items, a document at a time."""

import re
from collections.abc import Iterator
from json import JSONDecodeError
from pathlib import Path
from typing import IO

from snoweaver.local.copy.records import Record, encoding_error, open_text, read_more
from snoweaver.local.copy.variants import Variant, decoder, without_nulls
from snoweaver.local.stages.formats import FileFormat

_BETWEEN = re.compile(r"[ \t\r\n,]*")
_DOCUMENT_LINE = re.compile(r"\n(?=[{\[])")
# A document that stops this near the end of what was read may only have been cut short.
_MARGIN = 16


def read_json(file: Path, file_format: FileFormat) -> Iterator[Record]:
    with open_text(file, file_format) as stream:
        yield from _JsonParser(stream, file_format).records()


class _JsonParser:
    def __init__(self, stream: IO[str], file_format: FileFormat) -> None:
        self._stream = stream
        self._format = file_format
        self._decode = decoder(file_format["ALLOW_DUPLICATE"]).raw_decode
        self._strip_nulls: bool = file_format["STRIP_NULL_VALUES"]
        self._multi_line: bool = file_format["MULTI_LINE"]
        self._text, self._start, self._line, self._ended = "", 0, 1, False

    def records(self) -> Iterator[Record]:
        strip_array, in_array = self._format["STRIP_OUTER_ARRAY"], False
        while first := self._next_character():
            if strip_array and first == ("]" if in_array else "["):
                in_array = not in_array
                self._move_to(self._start + 1)
                continue
            record, readable = self._document()
            yield record
            # After a broken document, reading can resume only at one that starts a line.
            if not readable and (in_array or not self._skip_line()):
                return
        if in_array:
            yield Record(self._line, [], "Error parsing JSON: incomplete array value")

    def _document(self) -> tuple[Record, bool]:
        """The next record, and whether its end was found."""
        while True:
            try:
                value, end = self._decode(self._text, self._start)
            except JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or self._near_end(error.pos)
                if cut and self._read_more():
                    continue
                return self._failure(error.msg.removesuffix(" at"), error.pos), False
            except (ValueError, RecursionError) as error:
                return self._failure(str(error), self._start), False
            if not (self._near_end(end) and self._read_more()):
                break
        source, line = self._text[self._start : end], self._line
        self._move_to(end)
        problem = encoding_error(source, self._format)
        if not self._multi_line and "\n" in source:
            problem = "A document spans lines, and MULTI_LINE is FALSE"
        value = without_nulls(value) if self._strip_nulls else value
        return Record(line, [Variant(value)], problem), True

    def _failure(self, cause: str, position: int) -> Record:
        line = self._line + self._text.count("\n", self._start, position)
        undecoded = encoding_error(self._text[position : position + 1], self._format)
        return Record(line, [], undecoded or f"Error parsing JSON: {cause}")

    def _next_character(self) -> str:
        while between := _BETWEEN.match(self._text, self._start):
            self._move_to(between.end())
            if self._start < len(self._text) or not self._read_more():
                break
        return self._text[self._start : self._start + 1]

    def _skip_line(self) -> bool:
        """Moves to the next line that opens an object or an array in its first column."""
        while not (found := _DOCUMENT_LINE.search(self._text, self._start)):
            self._move_to(max(self._start, len(self._text) - 1))
            if not self._read_more():
                return False
        self._move_to(found.end())
        return True

    def _near_end(self, position: int) -> bool:
        return position > len(self._text) - _MARGIN

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._start, position)
        self._start = position

    def _read_more(self) -> bool:
        if not self._ended and (more := read_more(self._stream, self._text[self._start :])):
            self._text, self._start = self._text[self._start :] + more, 0
            return True
        self._ended = True
        return False
