"""One run of a graph, from its root through its finalizer and automatic retries."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from uuid import uuid4

from snoweaver.local.core.context import BaseEngine
from snoweaver.local.core.signals import last_cancel
from snoweaver.local.syntax.names import Name
from snoweaver.local.tasks.account import parameters_of
from snoweaver.local.tasks.clock import TaskClock
from snoweaver.local.tasks.execution import Execution, TaskScope
from snoweaver.local.tasks.graphs import open_graphs
from snoweaver.local.tasks.journal import LOST, Journal
from snoweaver.local.tasks.progress import Progress, kept_for_retry
from snoweaver.local.tasks.request import RunRequest, TaskEvent, TaskOutcome
from snoweaver.local.tasks.settings import MAX_TIMEOUT_MS
from snoweaver.local.tasks.task import Task

MAX_SIDE_BY_SIDE = 32

# For an interrupted task to roll back before the finalizer or a retry begins.
_GRACE_SECONDS = 0.5
_TIMED_OUT = TaskOutcome("FAILED", None, "The task reached its timeout and was canceled.", 630)
_CANCELLED = TaskOutcome("CANCELLED", None, "SQL execution canceled", 604)


class GraphRun:
    """Each step is one transaction in the journal, so a kill never makes a run look complete."""

    def __init__(
        self, engine: BaseEngine, journal: Journal, clock: TaskClock, request: RunRequest
    ) -> None:
        self.request = request
        self.root = request.graph.root
        self.state = "SCHEDULED"
        self.error: str | None = None
        self.ended = threading.Event()
        self._engine = engine
        self._journal = journal
        self._clock = clock
        self._wake = threading.Event()
        self._cancelled = False
        self._finalizes_if_cancelled = False
        self._cancel_signal = last_cancel(engine.directory, self.root.name)
        self._running: list[Execution] = []
        self._events: list[TaskEvent] = []
        self._parameters = parameters_of(engine, self.root)
        self._retries_left: int = self._parameters["TASK_AUTO_RETRY_ATTEMPTS"]
        with journal.atomic():
            if request.lost_attempt is None:
                self._begin_attempt(clock.now() if request.attempt > 1 else request.original_time)
            else:
                self._reopen_attempt(request.lost_attempt)

    @property
    def root_is_busy(self) -> bool:
        return self.root.name not in self._finished and self.root.name in self._rows

    def cancel(self, *, finalize: bool = False) -> None:
        self._cancelled, self._finalizes_if_cancelled = True, finalize
        self._wake.set()

    def cancel_task(self, name: Name) -> None:
        for execution in list(self._running):
            execution.is_cancelled |= execution.task.name == name
        self._wake.set()

    def _is_cancelled(self, task: Task) -> bool:
        return self._cancelled and not (task.finalizes and self._finalizes_if_cancelled)

    def abandon(self, state: str, message: str) -> None:
        """Ends a run that will not start, or cannot go on."""
        self.state, self.error = state, message
        for execution in self._running:
            execution.interrupt()
        with self._journal.atomic():
            self._journal.abandon(self._attempt_row, self._clock.now(), state, message)

    def run(self, report: Callable[[list[TaskEvent]], None]) -> None:
        while True:
            self._wake.clear()
            if last_cancel(self._engine.directory, self.root.name) != self._cancel_signal:
                self._cancelled = True
            ended = self._collect()
            with self._journal.atomic():
                for task, outcome in ended:
                    self._finish_task(task, outcome)
                begun = self._advance()
            for execution in begun:
                execution.start()
            events, self._events = self._events, []
            report(events)
            if not self._running:
                return
            self._clock.wait(self._wake, min(execution.deadline for execution in self._running))

    def _collect(self) -> list[tuple[Task, TaskOutcome]]:
        """Takes the tasks that have ended off the running list, and ends those that must."""
        now = self._clock.now()
        ended, stopped, running = [], [], []
        for execution in self._running:
            is_cancelled = execution.is_cancelled or self._is_cancelled(execution.task)
            if execution.outcome:
                ended.append((execution.task, execution.outcome))
            elif is_cancelled or execution.deadline <= now:
                execution.interrupt()
                stopped.append(execution)
                ended.append((execution.task, _CANCELLED if is_cancelled else _TIMED_OUT))
            else:
                running.append(execution)
        self._running = running
        patience = time.monotonic() + _GRACE_SECONDS
        for execution in stopped:
            execution.join(max(patience - time.monotonic(), 0))
        return ended

    def _advance(self) -> list[Execution]:
        """Begins whatever is ready. When nothing is left running, the run is over."""
        begun = []
        while True:
            while self._ready and len(self._running) < MAX_SIDE_BY_SIDE:
                if execution := self._begin_task(self._ready.popleft()):
                    begun.append(execution)
            if self._running or not (self._finalize() or self._end_attempt()):
                return begun

    def _begin_attempt(self, scheduled_time: datetime) -> None:
        request, root = self.request, self.root
        last, fingerprint = self._journal.latest(root.id), request.graph.fingerprint()
        version = last["graph_version"] + (last["fingerprint"] != fingerprint) if last else 1
        self._attempt_row = self._journal.add(
            "graph_runs",
            {
                "root_task_id": root.id,
                "root_task_name": root.name.name,
                "database_name": root.name.database,
                "schema_name": root.name.schema,
                "graph_run_group_id": request.group_id,
                "attempt_number": request.attempt,
                "graph_version": version,
                "fingerprint": fingerprint,
                "config": request.config,
                "scheduled_from": request.source,
                "state": "SCHEDULED",
                "original_time": request.original_time,
                "scheduled_time": scheduled_time,
            },
        )
        self._reset()
        for task in self._progress.first():
            self._schedule(task, scheduled_time)
        if not self._ready:
            self._finalize()

    def _reopen_attempt(self, row: int) -> None:
        self._attempt_row, self._retries_left = row, 0
        self._journal.update("graph_runs", row, state=self.state, completed_time=None)
        self._reset()
        for run in self._journal.lost_tasks(row):
            name = self.root.name._replace(name=run["name"])
            self._rows[name], self._finished[name] = run["id"], TaskOutcome("FAILED", None, LOST)
        self._finalize()

    def _reset(self) -> None:
        self._began: datetime | None = None
        self._rows: dict[Name, int] = {}
        self._finished: dict[Name, TaskOutcome] = {}
        self._ready: deque[Task] = deque()
        self._progress = Progress(self.request.graph, self.request.outcomes)

    def _schedule(self, task: Task, moment: datetime) -> None:
        self._rows[task.name] = self._journal.add(
            "task_runs",
            {
                "graph_run": self._attempt_row,
                "name": task.name.name,
                "query_text": task.body,
                "condition_text": task.condition,
                "state": "SCHEDULED",
                "scheduled_time": moment,
            },
        )
        self._ready.append(task)

    def _begin_task(self, task: Task) -> Execution | None:
        now = self._clock.now()
        if self._began is None:
            self._began, self.state = now, "EXECUTING"
            self._journal.update(
                "graph_runs", self._attempt_row, state=self.state, query_start_time=now
            )
        deadline = _deadline(task, self._parameters["USER_TASK_TIMEOUT_MS"], now, self._began)
        if self._is_cancelled(task) or deadline <= now:
            self._finish_task(task, _CANCELLED if self._is_cancelled(task) else _TIMED_OUT)
            return None
        row, scope = self._rows[task.name], TaskScope(task, self.request, str(uuid4()))
        self._journal.update(
            "task_runs", row, state="EXECUTING", query_id=scope.query_id, query_start_time=now
        )
        self._announce(task, TaskOutcome("EXECUTING"))
        execution = Execution(self._engine, scope, deadline, self._wake.set)
        self._running.append(execution)
        return execution

    def _finish_task(self, task: Task, outcome: TaskOutcome) -> None:
        now, row = self._clock.now(), self._rows[task.name]
        self._finished[task.name] = outcome
        self._journal.update(
            "task_runs",
            row,
            state=outcome.state,
            return_value=outcome.return_value,
            error_message=outcome.error,
            error_code=outcome.error_code and f"{outcome.error_code:06d}",
            completed_time=now,
        )
        self._announce(task, outcome)
        if outcome.state == "SKIPPED":
            self._journal.update("task_runs", row, query_id=None, query_start_time=None)
        if task.finalizes:
            return
        self.request.outcomes[task.name.name] = outcome
        if not (self._cancelled and outcome.state == "CANCELLED"):
            for child in self._progress.after(task.name, outcome):
                self._schedule(child, now)

    def _finalize(self) -> bool:
        """Schedules the finalizer, and says whether it did."""
        finalizer = self.request.graph.finalizer
        if not finalizer or not finalizer.started or finalizer.name in self._rows:
            return False
        if self._root_was_skipped():
            return False
        self._schedule(finalizer, self._clock.now())
        return True

    def _root_was_skipped(self) -> bool:
        outcome = self._finished.get(self.root.name)
        return outcome is not None and outcome.state == "SKIPPED"

    def _end_attempt(self) -> bool:
        """Records how the attempt ended, and says whether another has begun."""
        now = self._clock.now()
        failures = [
            (name, outcome)
            for name, outcome in self._finished.items()
            if outcome.state in ("FAILED", "CANCELLED")
        ]
        state, self.error = "SKIPPED" if self._root_was_skipped() else "SUCCEEDED", None
        if failures:
            name, outcome = failures[0]
            state, self.error = outcome.state, f"{name}: {outcome.error}"
        self._journal.update("graph_runs", self._attempt_row, state=state, completed_time=now)
        if state == "FAILED" and self._retries_left and not self._cancelled:
            self._retries_left -= 1
            self.request = replace(
                self.request,
                source="AUTOMATIC RETRY",
                attempt=self.request.attempt + 1,
                outcomes=kept_for_retry(self.request.graph, self.request.outcomes),
            )
            self._begin_attempt(now)
            return True
        self.state = state
        if state in ("SUCCEEDED", "FAILED") and self._count_towards_suspension():
            name, outcome = failures[0]
            outcome = replace(outcome, state="FAILED_AND_AUTO_SUSPENDED")
            self._journal.update("task_runs", self._rows[name], state=outcome.state)
            self._announce(self.request.graph.tasks[name], outcome)
        return False

    def _count_towards_suspension(self) -> bool:
        """Counts this run among the root's failures in a row, and says if that suspended it."""
        with open_graphs(self._engine) as graphs:
            root = graphs.tasks.get(self.root.name)
            if root is None or root.id != self.root.id or not root.started:
                return False
            root = replace(root, failures=root.failures + 1 if self.state == "FAILED" else 0)
            limit = self._parameters["SUSPEND_TASK_AFTER_NUM_FAILURES"]
            if 0 < limit <= root.failures:
                reason, now = "SUSPENDED_DUE_TO_ERRORS", self._clock.now()
                root = replace(root, started=False, suspended_on=now, suspended_reason=reason)
            graphs.put(root)
            return not root.started

    def _announce(self, task: Task, outcome: TaskOutcome) -> None:
        attempt, now = self.request.attempt, self._clock.now()
        self._events.append(
            TaskEvent(*self.root.name, task.name.name, outcome.state, attempt, now, outcome.error)
        )


def _deadline(task: Task, graph_timeout: int, now: datetime, graph_began: datetime) -> datetime:
    """The root's timeout covers the whole graph, except for a task that has its own."""
    own = "USER_TASK_TIMEOUT_MS" in task.settings
    timeout = task.settings.get("USER_TASK_TIMEOUT_MS", graph_timeout)
    deadline = (now if own else graph_began) + timedelta(milliseconds=timeout or MAX_TIMEOUT_MS)
    if seconds := task.settings.get("STATEMENT_TIMEOUT_IN_SECONDS"):
        return min(deadline, now + timedelta(seconds=seconds))
    return deadline
