"""Runs units of work side by side: the windows of a load, or the rows of a table.

A unit waits for the network on a pool thread. All that touches its position, the sink or the state
happens on the handler's thread, so a commit between two steps always finds them in agreement.
"""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Protocol, TypeVar

from .errors import JobError
from .run import Output, Run
from .threads import serve_from

Step = TypeVar("Step")
Reader = Generator[Any, None, None]

# Waits are this short because a thread can notice a cancel only between them.
_WAIT_SECONDS = 0.2


class Unit(Protocol[Step]):
    done: bool

    def read(self) -> Generator[Step, None, None]:
        """The steps from the position on. It changes nothing, and is advanced after each `accept`.

        An exception fails the run. A unit that may fail alone yields its failure as a step.
        """

    def accept(self, step: Step) -> Iterator[Output]:
        """Yield a step's rows, and only then move the position: the sink may refuse them."""

    def can_pause(self) -> bool:
        """Whether a later run could carry on from here."""


def run_units(
    run: Run, units: Iterable[Unit[Any]], concurrency: int, tick: Callable[[], None] | None = None
) -> Iterator[Output]:
    """The units' rows. It commits at each checkpoint, and ends early at `max_seconds`.

    `units` is advanced on the handler's thread, when there is room for one more. Every step that
    has begun is accepted, unless the run fails. `tick` is called several times a second, however
    slow the steps are.
    """
    waiting, checkpoint = iter(units), run.checkpoint
    readers: dict[Unit[Any], Reader] = {}
    started = unsaved = False
    pool = _Pool() if concurrency > 1 or tick else _Inline()
    try:
        while True:
            while len(readers) < concurrency and not (started and checkpoint.is_out_of_time()):
                if (unit := next(waiting, None)) is None:
                    break
                readers[unit], started = unit.read(), True
                pool.start(unit, readers[unit])
            if not readers:
                return
            run.check_cancelled()
            if finished := pool.next_finished():
                unit, step = finished
                yield from unit.accept(step.result())
                unsaved = True
                if unit.done or (checkpoint.is_out_of_time() and unit.can_pause()):
                    readers.pop(unit).close()
                else:
                    pool.start(unit, readers[unit])
            if tick:
                tick()
            if unsaved and run.sink and checkpoint.is_due(run.sink.size):
                run.commit()
                unsaved = False
    finally:
        pool.close()
        for reader in readers.values():
            _close(reader)


_Finished = tuple[Unit[Any], Future[Any]]


def _close(reader: Reader) -> None:
    # A generator that is running cannot be closed. Its own thread closes it after the step.
    with suppress(ValueError):
        reader.close()


def _attempt(work: Callable[[], Any], outcome: Future[Any]) -> Future[Any]:
    try:
        outcome.set_result(work())
    except BaseException as error:
        # A cancel raises SystemExit, which must also reach the handler's thread.
        outcome.set_exception(error)
    return outcome


class _Inline:
    """One unit at a time needs no thread."""

    def start(self, unit: Unit[Any], reader: Reader) -> None:
        self._unit, self._reader = unit, reader

    def next_finished(self) -> _Finished | None:
        return self._unit, _attempt(self._reader.__next__, Future())

    def close(self) -> None:
        pass


class _Pool:
    def __init__(self) -> None:
        self._tasks: SimpleQueue[tuple[Unit[Any], Reader] | None] = SimpleQueue()
        # Finished steps, and calls that a pool thread wants made on the handler's.
        self._inbox: SimpleQueue[_Finished | Callable[[], Any]] = SimpleQueue()
        self._threads = self._busy = 0
        self._closed = False

    def start(self, unit: Unit[Any], reader: Reader) -> None:
        self._busy += 1
        if self._threads < self._busy:
            # An executor's threads would keep a failed run's process alive for its slowest step.
            work = partial(copy_context().run, self._work)
            threading.Thread(target=work, name="snoweaver-unit", daemon=True).start()
            self._threads += 1
        self._tasks.put((unit, reader))

    def next_finished(self) -> _Finished | None:
        with suppress(Empty):
            message = self._inbox.get(timeout=_WAIT_SECONDS)
            if not callable(message):
                self._busy -= 1
                return message
            message()
        return None

    def close(self) -> None:
        self._closed = True
        for _ in range(self._threads):
            self._tasks.put(None)

    def _work(self) -> None:
        serve_from(self._ask_handler_thread)
        while (task := self._tasks.get()) and not self._closed:
            unit, reader = task
            self._inbox.put((unit, _attempt(reader.__next__, Future())))
            if self._closed:
                _close(reader)

    def _ask_handler_thread(self, work: Callable[[], Any]) -> Any:
        outcome: Future[Any] = Future()
        self._inbox.put(lambda: _attempt(work, outcome))
        while not outcome.done():
            if self._closed:
                raise JobError("the run has ended.")
            with suppress(TimeoutError):
                outcome.exception(_WAIT_SECONDS)
        return outcome.result()
