"""Unquoted YAML values, which keep their spelling until a model says what they are."""

import re
from decimal import Decimal
from typing import Any

from snoweaver.runtime.values import to_text

# JSON's numbers, so that 012345, 1_000, 0x1F and 12:30 are text. Longer ones are text too.
NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,999})(?:\.[0-9]{1,1000})?(?:[eE][-+]?[0-9]{1,2})?")
NULLS = frozenset({"", "~", "null", "Null", "NULL"})
BOOLEANS = {
    "true": True,
    "True": True,
    "TRUE": True,
    "false": False,
    "False": False,
    "FALSE": False,
}


class Unquoted(str):
    """Text that spells a number or a boolean, and is one unless its key holds text."""

    __slots__ = ()


def read_unquoted(text: str) -> str | None:
    if text in NULLS:
        return None
    return Unquoted(text) if text in BOOLEANS or NUMBER.fullmatch(text) else text


def as_written(value: Any) -> Any:
    """A template's result as if the file held it. A number is text again, if its key wants text."""
    return value if isinstance(value, str | dict | list | None) else Unquoted(to_text(value))


def typed(value: Any) -> Any:
    """The value with each `Unquoted` in it turned into a bool, an int or a Decimal."""
    if isinstance(value, Unquoted):
        if value in BOOLEANS:
            return BOOLEANS[value]
        return int(value) if value.lstrip("-").isdigit() else Decimal(value)
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    return value
