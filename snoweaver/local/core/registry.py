"""Where the parts of the engine say which statements and functions they serve."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from snoweaver.local.errors import compilation_error
from snoweaver.local.result import Result

if TYPE_CHECKING:
    from snoweaver.local.core.context import Context
    from snoweaver.local.core.store import CatalogEntry
    from snoweaver.local.syntax.reader import Reader

F = TypeVar("F", bound=Callable[..., Any])

Handler = Callable[["Context", "Reader"], Result | None]
DropListener = Callable[["Context", "CatalogEntry"], None]


@dataclass(frozen=True)
class Builtin:
    run: Callable[..., Any]
    returns: str

    def call(self, context: Context, name: str, arguments: Sequence[Any]) -> Any:
        try:
            inspect.signature(self.run).bind(context, *arguments)
        except TypeError:
            raise compilation_error(
                f"wrong number of arguments for function {name}.", 939
            ) from None
        return self.run(context, *arguments)


STATEMENTS: dict[str, list[Handler]] = {}
FUNCTIONS: dict[str, Builtin] = {}
TABLE_FUNCTIONS: dict[str, Callable[..., Result]] = {}
INFORMATION_VIEWS: dict[str, Callable[[Context, str], Result]] = {}
DROP_LISTENERS: dict[str, list[DropListener]] = {}


def statement(*phrases: str) -> Callable[[F], F]:
    """Serves statements that open with one of the phrases, such as "CREATE STAGE".

    The handler gets the context and a reader that stands after the phrase. The longest phrase
    is tried first, and returning None passes the statement on, at last to plain SQL.
    """

    def register(handler: F) -> F:
        for phrase in phrases:
            STATEMENTS.setdefault(phrase, []).append(handler)
        return handler

    return register


def function(name: str, returns: str = "VARCHAR") -> Callable[[F], F]:
    """Serves a scalar function, as `run(context, *arguments)`."""
    return _registering(lambda run: FUNCTIONS.update({name: Builtin(run, returns)}))


def table_function(name: str) -> Callable[[F], F]:
    """Serves a read-only table function, as `run(context, *arguments, **lower_case_names)`."""
    return _registering(lambda run: TABLE_FUNCTIONS.update({name: run}))


def information_view(name: str) -> Callable[[F], F]:
    """Serves INFORMATION_SCHEMA.<name>, as `run(context, database)`."""
    return _registering(lambda run: INFORMATION_VIEWS.update({name: run}))


def on_drop(kind: str) -> Callable[[F], F]:
    """Hears of each object of a kind that was dropped or replaced, alone or with its schema."""
    return _registering(DROP_LISTENERS.setdefault(kind, []).append)


def _registering(add: Callable[[Any], None]) -> Callable[[F], F]:
    def register(run: F) -> F:
        add(run)
        return run

    return register
