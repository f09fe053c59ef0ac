"""Decides when a request may start, for all of a process's threads."""

import itertools
import threading
import time

from ...run import Run
from ...settings import RateLimitSettings

# After a pause, requests are spaced by this share of it. Each success shrinks the gap.
_GAP_SHARE = 0.05
_GAP_DECAY = 0.95


class RateLimiter:
    def __init__(self, rate_limit: RateLimitSettings | None) -> None:
        self._interval = float(rate_limit["seconds"]) / rate_limit["count"] if rate_limit else 0.0
        self._gap = 0.0
        self._next_start = 0.0
        self._waiting: list[tuple[int, int]] = []
        self._arrivals = itertools.count()
        self._changed = threading.Condition()

    def take_turn(self, run: Run, attempt: int) -> None:
        """Wait for a turn. Requests with the most tries behind them go first, so none starves."""
        if not (self._interval or self._gap) and time.monotonic() >= self._next_start:
            return
        with self._changed:
            ticket = (-attempt, next(self._arrivals))
            self._waiting.append(ticket)
            try:
                while True:
                    wait = self._next_start - time.monotonic()
                    is_first = ticket == min(self._waiting)
                    if is_first and wait <= 0:
                        break
                    self._changed.wait(run.time_left(wait if is_first else max(wait, 1)))
                self._next_start = time.monotonic() + max(self._interval, self._gap)
            finally:
                self._waiting.remove(ticket)
                self._changed.notify_all()

    def pause(self, seconds: float) -> None:
        with self._changed:
            self._next_start = max(self._next_start, time.monotonic() + seconds)
            self._gap = max(self._gap, min(seconds, 1) * _GAP_SHARE)

    def relax(self) -> None:
        if self._gap:
            with self._changed:
                self._gap = self._gap * _GAP_DECAY if self._gap > 0.001 else 0.0
