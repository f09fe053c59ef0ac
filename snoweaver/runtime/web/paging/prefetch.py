"""Loads pages side by side, on a guess of which ones come next."""

import threading
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from itertools import islice

from ...threads import DaemonPool
from ..auth.base import StaleLogin
from ..http.client import PreparedRequest
from ..http.messages import Reply
from ..runner import RequestRunner, ResponsePage

# Prefetching stops after so many. If page sizes vary, most guessed offsets are wrong.
MAX_WRONG_GUESSES = 3


class Prefetcher:
    """A page is used only if paging one at a time would have asked for it too."""

    def __init__(self, runner: RequestRunner, threads: int) -> None:
        self._runner = runner
        self._pool = DaemonPool("snoweaver-page", threads)
        # Twice the threads, so that none idles while the oldest page is awaited.
        self._window = 2 * threads if threads > 1 else 0
        self._ahead: deque[tuple[PreparedRequest, Future[Reply]]] = deque()
        self._abandoned = threading.Event()
        self._wrong_guesses = 0

    def __enter__(self) -> "Prefetcher":
        return self

    def __exit__(self, *_: object) -> None:
        self._abandon()
        self._pool.close()

    def fetch(self, page: int, expected: range = range(0)) -> ResponsePage:
        """`expected` starts at `page` and holds the likely rest, or is empty."""
        runner = self._runner
        if self._ahead and self._ahead[0][0].page != page:
            self._abandon()
            self._wrong_guesses += 1
        if self._wrong_guesses < MAX_WRONG_GUESSES:
            for guess in islice(expected, len(self._ahead), self._window):
                request = runner.prepare(guess, abandoned=self._abandoned)
                self._ahead.append((request, self._pool.submit(partial(runner.send, request))))
        if not self._ahead:
            return runner.fetch(page)
        request, reply = self._ahead.popleft()
        with suppress(StaleLogin):
            return runner.receive(request, reply.result())
        return runner.receive(request, runner.send(request))

    def _abandon(self) -> None:
        self._abandoned.set()
        self._abandoned = threading.Event()
        while self._ahead:
            self._ahead.pop()[1].cancel()
