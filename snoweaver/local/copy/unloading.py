"""COPY INTO a stage."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any
from uuid import uuid4

from snoweaver.local.copy.queries import streamed
from snoweaver.local.copy.writers import Row, Writer, writer_for
from snoweaver.local.core.context import Context
from snoweaver.local.errors import EngineError, compilation_error, unsupported
from snoweaver.local.result import WHOLE_NUMBER, Column, Result
from snoweaver.local.stages.compression import EXTENSIONS, compressed
from snoweaver.local.stages.formats import FileFormat
from snoweaver.local.stages.locations import StageLocation
from snoweaver.local.stages.options import checked, invalid_value, refuse
from snoweaver.local.syntax.reader import Fragment

_MAX_FILE_SIZE = 5 << 30
_DEFAULTS: dict[str, Any] = {
    "HEADER": False,
    "OVERWRITE": False,
    "SINGLE": False,
    "MAX_FILE_SIZE": 16 << 20,
    "INCLUDE_QUERY_ID": False,
    "DETAILED_OUTPUT": False,
}


@dataclass
class _OutputFile:
    path: str
    rows: int = 0
    input_bytes: int = 0
    output_bytes: int = 0


class Unload:
    def __init__(
        self, place: StageLocation, file_format: FileFormat, given: dict[str, Any]
    ) -> None:
        refuse(given, ["VALIDATION_MODE"], "COPY INTO")
        self._options = options = _DEFAULTS | checked(given, _DEFAULTS, "COPY INTO a stage")
        if not 0 < options["MAX_FILE_SIZE"] <= _MAX_FILE_SIZE:
            raise invalid_value("MAX_FILE_SIZE", options["MAX_FILE_SIZE"])
        if options["INCLUDE_QUERY_ID"] and (options["SINGLE"] or options["OVERWRITE"]):
            raise compilation_error("INCLUDE_QUERY_ID cannot be used with SINGLE or OVERWRITE.")
        self._place = place
        self._format = file_format
        self._compression, self._extension = _packaging(file_format)
        self._stem = place.prefix if place.prefix.rpartition("/")[2] else f"{place.prefix}data"
        if options["INCLUDE_QUERY_ID"]:
            self._stem += f"_{uuid4()}"
        self._parts: list[_OutputFile] = []

    def run(self, context: Context, query: Fragment) -> Result:
        if not self._options["OVERWRITE"]:
            self._refuse_existing()
        with streamed(context, query) as (columns, rows):
            writer = writer_for(columns, self._format, self._options["HEADER"])
            self._place.storage.write(self._files(writer, rows))
        return self._result()

    def _refuse_existing(self) -> None:
        suffix = "" if self._options["SINGLE"] else r"_\d+_\d+_\d+(\..*)?"
        taken = re.compile(re.escape(self._stem) + suffix).fullmatch
        if any(taken(file.path) for file in self._place.files()):
            raise EngineError(
                "Files already existing at the unload destination: "
                f"{self._place.address_of(self._place.prefix)}. "
                "Use overwrite option to force unloading.",
                1030,
            )

    def _files(self, writer: Writer, rows: Iterator[Row]) -> Iterator[tuple[str, Iterator[bytes]]]:
        """No rows make no file. Read each file's chunks before asking for the next file."""
        for number, first in enumerate(rows):
            # A single file gets the very name that was given, with no extension added.
            suffix = "" if self._options["SINGLE"] else f"_0_0_{number}{self._extension}"
            self._parts.append(part := _OutputFile(self._stem + suffix))
            yield part.path, self._chunks(part, writer, chain([first], rows))

    def _chunks(self, part: _OutputFile, writer: Writer, rows: Iterator[Row]) -> Iterator[bytes]:
        single, limit = self._options["SINGLE"], self._options["MAX_FILE_SIZE"]

        def until_full() -> Iterator[Row]:
            for row in rows:
                part.rows += 1
                yield row
                if not single and part.output_bytes >= limit:
                    return

        def plain() -> Iterator[bytes]:
            for chunk in writer(until_full()):
                part.input_bytes += len(chunk)
                yield chunk

        for chunk in compressed(plain(), self._compression):
            part.output_bytes += len(chunk)
            if single and part.output_bytes > limit:
                raise EngineError(
                    f"Max file size ({limit}) exceeded for unload single file mode. "
                    "Raise MAX_FILE_SIZE.",
                    100134,
                )
            yield chunk

    def _result(self) -> Result:
        parts = self._parts
        if self._options["DETAILED_OUTPUT"]:
            start = self._place.prefix.rfind("/") + 1
            rows = [(part.path[start:], part.output_bytes, part.rows) for part in parts]
            return Result([Column("FILE_NAME"), *_numbers("FILE_SIZE", "ROW_COUNT")], rows)
        totals = (
            sum(part.rows for part in parts),
            sum(part.input_bytes for part in parts),
            sum(part.output_bytes for part in parts),
        )
        return Result(_numbers("rows_unloaded", "input_bytes", "output_bytes"), [totals])


def _packaging(file_format: FileFormat) -> tuple[str, str]:
    """How whole files are compressed, and how their names end."""
    compression = file_format["COMPRESSION"]
    if file_format.type == "PARQUET" and compression != "LZO":
        return "NONE", ".parquet" if compression == "NONE" else ".snappy.parquet"
    compression = "GZIP" if compression == "AUTO" else compression
    if compression not in EXTENSIONS:
        raise unsupported(f"unloading with COMPRESSION = {compression}", "Use GZIP, BZ2 or NONE.")
    given = file_format["FILE_EXTENSION"].removeprefix(".")
    if given.upper() in ("", "NONE"):
        return compression, f".{file_format.type.lower()}{EXTENSIONS[compression]}"
    return compression, f".{given}"


def _numbers(*names: str) -> Sequence[Column]:
    return [Column(name, WHOLE_NUMBER) for name in names]
