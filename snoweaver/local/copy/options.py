"""The options of COPY INTO a table."""

import re
from collections.abc import Callable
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


class OnError:
    def __init__(self, text: str) -> None:
        if not (match := _ON_ERROR.fullmatch(text.upper())):
            raise invalid_value("ON_ERROR", text)
        self._action, self._count, self._percent = match[0], int(match[1] or 1), bool(match[2])
        self.aborts = self._action == "ABORT_STATEMENT"

    def limit(self, rows: int) -> int:
        """The number of errors at which a file of so many rows is left out."""
        if self._action == "CONTINUE":
            return max(rows, 1)
        return rows * self._count // 100 + 1 if self._percent else self._count


class LoadOptions:
    def __init__(self, given: dict[str, Any], file_format: FileFormat) -> None:
        refuse(given, _UNSUPPORTED, "COPY INTO")
        given = {key: value for key, value in given.items() if key not in _UNSUPPORTED}
        values = _DEFAULTS | checked(given, _DEFAULTS, "COPY INTO a table")
        self.file_format = file_format
        self.files: list[str] = list(dict.fromkeys(values["FILES"]))
        self.pattern: str | None = values["PATTERN"] if "PATTERN" in given else None
        self.on_error = OnError(values["ON_ERROR"])
        self.size_limit: int | None = values["SIZE_LIMIT"] if "SIZE_LIMIT" in given else None
        self.purge: bool = values["PURGE"]
        self.failed_only: bool = values["RETURN_FAILED_ONLY"]
        match = choice("MATCH_BY_COLUMN_NAME", values["MATCH_BY_COLUMN_NAME"], _MATCHES)
        self.by_name = match != "NONE"
        # Applied to a column's name and to a file's before they are compared.
        self.fold: Callable[[str], str] = str.upper if match == "CASE_INSENSITIVE" else str
        # A METADATA$ column for each table column that takes one.
        self.metadata = {key: str(name) for key, name in values["INCLUDE_METADATA"].items()}
        self.force: bool = values["FORCE"]
        self.truncate: bool = values["TRUNCATECOLUMNS"] or not values["ENFORCE_LENGTH"]
        if "FILES" in given and not 0 < len(self.files) <= MAX_NAMED_FILES:
            raise compilation_error(f"FILES takes 1 to {MAX_NAMED_FILES} names.")
        self._check()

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
