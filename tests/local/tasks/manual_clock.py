import threading
from datetime import UTC, timedelta

from snoweaver.local.tasks.clock import TaskClock
from snoweaver.local.tasks.runner import runner_of


class ManualClock(TaskClock):
    """Stands still until it is advanced, so that a test never sleeps."""

    def __init__(self, start):
        self._now = start.astimezone(UTC)
        self._lock = threading.Lock()
        self._waiting = []

    def now(self):
        return self._now

    def advance(self, seconds):
        with self._lock:
            self._now += timedelta(seconds=seconds)
            for event in self._waiting:
                event.set()

    def wait(self, event, until):
        with self._lock:
            if until <= self._now:
                return
            self._waiting.append(event)
        try:
            event.wait(0.25)
        finally:
            with self._lock:
                self._waiting.remove(event)


def use_clock(engine, clock):
    runner_of(engine).clock = clock
