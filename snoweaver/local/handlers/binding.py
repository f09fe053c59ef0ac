"""Matches a call's arguments to a routine's parameters, and converts them as Snowflake does."""

import datetime
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from snoweaver.local.core.context import Context
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.errors import EngineError, compilation_error
from snoweaver.local.handlers.definition import RoutineParameter, StoredRoutine
from snoweaver.local.handlers.values import SQL_NULL
from snoweaver.local.syntax.reader import Fragment, Reader
from snoweaver.local.syntax.tokens import Kind
from snoweaver.local.syntax.types import SqlType, parse_type
from snoweaver.local.syntax.variant_tags import TAG, untagged

Value = tuple[Any, SqlType]

_TIMESTAMPS = ("TIMESTAMP_NTZ", "TIMESTAMP_LTZ", "TIMESTAMP_TZ")
# The types to which each type converts without a cast. NULL and VARIANT convert to any.
_COERCIONS = {
    "VARCHAR": ("NUMBER", "FLOAT", "BOOLEAN", "DATE", "TIME", *_TIMESTAMPS),
    "NUMBER": ("FLOAT", "VARCHAR", "BOOLEAN", "VARIANT"),
    "FLOAT": ("NUMBER", "VARCHAR", "BOOLEAN", "VARIANT"),
    "BOOLEAN": ("VARCHAR", "VARIANT"),
    "DATE": ("VARCHAR", *_TIMESTAMPS),
    "TIME": ("VARCHAR",),
    **dict.fromkeys(_TIMESTAMPS, ("VARCHAR", "DATE", "TIME", *_TIMESTAMPS)),
}
_CONSTANT_TYPES: dict[type, str] = {
    type(None): "NULL",
    bool: "BOOLEAN",
    int: "NUMBER",
    Decimal: "NUMBER",
    float: "FLOAT",
    str: "VARCHAR",
    bytes: "BINARY",
    datetime.date: "DATE",
}


@dataclass(frozen=True)
class Binding:
    routine: StoredRoutine
    given: Sequence[SqlType]
    # For each parameter: the position of its argument, or else its default's value.
    positions: dict[str, int]
    defaults: dict[str, Value]

    def read(
        self, context: Context, columns: Sequence[str], source: str = "", values: Sequence[Any] = ()
    ) -> list[list[Any]]:
        """The handler's arguments for each row. `columns` are DuckDB's SQL for those given."""
        params, reads = list(values), ["1"]
        for name, wanted, _ in self.routine.parameters:
            if name in self.positions:
                sql, type_ = columns[self.positions[name]], self.given[self.positions[name]]
            else:
                value, type_ = self.defaults[name]
                params.append(value)
                sql = f"${len(params)}"
            reads.append(_coerce(sql, type_, wanted))
        rows = context.duck(f"SELECT {', '.join(reads)} {source}", params)
        converters = [_converter(self.routine, p) for p in self.routine.parameters]
        return [[f(value) for f, value in zip(converters, row[1:], strict=True)] for row in rows]


def bind(
    context: Context, overloads: Sequence[CatalogEntry], given: Sequence[tuple[str, SqlType]]
) -> Binding:
    """Chooses the overload. Each argument has a name, which is empty if it came by position."""
    names, types = [name for name, _ in given], [type_ for _, type_ in given]
    label = overloads[0].name.name
    if names != sorted(names, key=bool):
        raise compilation_error("A positional argument cannot follow a named argument.")
    if len(set(filter(None, names))) < sum(map(bool, names)):
        raise compilation_error(f"An argument of {label} is named more than once.")
    fitting = []
    for routine in map(StoredRoutine, overloads):
        positions = _positions(routine, names)
        if positions is not None:
            pairs = [
                (types[positions[p.name]], p.type)
                for p in routine.parameters
                if p.name in positions
            ]
            if all(_converts(*pair) for pair in pairs):
                fitting.append((sum(_distance(*pair) for pair in pairs), routine, positions))
    if not fitting:
        raise _mismatch([StoredRoutine(entry) for entry in overloads], given)
    _, routine, positions = min(fitting, key=lambda fit: fit[0])
    omitted = [p for p in routine.parameters if p.name not in positions]
    values = evaluate(context, [Fragment(str(parameter.default)) for parameter in omitted])
    defaults = {parameter.name: value for parameter, value in zip(omitted, values, strict=True)}
    return Binding(routine, types, positions, defaults)


