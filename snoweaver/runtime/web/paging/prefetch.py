"""Loads pages side by side, on a guess of which ones come next."""

import threading
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from itertools import islice
from queue import SimpleQueue

from ..auth.base import StaleLogin
from ..http.messages import Reply
from ..runner import PageRequest, ParsedReply, RequestRunner

# Prefetching stops after so many. If page sizes vary, most guessed offsets are wrong.
MAX_WRONG_GUESSES = 3

_Task = tuple[PageRequest, Future[Reply]]


class Prefetcher:
    """A page is used only if paging one at a time would have asked for it too."""

    def __init__(self, runner: RequestRunner, threads: int) -> None:
        self._runner = runner
        self._max_threads = threads
        self._threads = 0
        # Twice the threads, so that none idles while the oldest page is awaited.
        self._window = 2 * threads if threads > 1 else 0
        self._tasks: SimpleQueue[_Task | None] = SimpleQueue()
        self._ahead: deque[_Task] = deque()
        self._abandoned = threading.Event()
        self._wrong_guesses = 0

    def __enter__(self) -> "Prefetcher":
        return self

    def __exit__(self, *_: object) -> None:
        self._abandon()
        for _thread in range(self._threads):
            self._tasks.put(None)

    def fetch(self, page: int, expected: range = range(0)) -> ParsedReply:
        """`expected` starts at `page` and holds the likely rest, or is empty."""
        runner = self._runner
        if self._ahead and self._ahead[0][0].page != page:
            self._abandon()
            self._wrong_guesses += 1
        if self._wrong_guesses < MAX_WRONG_GUESSES:
            for guess in islice(expected, len(self._ahead), self._window):
                self._start(runner.prepare(guess, abandoned=self._abandoned))
        if not self._ahead:
            return runner.fetch(page)
        request, reply = self._ahead.popleft()
        with suppress(StaleLogin):
            return runner.receive(request, reply.result())
        return runner.receive(request, runner.send(request))

    def _start(self, request: PageRequest) -> None:
        self._ahead.append((request, Future()))
        self._tasks.put(self._ahead[-1])
        if self._threads < self._max_threads:
            # An executor's threads would keep a failed run's process alive for its slowest page.
            work = partial(copy_context().run, self._work)
            threading.Thread(target=work, name="snoweaver-page", daemon=True).start()
            self._threads += 1

    def _work(self) -> None:
        while task := self._tasks.get():
            request, reply = task
            if reply.set_running_or_notify_cancel():
                try:
                    reply.set_result(self._runner.send(request))
                except BaseException as error:
                    reply.set_exception(error)

    def _abandon(self) -> None:
        self._abandoned.set()
        self._abandoned = threading.Event()
        while self._ahead:
            self._ahead.pop()[1].cancel()
