"""ALTER SESSION."""

from collections.abc import Callable
from typing import Any

from snoweaver.local.core.context import Context, SessionState
from snoweaver.local.core.registry import statement
from snoweaver.local.errors import EngineError, compilation_error, unsupported
from snoweaver.local.result import Result
from snoweaver.local.syntax.datetime_formats import time_zone
from snoweaver.local.syntax.reader import Reader

# Any other parameter would change results in ways that the engine does not follow.
_HARMLESS = (
    *("QUERY_TAG", "LOG_LEVEL", "TRACE_LEVEL", "METRIC_LEVEL", "USE_CACHED_RESULT"),
    *("STATEMENT_TIMEOUT_IN_SECONDS", "ABORT_DETACHED_QUERY"),
)
_FIXED = {"QUOTED_IDENTIFIERS_IGNORE_CASE": False}
# Each is an attribute of SessionState, in lower case. Here are its type, and how to read a value.
_FOLLOWED: dict[str, tuple[type, Callable[[Any], Any]]] = {
    "AUTOCOMMIT": (bool, bool),
    "LOCK_TIMEOUT": (int, int),
    "TIMESTAMP_INPUT_FORMAT": (str, lambda text: "AUTO" if text.upper() == "AUTO" else text),
    "TIMEZONE": (str, time_zone),
}


@statement("ALTER SESSION")
def alter_session(context: Context, reader: Reader) -> Result:
    context.refuse_under_owner_rights("ALTER_SESSION")
    if reader.expect("SET", "UNSET") == "SET":
        values = reader.final_options()
    else:
        followed = _FOLLOWED.keys() & set(reader.words())
        values = {key: getattr(SessionState, key.lower()) for key in followed}
    if "AUTOCOMMIT" in values:
        if context.depth:
            raise EngineError("AUTOCOMMIT cannot be changed inside a stored procedure.")
        context.commit()
    for key, value in values.items():
        _set(context.state, key, value)
    return Result.status()


def _set(state: SessionState, key: str, value: Any) -> None:
    if key in _FOLLOWED:
        type_, read = _FOLLOWED[key]
        if not isinstance(value, type_):
            raise compilation_error(f"invalid value [{value}] for parameter '{key}'", 1008)
        setattr(state, key.lower(), read(value))
    elif key not in _HARMLESS and _FIXED.get(key, ...) != value:
        raise unsupported(f"changing the session parameter {key}")