def check_defaults(context: Context, routine: StoredRoutine) -> None:
    for name, wanted, default in routine.parameters:
        if default is not None:
            ((value, type_),) = evaluate(context, [Fragment(default)])
            if not _converts(type_, wanted):
                raise compilation_error(f"invalid default argument expression for {name}.")
            context.duck(f"SELECT {_coerce('$1', type_, wanted)}", [value])


def evaluate(context: Context, expressions: Sequence[Fragment]) -> list[Value]:
    """The values of SQL expressions. Constants, the usual case, need no SQL parser."""
    constants = [_constant(Reader(e.text, e.params)) for e in expressions]
    pending = [e for e, constant in zip(expressions, constants, strict=True) if constant is None]
    computed: list[Value] = []
    if pending:
        query = "SELECT " + ", ".join(f"({e.text})" for e in pending)
        result = context.evaluate(query, [p for e in pending for p in e.params])
        if len(result.rows) != 1:
            raise compilation_error("An argument must have exactly one value.")
        computed = [
            (value, parse_type(type_))
            for value, (_, type_) in zip(result.rows[0], result.columns, strict=True)
        ]
    return [constant or computed.pop(0) for constant in constants]


def _constant(reader: Reader) -> Value | None:
    simple = reader.peek().kind in (Kind.STRING, Kind.NUMBER, Kind.BIND)
    if len(reader.tokens) == 2 and (simple or any(map(reader.at, ("NULL", "TRUE", "FALSE")))):
        value = reader.value()
        if base := _CONSTANT_TYPES.get(type(value)):
            return value, SqlType(base)
    return None


def _positions(routine: StoredRoutine, names: Sequence[str]) -> dict[str, int] | None:
    declared = [parameter.name for parameter in routine.parameters]
    if len(names) > len(declared):
        return None
    positions = {name or declared[index]: index for index, name in enumerate(names)}
    complete = set(declared[: routine.required]) <= set(positions) <= set(declared)
    return positions if complete and len(positions) == len(names) else None


def _converts(given: SqlType, wanted: SqlType) -> bool:
    if given.base in ("NULL", "VARIANT", wanted.base):
        return True
    return wanted.base in _COERCIONS.get(given.base, ())


def _distance(given: SqlType, wanted: SqlType) -> int:
    order = (given.base, *_COERCIONS.get(given.base, ()))
    return order.index(wanted.base) if wanted.base in order else int(not wanted.is_json)


def _mismatch(
    routines: Sequence[StoredRoutine], given: Sequence[tuple[str, SqlType]]
) -> EngineError:
    listed = ", ".join(f"{name} => {type_}" if name else str(type_) for name, type_ in given)
    expected = " or ".join(
        "(" + ", ".join(_shown(parameter) for parameter in routine.parameters) + ")"
        for routine in routines
    )
    label = routines[0].name.name
    return compilation_error(
        f"Invalid argument types for function '{label}': ({listed}). It takes {expected}.", 1044
    )


def _shown(parameter: RoutineParameter) -> str:
    text = f"{parameter.name} {parameter.type.base}"
    return text if parameter.default is None else f"[{text}]"


def _coerce(sql: str, given: SqlType, wanted: SqlType) -> str:
    if given.is_json and not wanted.is_json:
        sql = f"replace(json_extract_string({sql}, '$'), '{TAG}', '')"
    elif wanted.is_json and not given.is_json:
        sql = f"to_json({sql})"
    return f"CAST({sql} AS {wanted.duck})"


def _converter(routine: StoredRoutine, parameter: RoutineParameter) -> Callable[[Any], Any]:
    type_ = parameter.type
    if routine.is_sql:  # A script's variable holds a VARIANT as its text.
        return lambda value: untagged(value) if type_.is_json and value else value
    if type_.base == "VARIANT":
        return lambda text: SQL_NULL if text is None else json.loads(untagged(text, "null"))
    if type_.is_json:
        container = dict if type_.base == "OBJECT" else list

        def load(text: str | None) -> Any:
            value = None if text is None else json.loads(untagged(text, "null"))
            if value is not None and not isinstance(value, container):
                raise EngineError(
                    f"Failed to cast variant value {str(text)[:100]} to {type_.base}, "
                    f"for {parameter.name} of {routine.name.name}.",
                    100071,
                )
            return value

        return load
    if type_.base == "NUMBER" and not type_.scale:
        return lambda number: number if number is None else int(number)
    if type_.base == "TIMESTAMP_LTZ":
        return lambda moment: moment and moment.replace(tzinfo=None)
    return lambda value: value
