"""File formats: their options, with Snowflake's defaults."""

import codecs
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from snoweaver.local.errors import compilation_error, unsupported
from snoweaver.local.stages.compression import COMPRESSIONS
from snoweaver.local.stages.options import checked, choice, invalid_value, refuse

_ANY = {
    "COMPRESSION": "AUTO",
    "TRIM_SPACE": False,
    "NULL_IF": [],
    "REPLACE_INVALID_CHARACTERS": False,
}
_TEXT = _ANY | {
    "FILE_EXTENSION": "",
    "DATE_FORMAT": "AUTO",
    "TIME_FORMAT": "AUTO",
    "TIMESTAMP_FORMAT": "AUTO",
    "BINARY_FORMAT": "HEX",
    "MULTI_LINE": True,
    "SKIP_BYTE_ORDER_MARK": True,
}
DEFAULTS: dict[str, dict[str, Any]] = {
    "CSV": _TEXT
    | {
        "RECORD_DELIMITER": "\n",
        "FIELD_DELIMITER": ",",
        "SKIP_HEADER": 0,
        "PARSE_HEADER": False,
        "SKIP_BLANK_LINES": False,
        "ESCAPE": "",
        "ESCAPE_UNENCLOSED_FIELD": "\\",
        "FIELD_OPTIONALLY_ENCLOSED_BY": "",
        "NULL_IF": ["\\N"],
        "ERROR_ON_COLUMN_COUNT_MISMATCH": True,
        "EMPTY_FIELD_AS_NULL": True,
        "ENCODING": "UTF8",
    },
    "JSON": _TEXT
    | {
        "ENABLE_OCTAL": False,
        "ALLOW_DUPLICATE": False,
        "STRIP_OUTER_ARRAY": False,
        "STRIP_NULL_VALUES": False,
        "IGNORE_UTF8_ERRORS": False,
    },
    "PARQUET": _ANY
    | {"BINARY_AS_TEXT": True, "USE_LOGICAL_TYPE": False, "USE_VECTORIZED_SCANNER": False},
}

_CHARACTERS = ("ESCAPE", "ESCAPE_UNENCLOSED_FIELD", "FIELD_OPTIONALLY_ENCLOSED_BY")
_DELIMITERS = ("FIELD_DELIMITER", "RECORD_DELIMITER")
_MAX_DELIMITER_LENGTH = 20
_PARQUET_COMPRESSIONS = ("AUTO", "NONE", "SNAPPY", "LZO")


@dataclass(frozen=True)
class FileFormat:
    type: str
    # Only what was written, since ALTER and COPY merge other options into it.
    given: Mapping[str, Any]

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "FileFormat":
        given = dict(options)
        kind = choice("TYPE", given.pop("TYPE", "CSV"), (*DEFAULTS, "AVRO", "ORC", "XML"))
        if kind not in DEFAULTS:
            raise unsupported(f"{kind} files", "It reads and writes CSV, JSON and Parquet.")
        given = checked(given, DEFAULTS[kind], f"file format type {kind}")
        refuse(given, ["ENABLE_OCTAL"], "a file format")
        file_format = cls(kind, {key: _clean(kind, key, value) for key, value in given.items()})
        if kind == "CSV":
            _check_csv(file_format)
        return file_format

    def __getitem__(self, key: str) -> Any:
        """An option that this type lacks has the value that it would have for CSV."""
        return self.given.get(key, DEFAULTS[self.type].get(key, DEFAULTS["CSV"].get(key)))

    @property
    def options(self) -> dict[str, Any]:
        return {"TYPE": self.type, **self.given}

    @property
    def codec(self) -> str:
        return _codec(self["ENCODING"])


def _clean(kind: str, key: str, value: Any) -> Any:
    if key in _CHARACTERS + _DELIMITERS:
        text = "" if value.upper() == "NONE" else _characters(key, value)
        too_long = len(text) > (1 if key in _CHARACTERS else _MAX_DELIMITER_LENGTH)
        if too_long or (key == "FIELD_OPTIONALLY_ENCLOSED_BY" and text not in "'\""):
            raise invalid_value(key, value)
        return text
    if key == "COMPRESSION":
        allowed = _PARQUET_COMPRESSIONS if kind == "PARQUET" else ("AUTO", *COMPRESSIONS)
        return choice(key, value, allowed)
    if key == "BINARY_FORMAT":
        return choice(key, value, ("HEX", "BASE64", "UTF8", "UTF-8"))
    if key == "ENCODING":
        _codec(value)
    return value


def _characters(key: str, text: str) -> str:
    """A delimiter may also be spelled as hexadecimal bytes, such as 0x09."""
    if not re.fullmatch(r"0x([0-9a-fA-F]{2})+", text):
        return text
    try:
        return bytes.fromhex(text[2:]).decode()
    except UnicodeDecodeError:
        raise invalid_value(key, text) from None


def _codec(encoding: str) -> str:
    # Snowflake writes these names without their punctuation.
    name = re.sub(r"[-_]", "", encoding.upper())
    name = re.sub(r"^(ISO8859|ISO2022|WINDOWS|EUC|KOI8|SHIFT)", r"\1-", name)
    name = re.sub(r"^UTF(16|32)(?=.)", r"UTF-\1-", name)
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise invalid_value("ENCODING", encoding) from None
    return codecs.lookup(name).name


def _check_csv(csv: FileFormat) -> None:
    if csv["PARSE_HEADER"] and csv["SKIP_HEADER"]:
        raise compilation_error("SKIP_HEADER cannot be used with PARSE_HEADER = TRUE.")
    field, record = csv["FIELD_DELIMITER"], csv["RECORD_DELIMITER"]
    if field and record and (field in record or record in field):
        raise compilation_error("FIELD_DELIMITER and RECORD_DELIMITER cannot hold each other.")
