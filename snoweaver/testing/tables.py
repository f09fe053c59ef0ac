"""Lines up the table that a case expects with the one that its job loaded."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time
from typing import Any

from snoweaver.runtime.column_types import parse_type
from snoweaver.runtime.load.naming import column_name
from snoweaver.testing.matching import ANY, fits

Row = dict[str, Any]


def comparable_columns(
    expected: Mapping[str, str | None], actual: Mapping[str, str]
) -> tuple[Row, Row]:
    """A column that is expected as null must be absent."""
    wanted = {column_name(name): kind and _normalized(kind) for name, kind in expected.items()}
    return wanted, {name: _normalized(actual[name]) if name in actual else None for name in wanted}


def _normalized(kind: str) -> str:
    return kind if kind == ANY else str(parse_type(kind) or kind)


def comparable_rows(expected: Sequence[Row], actual: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """The actual rows in the order of the expected ones, with only the columns that those name."""
    wanted = [{column_name(name): value for name, value in row.items()} for row in expected]
    found = [{name: _shown(value) for name, value in row.items()} for row in actual]
    partners = _best_pairs([[n for n, r in enumerate(found) if _row_fits(w, r)] for w in wanted])
    taken = set(partners.values())
    others = (row for number, row in enumerate(found) if number not in taken)
    ordered = []
    for number, row in enumerate(wanted):
        if (other := found[partners[number]] if number in partners else next(others, None)) is None:
            continue
        ordered.append({name: other[name] for name in row if name in other})
        row.update({name: v for name, v in ordered[-1].items() if _cell_fits(row[name], v)})
    named = {name for row in wanted for name in row}
    extra = ({name: v for name, v in row.items() if name in named or not named} for row in others)
    return wanted, [*ordered, *extra]


def _best_pairs(candidates: list[list[int]]) -> dict[int, int]:
    """Pairs as many expected rows as possible with actual ones (a maximum matching)."""
    owners: dict[int, int] = {}

    def place(number: int, tried: set[int]) -> bool:
        for row in sorted(candidates[number], key=owners.__contains__):
            if row not in tried:
                tried.add(row)
                if row not in owners or place(owners[row], tried):
                    owners[row] = number
                    return True
        return False

    for number in range(len(candidates)):
        place(number, set())
    return {number: row for row, number in owners.items()}


def _row_fits(expected: Row, actual: Row) -> bool:
    return all(name in actual and _cell_fits(v, actual[name]) for name, v in expected.items())


class _Timestamp(str):
    """A timestamp column's value, which any spelling of the same instant matches."""


def _shown(value: Any) -> Any:
    if isinstance(value, datetime):
        return _Timestamp((value.astimezone(UTC) if value.tzinfo else value).isoformat())
    return value.isoformat() if isinstance(value, date | time) else value


def _cell_fits(expected: Any, actual: Any) -> bool:
    return fits(expected, actual) or (
        isinstance(actual, _Timestamp) and same_instant(expected, actual)
    )


def same_instant(one: Any, other: Any) -> bool:
    try:
        return datetime.fromisoformat(one) == datetime.fromisoformat(other)
    except (TypeError, ValueError):
        return False
