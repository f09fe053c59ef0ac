"""DuckDB's errors in Snowflake's words. Its own speak of SQL that the user never wrote."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from snoweaver.local.errors import (
    INVALID_IDENTIFIER,
    MESSAGE_MARK,
    OR_A_GAP,
    EngineError,
    cancelled,
    mistake_or_gap,
)

_COMPILING = "SQL compilation error: "
_VALUE = r"""(?s:Could not convert string ['"](.*)['"] to)"""
_NUMBER = r"(?:U?INT|DECIMAL|DOUBLE|HUGEINT)"
_NOT_A_NUMBER = 100038
# The first pattern that a message matches gives the text, which may use its groups, and the code.
_KNOWN: list[tuple[str, str, int | None]] = [
    (r"Division by zero", "Division by zero", 100051),
    (r"More than one row returned", "Single-row subquery returns more than one row.", 90150),
    (
        r"Table with name (.*) does not exist!",
        _COMPILING + r"Object '\1' does not exist or not authorized.",
        2003,
    ),
    (
        r'.* does not exist because schema "(.*?)"',
        _COMPILING + r"Schema '\1' does not exist or not authorized.",
        2003,
    ),
    (
        r"Current transaction is aborted",
        "The local engine does not support going on with a transaction in which a statement has "
        "failed. Run ROLLBACK.",
        None,
    ),
    (
        r"((?:missing [)\]]|invalid (?:perl op|escape seq|character class)|no argument for rep).*)",
        r"Invalid regular expression: \1",
        100048,
    ),
    (
        r'The "precision" argument',
        "The local engine does not support rounding a NUMBER to places that are not a constant.",
        None,
    ),
    (r'extract specifier "(.*?)"', _COMPILING + r"'\1' is not a valid date or time part.", 2151),
    (r'Column with name "?(.*?)"? already', _COMPILING + r"duplicate column name '\1'", 2025),
    (
        r"(?m)(?:Referenced (?:column|table)|.* does not have a column (?:named|with name)) "
        r'"?(.*?)"?(?: not | was |$)',
        _COMPILING + r"invalid identifier '\1'",
        INVALID_IDENTIFIER,
    ),
    (
        r'Ambiguous reference to column name "?(.*?)"? \(',
        _COMPILING + r"ambiguous column name '\1'",
        2028,
    ),
    (
        r'column "?(.*?)"? must appear in the GROUP BY',
        _COMPILING + r"[\1] is not a valid group by expression",
        979,
    ),
    (
        r".*? (?:has|expected) (\d+) columns but (\d+) values",
        _COMPILING + r"Insert value list does not match column list expecting \1 but got \2",
        2020,
    ),
    (
        r"NOT NULL constraint failed: .*?\.?([^.]*)$",
        r"NULL result in the NOT NULL column \1",
        100072,
    ),
    (
        rf"""Could not convert string ['"]([-+\d.eE]*\d)['"] to {_NUMBER}""",
        r"Numeric value '\1' is out of range",
        100039,
    ),
    (f"{_VALUE} {_NUMBER}", r"Numeric value '\1' is not recognized", _NOT_A_NUMBER),
    (f"{_VALUE} BOOL", r"Boolean value '\1' is not recognized", 100037),
    (
        r"(?i)overflow in|(could not|failed to) cast (decimal )?value|.* out of range for the d",
        "Number out of representable range",
        100046,
    ),
    (r"Malformed JSON at byte (\d+) of input: (.*?)\.", r"Malformed JSON: \2, pos \1", 100069),
    (r"Map keys must be unique", "Duplicate field key in an object.", 100103),
    (r"Unknown TimeZone '(.*?)'", r"Unknown timezone: '\1'", 100072),
    (
        r'(?:invalid )?(date|time|timestamp) field.*?: "(.*?)"',
        r"The \1 '\2' is not recognized",
        100035,
    ),
]
_NO_FUNCTION = re.compile(
    r"""(?:No function matches|Could not choose).*?['"]"?(.+?)"?\((.*?)\)['"]"""
)
_TYPES = {
    r"(\w+|STRUCT\(.*?\))\[\]|JSON": "VARIANT",
    r"STRUCT\(instant.*?\)|TIMESTAMP WITH TIME ZONE": "TIMESTAMP_TZ",
    r"INTEGER_LITERAL|\bU?(TINY|SMALL|BIG|HUGE)?INT(EGER|\d+)?\b|\bDECIMAL\b": "NUMBER",
    "STRING_LITERAL": "VARCHAR",
    r"\bDOUBLE\b": "FLOAT",
    r"\bBLOB\b": "BINARY",
}


@contextmanager
def duckdb_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.InterruptException:
        raise cancelled() from None
    except duckdb.Error as error:
        raise _translated(error) from None
    except RuntimeError as error:
        # DuckDB reports Ctrl-C as a plain RuntimeError.
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


def _translated(error: duckdb.Error) -> EngineError:
    if isinstance(error, duckdb.ConversionException) and MESSAGE_MARK in str(error):
        own = str(error).split(MESSAGE_MARK)[1]
        return EngineError(own, _NOT_A_NUMBER if own.startswith("Numeric value") else None)
    message = str(error).split("\n\nLINE ")[0].strip()
    cause = message.partition(" Error: ")[2] or message
    if isinstance(error, duckdb.TransactionException) and "conflict" in cause.lower():
        # On Snowflake the statement would have seen the other's change. A retry here does.
        return EngineError("Another transaction has changed these rows. Try again.", 625)
    for pattern, text, code in _KNOWN:
        if match := re.match(pattern, cause):
            return EngineError(match.expand(text), code)
    if call := _NO_FUNCTION.match(cause):
        what = "a function" if call[1][0].isalpha() or len(call[1]) > 2 else f"'{call[1]}'"
        return mistake_or_gap(f"Invalid argument types for {what}: ({_plain(call[2])}).", 1044)
    if isinstance(error, duckdb.CatalogException):
        if "already exists" in cause:
            return EngineError(_COMPILING + _plain(cause), 2002)
        return mistake_or_gap(_plain(cause), 2003)
    if isinstance(error, duckdb.BinderException | duckdb.NotImplementedException):
        return mistake_or_gap(_plain(cause))
    if isinstance(error, duckdb.ParserException | duckdb.InternalException):
        return mistake_or_gap("The statement has a form that could not be translated.")
    if isinstance(error, duckdb.ConversionException | duckdb.InvalidInputException):
        return EngineError(f"{_plain(cause)} {OR_A_GAP}")
    return EngineError(cause)


def _plain(cause: str) -> str:
    """The first sentence, without DuckDB's advice, type names or working names."""
    sentence = re.split(r"\n| when casting from| - an explicit cast|(?<=[a-z)])[.!] ", cause)[0]
    for pattern, name in _TYPES.items():
        sentence = re.sub(pattern, name, sentence)
    sentence = sentence.replace("Unimplemented type for cast", "Invalid cast")
    sentence = re.sub(r'"?_local_\w+"?', "a subquery", sentence).rstrip(".!")
    return sentence if sentence.isupper() else f"{sentence}."
