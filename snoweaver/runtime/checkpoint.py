"""When a long run commits, and when it stops to leave the rest to the next run."""

from collections.abc import Callable, Mapping
from typing import Any

from .ports import Clock

DEFAULT_SECONDS = 30
# A commit is also due once this many bytes of uncompressed rows wait.
MAX_WAITING_BYTES = 128 << 20


def checkpoint_seconds(job: Mapping[str, Any]) -> float | None:
    """The time between a job's commits, or None if it saves all or nothing."""
    given, load = job.get("checkpoint"), job.get("load")
    if given is None:
        given = load["mode"] != "replace" if load else bool(job.get("for_each"))
        given = given or bool(job.get("max_seconds"))
    return DEFAULT_SECONDS if given is True else given or None


class Checkpoint:
    def __init__(self, job: Mapping[str, Any], clock: Clock) -> None:
        self.seconds = checkpoint_seconds(job)
        # Each runs just before a commit, to put its positions into the run's state.
        self.savers: list[Callable[[], None]] = []
        # Cleared by whoever leaves work for the next run.
        self.complete = True
        self._max_seconds: float | None = job.get("max_seconds")
        self._clock = clock
        self._started = self._last = clock.monotonic()

    def is_due(self, waiting_bytes: int) -> bool:
        return self.seconds is not None and (
            self._clock.monotonic() - self._last >= self.seconds
            or waiting_bytes >= MAX_WAITING_BYTES
        )

    def is_out_of_time(self) -> bool:
        limit = self._max_seconds
        return limit is not None and self._clock.monotonic() - self._started >= limit

    def commit(self, write: Callable[[], None]) -> None:
        """A failure turns checkpoints off, since the positions are then ahead of the saved rows."""
        seconds, self.seconds = self.seconds, None
        for save in self.savers:
            save()
        write()
        self.seconds, self._last = seconds, self._clock.monotonic()
