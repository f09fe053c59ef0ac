"""The `_snowflake` module that handlers import."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, TypeVar

from snoweaver.local.core.context import Context
from snoweaver.local.handlers.definition import StoredRoutine
from snoweaver.local.security import secrets
from snoweaver.local.syntax.names import Name

F = TypeVar("F")

_running = threading.local()
_cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


@dataclass(frozen=True)
class UsernamePassword:
    username: str
    password: str = field(repr=False)


@contextmanager
def serving(context: Context, routine: StoredRoutine) -> Iterator[None]:
    """Lets the current thread read the routine's secrets."""
    sys.modules["_snowflake"] = _MODULE
    outer = getattr(_running, "call", None)
    _running.call = (context, routine)
    token = _cancelled.set(context.state.interrupted if context.state.is_cancellable else None)
    try:
        yield
    finally:
        _cancelled.reset(token)
        _running.call = outer


def _bound(alias: str) -> tuple[Context, Name]:
    if (call := getattr(_running, "call", None)) is None:
        raise RuntimeError("Secrets can only be accessed from the main thread")
    context, routine = call
    if alias not in routine["secrets"]:
        raise ValueError(f"Secret '{alias}' does not exist or not authorized")
    return context, Name(*routine["secrets"][alias])


def get_secret_type(alias: str) -> str:
    context, name = _bound(alias)
    return str(context.catalog.require("SECRET", name).properties["TYPE"])


def get_generic_secret_string(alias: str) -> Any:
    return secrets.value_of(*_bound(alias), "GENERIC_STRING")


def get_oauth_access_token(alias: str) -> Any:
    return secrets.value_of(*_bound(alias), "OAUTH2")


def get_username_password(alias: str) -> UsernamePassword:
    username, password = secrets.value_of(*_bound(alias), "PASSWORD")
    return UsernamePassword(username, password)


def local_cancel_flag() -> threading.Event | None:
    """Set once the running task is cancelled. Snowflake has no such flag: it ends the process."""
    return _cancelled.get()


def vectorized(input: object, max_batch_size: int | None = None) -> Callable[[F], F]:
    def decorate(handler: F) -> F:
        vars(handler).update(_sf_vectorized_input=input, _sf_max_batch_size=max_batch_size)
        return handler

    return decorate


_MODULE = ModuleType("_snowflake")
vars(_MODULE).update(
    (function.__name__, function)
    for function in (
        *(get_secret_type, get_generic_secret_string, get_oauth_access_token),
        *(get_username_password, local_cancel_flag, vectorized),
    )
)
