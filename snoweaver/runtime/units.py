"""Runs units of work side by side: the windows of a load, or the rows of a table.

A unit waits for the network on a pool thread. All that touches its position, the sink or the state
happens on the handler's thread, so a commit between two steps always finds them in agreement.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Protocol, TypeVar

from .errors import JobError
from .run import Output, Run
from .threads import DaemonPool, attempt, serve_from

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
    pool = _Pool(concurrency) if concurrency > 1 or tick else _Inline()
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


class _Inline:
    """One unit at a time needs no thread."""

    def start(self, unit: Unit[Any], reader: Reader) -> None:
        self._unit, self._reader = unit, reader

    def next_finished(self) -> _Finished | None:
        return self._unit, attempt(self._reader.__next__, Future())

    def close(self) -> None:
        pass


class _Pool:
    def __init__(self, size: int) -> None:
        on_start = partial(serve_from, self._ask_handler_thread)
        self._threads = DaemonPool("snoweaver-unit", size, on_start)
        # Finished steps, and calls that a pool thread wants made on the handler's.
        self._inbox: SimpleQueue[_Finished | Callable[[], Any]] = SimpleQueue()

    def start(self, unit: Unit[Any], reader: Reader) -> None:
        def finished(step: Future[Any]) -> None:
            self._inbox.put((unit, step))
            if self._threads.closed:
                _close(reader)

        self._threads.submit(reader.__next__).add_done_callback(finished)

    def next_finished(self) -> _Finished | None:
        with suppress(Empty):
            message = self._inbox.get(timeout=_WAIT_SECONDS)
            if not callable(message):
                return message
            message()
        return None

    def close(self) -> None:
        self._threads.close()

    def _ask_handler_thread(self, work: Callable[[], Any]) -> Any:
        outcome: Future[Any] = Future()
        self._inbox.put(lambda: attempt(work, outcome))
        while not outcome.done():
            if self._threads.closed:
                raise JobError("the run has ended.")
            with suppress(TimeoutError):
                outcome.exception(_WAIT_SECONDS)
        return outcome.result()
