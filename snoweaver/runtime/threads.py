"""Daemon threads, and their way to what only the handler's thread may use: secrets, other jobs."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")

_thread = threading.local()


class DaemonPool:
    """An executor's threads would keep a failed run's process alive for its slowest task."""

    def __init__(self, name: str, size: int, on_start: Callable[[], None] = lambda: None) -> None:
        self._name, self._size, self._on_start = name, size, on_start
        self._tasks: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._threads = 0
        self.closed = False

    def submit(self, work: Callable[[], Result]) -> Future[Result]:
        outcome: Future[Result] = Future()
        self._tasks.put((work, outcome))
        if self._threads < self._size:
            serve = partial(copy_context().run, self._serve)
            threading.Thread(target=serve, name=self._name, daemon=True).start()
            self._threads += 1
        return outcome

    def close(self) -> None:
        """Returns at once. Tasks that have begun run to their end, and the rest never begin."""
        self.closed = True
        for _ in range(self._threads):
            self._tasks.put(None)

    def _serve(self) -> None:
        self._on_start()
        while (task := self._tasks.get()) and not self.closed:
            work, outcome = task
            if outcome.set_running_or_notify_cancel():
                attempt(work, outcome)


def attempt(work: Callable[[], Result], outcome: Future[Result]) -> Future[Result]:
    try:
        outcome.set_result(work())
    except BaseException as error:
        # A cancel raises SystemExit, which must also reach the handler's thread.
        outcome.set_exception(error)
    return outcome


def serve_from(ask: Callable[[Callable[[], Any]], Any]) -> None:
    """Make this a pool thread, whose calls `ask` passes to the handler's."""
    _thread.ask = ask


def is_pool_thread() -> bool:
    return hasattr(_thread, "ask")


def on_handler_thread(work: Callable[[], Result]) -> Result:
    result: Result = _thread.ask(work) if is_pool_thread() else work()
    return result
