"""The time as tasks see it."""

import threading
from datetime import UTC, datetime

# Waiters also watch for interrupts, and the wall clock jumps when a laptop wakes.
_LONGEST_WAIT_SECONDS = 0.25


class TaskClock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    def wait(self, event: threading.Event, until: datetime) -> None:
        """Returns when the event is set or the time has come. It may return early."""
        event.wait(min((until - self.now()).total_seconds(), _LONGEST_WAIT_SECONDS))
