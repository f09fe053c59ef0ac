"""A run over the rows that are due.

If a row's request may change something on the server, the row is first claimed: marked in JOB_ROWS
as under way. After a kill, the mark shows that it may have been sent. One commit claims as many
rows as should be sent in the next few seconds.
"""

import math
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from itertools import chain, groupby, islice
from typing import Protocol, runtime_checkable

from ..errors import JobError, step
from ..run import Action, Output, Run
from ..sink.commits import TableSink
from ..units import run_units
from .lease import Lease
from .source import DueRow, RowSource, StatusRecord
from .spec import ForEachSpec, Verdict
from .statuses import Statuses
from .unit import RowUnit

STATUSES = ("done", "failed", "rejected", "unknown")
MAX_ERROR_LENGTH = 2000
MAX_CLAIMED_ROWS = 10_000
# The time between claims. Within these bounds, it is set so that commits take a fifth of the run.
MIN_CLAIM_SECONDS, MAX_CLAIM_SECONDS = 1, 10
_UNDER_WAY = "Its run is still at work, or was stopped while this row may have been under way."
# The steps in which a web or SSH job signs in.
_LOGIN_STEPS = ("auth", "login")


@runtime_checkable
class SignsIn(Protocol):
    def signed_in(self, run: Run) -> Callable[[Run], Iterator[Output]]:
        """An action's `pages`, for units that share the run's login."""


