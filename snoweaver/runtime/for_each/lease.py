"""Lets one run of a job at a time send its rows.

The lease is a row of STATE. Every commit renews it, and fails if another run has taken it since.
"""

from typing import Any

from ..run import Run
from ..state import LEASE_KEY, StateChanged

# A killed run keeps the next one waiting for this long, or longer where statements are slow.
MIN_SECONDS, MAX_SECONDS = 10, 300
_SECONDS_PER_WRITE = 20
_LONGEST_POLL_SECONDS = 5


class Lease:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._seconds: float = MIN_SECONDS
        self._renewed = run.clock.monotonic()
        # Under `repeat: always`, a pass sends every row once, and may take several runs. A run that
        # waited for another keeps that run's pass, and so does not send its rows again.
        self.pass_id: str | None = None
        self.is_in_pass = False

    def wait(self) -> bool:
        """Until no other run holds it. False if `max_seconds` ends first."""
        run, pause = self._run, 0.2
        while True:
            saved = run.state.load(LEASE_KEY) or {}
            self.is_in_pass = bool(saved.get("pass"))
            self.pass_id = saved.get("pass") or self.pass_id
            left = float(saved.get("until", 0)) - run.clock.now().timestamp()
            if left <= 0:
                return True
            if run.checkpoint.is_out_of_time():
                return False
            run.progress(f"waiting for the run {saved['run_id']}, in case it is still at work")
            run.wait(min(pause, left))
            pause = min(pause * 2, _LONGEST_POLL_SECONDS)

    def take(self) -> bool:
        """False if another run has taken it since `wait`."""
        started = self._run.clock.monotonic()
        taken = self._run.state.replace(LEASE_KEY, self._value(held=True))
        # The lease must outlast a commit, during which it cannot be renewed.
        needed = (self._run.clock.monotonic() - started) * _SECONDS_PER_WRITE
        self._seconds = min(max(needed, MIN_SECONDS), MAX_SECONDS)
        return taken

    def keep(self) -> None:
        """Renew it if no commit has done so lately."""
        is_due = self._run.clock.monotonic() - self._renewed >= self._seconds / 3
        if is_due and not self.take():
            raise StateChanged

    def with_next_commit(self, *, held: bool) -> None:
        self._run.state.save_with_results(LEASE_KEY, self._value(held=held))

    def release(self) -> None:
        self._run.state.replace(LEASE_KEY, self._value(held=False))

    def _value(self, *, held: bool) -> dict[str, Any]:
        # The row is never deleted: its version would start again, and let a stalled run commit.
        run, self._renewed = self._run, self._run.clock.monotonic()
        until = round(run.clock.now().timestamp() + self._seconds, 1) if held else 0
        return {"run_id": run.id, "until": until, "pass": self.pass_id}
