"""Runs the handlers of functions and table functions over rows of arguments."""

from collections.abc import Iterable, Iterator, Sequence
from time import monotonic
from typing import Any

from snoweaver.local.core.context import Context
from snoweaver.local.handlers import batches
from snoweaver.local.handlers.definition import StoredRoutine
from snoweaver.local.handlers.loading import is_vectorized, load, running
from snoweaver.local.handlers.values import SQL_NULL, result_converter

Values = Sequence[Any]

# Snowflake documents the first. It has a limit for one row too, which users report as this.
BATCH_SECONDS = 180
ROW_SECONDS = 600


class _TimedCall:
    """One call of a handler. A thread cannot be killed, so an overrun fails when it returns."""

    def __init__(self, context: Context, seconds: int) -> None:
        self._context, self._seconds = context, seconds

    def __enter__(self) -> None:
        self._context.check_interrupt()
        self._start = monotonic()

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type is None and monotonic() - self._start > self._seconds:
            raise TimeoutError(f"Snowflake ends a call of this handler at {self._seconds} seconds.")


def run_scalar(context: Context, routine: StoredRoutine, rows: Sequence[Values]) -> list[Any]:
    """One result for each row."""
    handler = load(context, routine)
    convert = result_converter(routine.result_type)
    results: list[Any] = [None] * len(rows)
    called = [index for index, row in enumerate(rows) if not skips(routine, row)]
    with running(context, routine):
        if is_vectorized(handler):
            for batch in batches.split(called, handler):
                with _TimedCall(context, BATCH_SECONDS):
                    returned = handler(batches.frame(routine, [rows[index] for index in batch]))
                for index, value in zip(batch, batches.values(returned, len(batch)), strict=True):
                    results[index] = convert(value)
        else:
            for index in called:
                with _TimedCall(context, ROW_SECONDS):
                    results[index] = convert(handler(*rows[index]))
        if routine["not_null"] and any(results[index] is None for index in called):
            raise ValueError("NULL result in a non-nullable column")
    return results


def run_table(
    context: Context,
    routine: StoredRoutine,
    rows: Sequence[Values],
    partitions: Iterable[list[int]],
) -> Iterator[Values]:
    """Yields the index of an input row, whether end_partition gave the row, and its columns."""
    handler = load(context, routine)
    converters = [result_converter(type_) for _, type_ in routine.columns or ()]
    for partition in partitions:
        called = [index for index in partition if not skips(routine, rows[index])]
        outputs = _run_partition(context, routine, handler, rows, called)
        # The consumer's own failures must not be reported as the handler's.
        while chunk := _take(context, routine, outputs, converters):
            yield from chunk


def skips(routine: StoredRoutine, row: Values) -> bool:
    return routine["strict"] and any(value is None or value is SQL_NULL for value in row)


def _take(
    context: Context,
    routine: StoredRoutine,
    outputs: Iterator[tuple[int, bool, Any]],
    converters: list[Any],
) -> list[Values]:
    chunk: list[Values] = []
    with running(context, routine):
        for index, at_end, row in outputs:
            if not isinstance(row, tuple | list) or len(row) != len(converters):
                raise TypeError(f"each row must be a tuple of {len(converters)} values")
            chunk.append([index, at_end, *(f(v) for f, v in zip(converters, row, strict=True))])
            if len(chunk) == batches.MAX_ROWS:
                break
    context.check_interrupt()
    return chunk


def _run_partition(
    context: Context,
    routine: StoredRoutine,
    handler: Any,
    rows: Sequence[Values],
    indexes: list[int],
) -> Iterator[tuple[int, bool, Any]]:
    if not indexes:
        return
    instance = handler()
    process, end = getattr(instance, "process", None), getattr(instance, "end_partition", None)
    if process and is_vectorized(process):
        for batch in batches.split(indexes, process):
            with _TimedCall(context, BATCH_SECONDS):
                returned = process(batches.frame(routine, [rows[index] for index in batch]))
            for index, row in zip(batch, batches.rows(returned, len(batch)), strict=True):
                yield index, False, row
    elif process:
        for index in indexes:
            with _TimedCall(context, ROW_SECONDS):
                for row in process(*rows[index]) or ():
                    yield index, False, row
    if end and is_vectorized(end):
        last = batches.rows(end(batches.frame(routine, [rows[index] for index in indexes])))
    else:
        last = (end and end()) or ()
    for row in last:
        yield indexes[-1], True, row
