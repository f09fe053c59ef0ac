"""Compares what a case expects with what happened, and shows how they differ."""

import difflib
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import Any

from snoweaver.project.yaml.scalars import Unquoted, typed
from snoweaver.runtime.values import dumps, to_decimal, to_variant

ANY = "<any>"
MAX_DIFF_LINES = 60
MAX_LINE_LENGTH = 400
# Lining up longer texts could take minutes, so only their first difference is looked at.
_MAX_LINES_ALIGNED = 1000


def fits(expected: Any, actual: Any, *, more_keys: bool = False) -> bool:
    return _equal(_resolved(expected, actual, more_keys, top=True), actual)


def difference(expected: Any, actual: Any, *, more_keys: bool = False) -> str | None:
    """None if the value fits, and otherwise a diff that leads from the expected value to it."""
    resolved = _resolved(expected, actual, more_keys, top=True)
    if _equal(resolved, actual):
        return None
    as_text = isinstance(resolved, str) and isinstance(actual, str)
    lines = list(
        islice(_diff(_lines(resolved, as_text), _lines(actual, as_text)), MAX_DIFF_LINES + 1)
    )
    if len(lines) > MAX_DIFF_LINES:
        lines[-1] = "..."
    return "\n".join(["--- expected", "+++ actual", *map(_cut, lines)])


def _resolved(expected: Any, actual: Any, more_keys: bool, *, top: bool = False) -> Any:
    """The expected value, with each part that is satisfied replaced by the actual one."""
    if isinstance(expected, Unquoted) and not (top and isinstance(actual, str)):
        expected = typed(expected)
    if isinstance(expected, str):
        return actual if expected == ANY or _text_fits(expected, actual) else str(expected)
    if isinstance(expected, dict) and isinstance(actual, dict):
        resolved = {
            key: _resolved(value, actual[key], more_keys) if key in actual else typed(value)
            for key, value in expected.items()
        }
        return actual | resolved if more_keys else resolved
    if isinstance(expected, list) and isinstance(actual, list):
        pairs = zip(expected, actual, strict=False)
        return [*(_resolved(*pair, more_keys) for pair in pairs), *typed(expected[len(actual) :])]
    expected = typed(expected)
    # A number that a double cannot hold travels as its text.
    return actual if _equal(expected, actual) or _equal(to_variant(expected), actual) else expected


def _text_fits(expected: str, actual: Any) -> bool:
    if not isinstance(actual, str) or ANY not in expected:
        return False
    first, *middle, last = expected.split(ANY)
    position = len(first)
    for piece in middle:
        if (found := actual.find(piece, position)) < 0:
            return False
        position = found + len(piece)
    return actual.startswith(first) and actual[position:].endswith(last)


def _equal(one: Any, other: Any) -> bool:
    """As JSON values, for which true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_equal(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_equal, one, other))
    if isinstance(one, bool) or isinstance(other, bool):
        return one is other
    if isinstance(one, int | float | Decimal) and isinstance(other, int | float | Decimal):
        return to_decimal(one) == to_decimal(other)
    return bool(one == other)


def _lines(value: Any, as_text: bool) -> list[str]:
    if not as_text:
        return dumps(value, indent=2, sort_keys=True).split("\n")
    # White space at the end of a line is the difference that nobody can see.
    visible = {" ": "·", "\t": "\\t", "\r": "\\r", "\n": "\\n"}
    return [
        re.sub(r"[ \t\r\n]+\Z", lambda end: "".join(map(visible.__getitem__, end[0])), line)
        for line in re.findall(r"[^\n]*\n|[^\n]+", value)
    ]


def _diff(expected: list[str], actual: list[str]) -> Iterator[str]:
    pairs = enumerate(zip(expected, actual, strict=False))
    same = next((n for n, (a, b) in pairs if a != b), min(len(expected), len(actual)))
    window = slice(start := max(same - 3, 0), start + _MAX_LINES_ALIGNED)
    lines = difflib.unified_diff(expected[window], actual[window], lineterm="")
    for number, line in enumerate(islice(lines, 2, None)):
        if not line.startswith("@@"):
            yield line
        elif number or start:
            yield "..."


def _cut(line: str) -> str:
    return line if len(line) <= MAX_LINE_LENGTH else f"{line[:MAX_LINE_LENGTH]} [...]"
