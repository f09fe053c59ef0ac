"""The pandas side of vectorized handlers."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from snoweaver.local.handlers.definition import StoredRoutine
from snoweaver.local.handlers.values import SQL_NULL
from snoweaver.local.syntax.types import SqlType

MAX_ROWS = 2048

_DTYPES = {"VARCHAR": "string", "BOOLEAN": "boolean", "FLOAT": "float64"} | dict.fromkeys(
    ("DATE", "TIMESTAMP_NTZ", "TIMESTAMP_LTZ"), "datetime64[ns]"
)


def split(indexes: list[int], handler: Any) -> Iterator[list[int]]:
    size = min(getattr(handler, "_sf_max_batch_size", None) or MAX_ROWS, MAX_ROWS)
    return (indexes[start : start + size] for start in range(0, len(indexes), size))


def frame(routine: StoredRoutine, arguments: Sequence[Sequence[Any]]) -> Any:
    """A function's columns go by position, and a table function's by name."""
    import pandas

    columns = {
        position if routine.columns is None else name: _series(
            type_, [r[position] for r in arguments]
        )
        for position, (name, type_, _) in enumerate(routine.parameters)
    }
    return pandas.DataFrame(columns, index=range(len(arguments)))


def _series(type_: SqlType, column: list[Any]) -> Any:
    import pandas

    dtype = _DTYPES.get(type_.base, "object")
    if type_.base == "NUMBER" and not type_.scale:
        if all(value is None or -(2**63) <= value < 2**63 for value in column):
            dtype = "Int64"
        else:
            column = [value if value is None else Decimal(value) for value in column]
    elif type_.base == "TIME":
        return pandas.Series(pandas.to_timedelta([value and str(value) for value in column]))
    elif type_.base == "TIMESTAMP_TZ":
        column = [pandas.Timestamp(value) if value else pandas.NA for value in column]
    return pandas.Series(column, dtype=dtype)


def values(returned: Any, count: int | None) -> list[Any]:
    """One returned column. NaN and NA are SQL NULL, but None in a VARIANT is JSON null."""
    import pandas

    if isinstance(returned, pandas.DataFrame):
        returned = returned.iloc[:, 0]
    column = returned.tolist() if hasattr(returned, "tolist") else list(returned)
    if count is not None and len(column) != count:
        raise ValueError(
            f"Expected {count} rows in the output given {count} rows in the input, "
            f"but received {len(column)}"
        )
    return [
        SQL_NULL
        if value is not None and pandas.api.types.is_scalar(value) and pandas.isna(value)
        else value
        for value in column
    ]


def rows(returned: Any, count: int | None = None) -> Any:
    """The rows of a DataFrame or a tuple of columns, or of several that were yielded."""
    import pandas

    if isinstance(returned, Iterator):
        return [row for part in returned for row in rows(part)]
    if isinstance(returned, pandas.DataFrame):
        returned = [returned.iloc[:, position] for position in range(returned.shape[1])]
    return list(zip(*(values(column, count) for column in returned), strict=True))
