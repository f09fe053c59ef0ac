"""The options of COPY INTO a table."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from snoweaver.local.errors import compilation_error
from snoweaver.local.stages.formats import FileFormat
from snoweaver.local.stages.options import checked, choice, invalid_value, refuse

MAX_NAMED_FILES = 1000

_DEFAULTS: dict[str, Any] = {
    "FILES": [],
    "PATTERN": "",
    "ON_ERROR": "ABORT_STATEMENT",
    "SIZE_LIMIT": 0,
    "PURGE": False,
    "RETURN_FAILED_ONLY": False,
    "MATCH_BY_COLUMN_NAME": "NONE",
    "INCLUDE_METADATA": {},
    "ENFORCE_LENGTH": True,
    "TRUNCATECOLUMNS": False,
    "FORCE": False,
    # Local load metadata never expires, so no file's status is uncertain.
    "LOAD_UNCERTAIN_FILES": False,
}
_UNSUPPORTED = ("VALIDATION_MODE", "LOAD_MODE", "FILE_PROCESSOR", "CLUSTER_AT_INGEST_TIME")
_MATCHES = ("NONE", "CASE_SENSITIVE", "CASE_INSENSITIVE")
_ON_ERROR = re.compile(r"ABORT_STATEMENT|CONTINUE|SKIP_FILE(?:_(0*[1-9]\d*)(%)?)?")


@dataclass(frozen=True)
class OnError:
    action: str
    count: int = 1
    percent: bool = False

    @classmethod
    def of(cls, text: str) -> "OnError":
        if not (match := _ON_ERROR.fullmatch(text.upper())):
            raise invalid_value("ON_ERROR", text)
        return cls(match[0], int(match[1] or 1), bool(match[2]))

    @property
    def aborts(self) -> bool:
        return self.action == "ABORT_STATEMENT"

    def limit(self, rows: int) -> int:
        """The number of errors at which a file of so many rows is left out."""
        if self.action == "CONTINUE":
            return max(rows, 1)
        return rows * self.count // 100 + 1 if self.percent else self.count


@dataclass(frozen=True)
class LoadOptions:
    file_format: FileFormat
    files: list[str]
    pattern: str | None
    on_error: OnError
    size_limit: int | None
    purge: bool
    failed_only: bool
    by_name: bool
    # Applied to a column's name and to a file's before they are compared.
    fold: Callable[[str], str]
    # A METADATA$ column for each table column that takes one.
    metadata: dict[str, str]
    force: bool
    truncate: bool

    @classmethod
    def of(cls, given: dict[str, Any], file_format: FileFormat) -> "LoadOptions":
        refuse(given, _UNSUPPORTED, "COPY INTO")
        given = {key: value for key, value in given.items() if key not in _UNSUPPORTED}
        values = _DEFAULTS | checked(given, _DEFAULTS, "COPY INTO a table")
        on_error = OnError.of(values["ON_ERROR"])
        match = choice("MATCH_BY_COLUMN_NAME", values["MATCH_BY_COLUMN_NAME"], _MATCHES)
        options = cls(
            file_format=file_format,
            files=list(dict.fromkeys(values["FILES"])),
            pattern=values["PATTERN"] if "PATTERN" in given else None,
            on_error=on_error,
            size_limit=values["SIZE_LIMIT"] if "SIZE_LIMIT" in given else None,
            purge=values["PURGE"],
            failed_only=values["RETURN_FAILED_ONLY"],
            by_name=match != "NONE",
            fold=str.upper if match == "CASE_INSENSITIVE" else str,
            metadata={key: str(name) for key, name in values["INCLUDE_METADATA"].items()},
            force=values["FORCE"],
            truncate=values["TRUNCATECOLUMNS"] or not values["ENFORCE_LENGTH"],
        )
        if "FILES" in given and not 0 < len(options.files) <= MAX_NAMED_FILES:
            raise compilation_error(f"FILES takes 1 to {MAX_NAMED_FILES} names.")
        options._check()
        return options

    def _check(self) -> None:
        csv, header = self.file_format.type == "CSV", self.file_format["PARSE_HEADER"]
        if csv and header != self.by_name:
            raise compilation_error(
                "For CSV, MATCH_BY_COLUMN_NAME and PARSE_HEADER = TRUE must be used together."
            )
        if self.metadata and not self.by_name:
            raise compilation_error("INCLUDE_METADATA needs MATCH_BY_COLUMN_NAME.")
        if csv and self.metadata and self.file_format["ERROR_ON_COLUMN_COUNT_MISMATCH"]:
            raise compilation_error(
                "For CSV, INCLUDE_METADATA needs ERROR_ON_COLUMN_COUNT_MISMATCH = FALSE."
            )
