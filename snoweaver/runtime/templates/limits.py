"""The limits of a template's work and size, and a Jinja environment that keeps to them."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from typing import Any

from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from ..errors import JobError

# Processor seconds for one render. A run needs more, since it may loop over a large reply.
RUN_SECONDS = 20
CHECK_SECONDS = 3
MAX_LENGTH = 256 * 2**20
MAX_ITEMS = 10_000_000
# Text is counted again for each macro that it passes through.
_MAX_HELD_LENGTH = 4 * MAX_LENGTH
# The processor's clock is slow to read, and nearly every render ends before this.
_SECONDS_BETWEEN_CHECKS = 0.05


class Budget:
    """What one render has used."""

    __slots__ = ("_deadline", "_next_check", "_seconds", "held_length")

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
        self._deadline: float | None = None
        self.held_length = 0

    def check_time(self) -> None:
        if time.monotonic() < self._next_check:
            return
        self._next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
        if self._deadline is None:
            self._deadline = time.thread_time() + self._seconds
        elif time.thread_time() > self._deadline:
            raise JobError(
                f"the template passed its limit of {self._seconds} seconds of work; "
                "does a loop never end?"
            )

    def extend(self, seconds: float) -> None:
        if self._deadline is not None:
            self._deadline += seconds


current_budget: ContextVar[Budget | None] = ContextVar("current_budget", default=None)


@contextmanager
def limited_to(seconds: float) -> Iterator[None]:
    outer = current_budget.set(Budget(seconds))
    try:
        yield
    finally:
        current_budget.reset(outer)


@contextmanager
def not_counted() -> Iterator[None]:
    """Time in this block is not charged to the template, as when it calls another job."""
    started = time.thread_time()
    try:
        yield
    finally:
        if budget := current_budget.get():
            budget.extend(time.thread_time() - started)


def check_time() -> None:
    if budget := current_budget.get():
        budget.check_time()


def hold(length: int) -> None:
    """Count text that stays in memory: what is printed, or added to an array."""
    if budget := current_budget.get():
        budget.held_length += length
        if budget.held_length > _MAX_HELD_LENGTH:
            check_length(budget.held_length)


def check_length(length: int) -> None:
    if length > MAX_LENGTH:
        raise JobError(f"the template makes more than {MAX_LENGTH // 2**20} MB of text")


def check_items(count: int) -> None:
    if count > MAX_ITEMS:
        raise JobError(f"an array, or the pieces of a text, are limited to {MAX_ITEMS:,} items")


def check_format(specification: str) -> None:
    for width in re.findall(r"\d{9,}", specification):
        check_length(int(width[:20]))


def checked(value: Any) -> Any:
    check_time()
    if isinstance(value, str | bytes):
        check_length(len(value))
    elif isinstance(value, list | tuple | dict):
        check_items(len(value))
    return value


def _check_width(_: Any, width: Any = 0, *rest: Any, **named: Any) -> None:
    check_length(named.get("length", width))


def _check_count(_: Any, count: Any = 0, *rest: Any, **named: Any) -> None:
    check_items(named.get("linecount", named.get("slices", count)))


def _check_indent(text: Any, width: Any = 4, *rest: Any, **named: Any) -> None:
    check_length((str(text).count("\n") + 1) * (len(width) if isinstance(width, str) else width))


def _check_tabs(text: Any, tabsize: Any = 8) -> None:
    check_length(len(text) * tabsize if tabsize > 8 else 0)


def _check_replace(text: Any, old: Any, new: Any, count: Any = None) -> None:
    if isinstance(text, str):
        found = text.count(str(old))
        check_length(len(str(new)) * (found if count is None or count < 0 else min(found, count)))


# Filters and methods whose result can be far larger than what they are given.
_CHECKS_BEFORE: Mapping[str, Callable[..., None]] = {
    **dict.fromkeys(("center", "ljust", "rjust", "zfill", "to_bytes"), _check_width),
    **dict.fromkeys(("batch", "slice"), _check_count),
    "expandtabs": _check_tabs,
    "indent": _check_indent,
    "replace": _check_replace,
}


def guarded(name: str, function: Callable[..., Any], *owner: Any) -> Callable[..., Any]:
    """A filter, or a method of `owner`, that refuses a result too large before it makes it."""
    check = _CHECKS_BEFORE.get(name)
    if check is None:
        return function
    skipped = 1 if hasattr(function, "jinja_pass_arg") else 0

    @wraps(function)
    def apply(*args: Any, **kwargs: Any) -> Any:
        # Arguments of the wrong type are the function's to refuse, in its own words.
        with suppress(TypeError):
            check(*owner, *args[skipped:], **kwargs)
        return function(*args, **kwargs)

    return apply


class LimitedGenerator(CodeGenerator):
    def enter_frame(self, frame: Frame) -> None:
        # Each turn of a loop, and each call of a macro, enters a frame.
        super().enter_frame(frame)
        self.writeline("environment.check_time()")

    def visit_Filter(self, node: nodes.Filter, frame: Frame) -> None:
        self.write("environment.checked(")
        super().visit_Filter(node, frame)
        self.write(")")

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        self.write("environment.checked(")
        super().visit_Concat(node, frame)
        self.write(")")


class LimitedEnvironment(SandboxedEnvironment):
    code_generator_class = LimitedGenerator

    # Called by the code that LimitedGenerator writes.
    check_time = staticmethod(check_time)
    checked = staticmethod(checked)

    def use_filters(self, filters: Mapping[str, Any]) -> None:
        self.filters = {name: guarded(name, function) for name, function in filters.items()}

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        owner = getattr(function, "__self__", None)
        if isinstance(owner, str | bytes | int):
            function = guarded(function.__name__, function, owner)
        result = checked(super().call(context, function, *args, **kwargs))
        if isinstance(owner, list) and result is None:
            check_items(len(owner))
            hold(sum(len(item) for item in args if isinstance(item, str | bytes | list)))
        return result
