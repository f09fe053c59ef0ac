"""The graph runs that one engine has under way or queued."""

import logging
import sys
import threading
from collections.abc import Callable, Iterable

from snoweaver.local.core.context import BaseEngine
from snoweaver.local.core.task_output import prune_outputs
from snoweaver.local.tasks.clock import TaskClock
from snoweaver.local.tasks.graph_run import GraphRun
from snoweaver.local.tasks.journal import RETRY_WINDOW, Journal
from snoweaver.local.tasks.request import RunRequest, TaskEvent
from snoweaver.local.tasks.task import Task

_RUNNER_KEY = "tasks.runner"
_RECOVERED_KEY = "tasks.recovered"

_log = logging.getLogger(__name__)


class Runner:
    """A run holds the directory's lock from the moment that it is asked for until it ends."""

    def __init__(self, engine: BaseEngine) -> None:
        self.clock = TaskClock()
        self.listeners: list[Callable[[TaskEvent], None]] = []
        self._engine = engine
        self._changed = threading.Condition()
        self._journal: Journal | None = None
        self._active: list[GraphRun] = []
        self._queued: dict[str, GraphRun] = {}

    def journal(self) -> Journal:
        """Use it only within `Engine.hold()`."""
        with self._changed:
            if self._journal is None or _RECOVERED_KEY not in self._engine.cache:
                self._close_journal()
                self._journal = Journal(self._engine.directory / "task_runs.sqlite")
                self._journal.recover(self.clock.now())
                self._journal.prune(self.clock.now())
                prune_outputs(self._engine.directory, RETRY_WINDOW)
                self._engine.cache[_RECOVERED_KEY] = True
                if self._close not in self._engine.before_close:
                    self._engine.before_close.append(self._close)
            return self._journal

    def is_blocked(self, root: Task) -> bool:
        """Whether the root's overlap policy forbids another run now."""
        with self._changed:
            runs = [run for run in self._active if run.root.id == root.id]
            if root.overlap_policy == "ALLOW_CHILD_OVERLAP":
                return any(run.root_is_busy for run in runs)
            return bool(runs) and root.overlap_policy == "NO_OVERLAP"

    def submit(self, request: RunRequest) -> GraphRun:
        """Starts a run, or queues it until it may start, in place of one that was queued."""
        with self._changed:
            run = GraphRun(self._engine, self.journal(), self.clock, request)
            if replaced := self._queued.pop(run.root.id, None):
                replaced.abandon("CANCELLED", "A later request replaced this one in the queue.")
                replaced.ended.set()
            self._queued[run.root.id] = run
            self._start_queued()
            return run

    def submit_unless_blocked(self, request: RunRequest) -> bool:
        with self._changed:
            if self.is_blocked(request.graph.root):
                return False
            self.submit(request)
            return True

    def cancel(self, root: Task | None = None, *, finalize: bool = False) -> None:
        """Cancels the runs of one graph, or of all."""
        with self._changed:
            for run in (*self._active, *self._queued.values()):
                if root is None or run.root.id == root.id:
                    run.cancel(finalize=finalize)

    def cancel_task(self, task: Task) -> None:
        with self._changed:
            for run in self._active:
                run.cancel_task(task.name)

    def wait(self, timeout: float | None = None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._active, timeout)

    def announce(self, events: Iterable[TaskEvent]) -> None:
        for event in events:
            for listener in list(self.listeners):
                try:
                    listener(event)
                except Exception:
                    _log.exception("A listener failed on %s of %s", event.state, event.task)

    def _start_queued(self) -> None:
        with self._changed:
            for run in list(self._queued.values()):
                if not self.is_blocked(run.root):
                    self._engine.lock.enter()
                    self._active.append(self._queued.pop(run.root.id))
                    # No daemon, so that a program that ends without closing the engine waits too.
                    threading.Thread(target=self._run_graph, args=[run], daemon=False).start()

    def _run_graph(self, run: GraphRun) -> None:
        def report(events: list[TaskEvent]) -> None:
            self.announce(events)
            self._start_queued()

        try:
            run.run(report)
        except Exception as error:
            _log.debug("The run of %s broke off", run.root.name, exc_info=True)
            run.abandon("FAILED", f"The run broke off: {error}")
        finally:
            with self._changed:
                self._active.remove(run)
                self._start_queued()
                self._engine.lock.leave()
                run.ended.set()
                self._changed.notify_all()

    def _close(self) -> None:
        """Lets the runs finish, unless the user has pressed Ctrl-C or does so now."""
        try:
            if not isinstance(sys.exception(), KeyboardInterrupt):
                self.wait()
        finally:
            self.cancel()
            self.wait()
            self._close_journal()

    def _close_journal(self) -> None:
        if self._journal:
            self._journal.close()
            self._journal = None


def runner_of(engine: BaseEngine) -> Runner:
    runner: Runner = engine.values.get(_RUNNER_KEY) or engine.values.setdefault(
        _RUNNER_KEY, Runner(engine)
    )
    return runner