class ForEachRun:
    def __init__(
        self,
        run: Run,
        sink: TableSink,
        spec: ForEachSpec,
        action: Action,
        run_prehook: Callable[[Run], None],
    ) -> None:
        self._run, self._spec, self._action, self._run_prehook = run, spec, action, run_prehook
        self._row_pages: Callable[[Run], Iterator[Output]] = action.pages
        self._sink, self._lease, self._statuses = sink, Lease(run), Statuses(run, sink.stage)
        self._is_all_or_nothing = run.checkpoint.seconds is None
        self._units: Iterator[RowUnit] = iter(())
        # Read from the query, and not started yet.
        self._waiting: deque[RowUnit] = deque()
        self._counts = Counter(dict.fromkeys(STATUSES, 0))
        self._page_count = self._failures_in_a_row = self._finished_since_claim = 0
        self._reported_count = 0
        # The key and error of the first row that failed, and of the first one skipped as unknown.
        self._first_failure: tuple[str, str | None] | None = None
        self._first_unknown: tuple[str, str | None] | None = None
        self._stop: str | None = None
        self._is_ending = False
        self._claim_seconds: float = MIN_CLAIM_SECONDS
        self._claimed_at = self._reported_at = run.clock.monotonic()

    def send_all(self) -> None:
        with step("for_each"):
            has_work = self._begin()
        self._run.summary |= self._summary()
        if has_work:
            self._send()
        else:
            self._end_records()
            self._run.commit()
        if self._counts["failed"] or self._counts["unknown"]:
            raise JobError(self._failure(), "for_each")

    def _begin(self) -> bool:
        """Find the rows that are due, and take the lease if there are any."""
        run, spec, lease = self._run, self._spec, self._lease
        while lease.wait():
            if spec.settings["repeat"] == "changed":
                lease.pass_id = None
            elif self._is_all_or_nothing or not lease.pass_id:
                lease.pass_id = f"/{run.id}"
            source = RowSource(run, spec.settings)
            rows = source.due(lease.pass_id or "", repeats_unknown=spec.may_repeat)
            first = next(rows, None)
            self._counts["unknown"] = source.unknown_count
            self._first_unknown = source.first_unknown
            if first is None and not lease.is_in_pass:
                return False
            if lease.take():
                self._units = self._batches(chain([first] if first else [], rows))
                return True
        run.checkpoint.complete = False
        return False

    def _batches(self, rows: Iterator[DueRow]) -> Iterator[RowUnit]:
        # Rows that are tried again stay together, and so keep their idempotency key.
        for _, alike in groupby(rows, key=lambda row: row.tries):
            while batch := list(islice(alike, self._spec.size)):
                yield RowUnit(self._run, self._spec, batch, self._pages, self._finished)

    def _pages(self, unit: Run) -> Generator[Output, None, None]:
        if self._spec.prehook_reads_rows:
            self._run_prehook(unit)
        yield from self._row_pages(unit)

    def _send(self) -> None:
        run = self._run
        run.checkpoint.savers.append(self._save)
        try:
            if not self._spec.prehook_reads_rows:
                self._run_prehook(run)
            if self._spec.shares_login and isinstance(self._action, SignsIn):
                self._row_pages = self._action.signed_in(run)
            deque(run_units(run, self._to_start(), self._spec.concurrency, self._tick), 0)
            self._end()
        except Exception:
            # The first failure is the one to show.
            with suppress(Exception):
                if run.checkpoint.seconds:
                    self._is_ending = True
                    self._claim(0)
                else:
                    self._lease.release()
            raise

    def _to_start(self) -> Iterator[RowUnit]:
        while not self._stop and self._fill(1):
            if self._spec.writes and not self._waiting[0].is_claimed:
                self._claim(self._quota())
            yield self._waiting.popleft()

    def _fill(self, count: int) -> bool:
        with step("for_each"):
            self._waiting += islice(self._units, max(count - len(self._waiting), 0))
        return bool(self._waiting)

    def _tick(self) -> None:
        now = self._run.clock.monotonic()
        if now - self._reported_at >= 1 and self._counts.total() != self._reported_count:
            self._reported_at, self._reported_count = now, self._counts.total()
            self._run.progress(f"rows: {_counted(self._counts)}")
        if self._spec.writes and self._statuses and now - self._claimed_at >= self._claim_seconds:
            self._claim(0 if self._stop else self._quota())
        self._lease.keep()

    def _quota(self) -> int:
        """How many units should start before the next claim, going by the latest rate."""
        seconds = max(self._run.clock.monotonic() - self._claimed_at, 0.001)
        expected = math.ceil(1.2 * self._claim_seconds * self._finished_since_claim / seconds)
        return max(self._spec.concurrency, min(expected, MAX_CLAIMED_ROWS // self._spec.size))

    def _claim(self, count: int) -> None:
        """Commit, claiming the next `count` units and releasing any that were claimed beyond."""
        self._fill(count)
        claimed = Verdict("failed" if self._spec.may_repeat else "unknown", _UNDER_WAY)
        for position, unit in enumerate(self._waiting):
            if unit.is_claimed != (position < count):
                unit.is_claimed = position < count
                for row in unit.rows:
                    status = self._status(row, claimed) if unit.is_claimed else row.saved
                    self._statuses.add(row.key, status)
        clock = self._run.clock
        started = clock.monotonic()
        self._run.commit()
        self._claimed_at, self._finished_since_claim = clock.monotonic(), 0
        seconds = self._claimed_at - started
        self._claim_seconds = min(max(4 * seconds, MIN_CLAIM_SECONDS), MAX_CLAIM_SECONDS)

    def _status(self, row: DueRow, verdict: Verdict) -> StatusRecord:
        error = verdict.error and verdict.error[:MAX_ERROR_LENGTH]
        return StatusRecord(
            verdict.status, row.tries + 1, error, self._run.id, row.hash, row.version
        )

    def _finished(self, unit: RowUnit, verdicts: list[Verdict]) -> None:
        for row, verdict in zip(unit.rows, verdicts, strict=True):
            self._statuses.add(row.key, self._status(row, verdict), verdict.output)
            self._counts[verdict.status] += 1
        self._page_count += unit.page_count
        self._finished_since_claim += 1
        if verdicts[0].status in ("done", "rejected"):
            self._failures_in_a_row = 0
        else:
            self._failures_in_a_row += 1
            self._first_failure = self._first_failure or (unit.rows[0].key, verdicts[0].error)
            if unit.failed_step in _LOGIN_STEPS and self._spec.shares_login:
                # Signing in wrongly for row after row could get the account locked.
                self._stop = "it could not sign in"
            elif self._failures_in_a_row == self._spec.settings["max_failures"]:
                self._stop = f"{self._failures_in_a_row} failed in a row (`max_failures`)"

    def _save(self) -> None:
        """Runs just before each commit."""
        run, sink, summary = self._run, self._sink, self._summary()
        if self._statuses:
            sink.with_next_commit(self._statuses.take(only_failures=self._discards_all))
        sink.with_next_commit(lambda: run.summary.update(summary))
        self._lease.with_next_commit(held=not self._is_ending)

    def _end(self) -> None:
        left = self._fill(1)
        self._run.checkpoint.complete, self._is_ending = not left, True
        self._stop = self._stop if left else None
        # Rows that keep failing must not hold back the next pass over all the others.
        if not left or self._waiting[0].rows[0].tries:
            self._lease.pass_id = None
        self._end_records()
        self._claim(0)

    def _end_records(self) -> None:
        if self._discards_all:
            self._sink.discard()
        elif self._is_all_or_nothing and self._run.checkpoint.complete:
            # With no rows at all, `replace` must still empty its table.
            self._sink.add(Output([]))

    @property
    def _discards_all(self) -> bool:
        return self._is_all_or_nothing and self._counts["failed"] > 0

    def _summary(self) -> dict[str, object]:
        summary = {"pages": self._page_count, "each": dict(self._counts)}
        return summary if self._spec.saves else summary | {"rows": self._counts["done"]}

    def _failure(self) -> str:
        first = self._first_failure or self._first_unknown
        assert first
        key, error = first
        parts = [f"of the rows, {_counted(self._counts)}."]
        if self._stop:
            parts.append(f"The run stopped early, since {self._stop}.")
        if self._discards_all:
            parts.append("Nothing was saved, since this job saves all or nothing.")
        parts.append(f"`snoweaver rows {self._run.definition['name']}` lists them.")
        if self._counts["unknown"]:
            parts.append("An unknown row may have arrived, and is sent again only with `--retry`.")
        return " ".join([*parts, f"The row {key}: {error}"])


def _counted(counts: Counter[str]) -> str:
    shown = [f"{count:,} {status}" for status, count in counts.items() if count or status == "done"]
    return ", ".join(shown)
