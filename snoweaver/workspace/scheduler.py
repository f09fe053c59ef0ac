"""Runs the local engine's pipelines on their schedules, as Snowflake does on an account."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from snoweaver.local.tasks.request import TaskEvent
from snoweaver.local.tasks.scheduler import Scheduler
from snoweaver.operate.runs import TaskState, task_state
from snoweaver.runtime.errors import job_message
from snoweaver.session import target_errors
from snoweaver.workspace.base import BaseWorkspace


@dataclass(frozen=True)
class Event:
    pipeline: str
    # None for the run as a whole: it started, or was skipped.
    task: str | None
    state: TaskState
    at: datetime
    error: str | None


class LocalScheduler:
    """Runs what is deployed. `on_event` is called from the threads of the runs."""

    def __init__(self, workspace: BaseWorkspace, on_event: Callable[[Event], None]) -> None:
        self._on_event = on_event
        workspace.ready()
        self._scheduler = Scheduler(workspace.engine, self._report)

    def run(self) -> None:
        """Blocks until `stop`."""
        with target_errors():
            self._scheduler.run()

    def stop(self, *, cancel: bool = False) -> None:
        """Start no more runs. Safe from any thread, and from a signal handler."""
        self._scheduler.stop(cancel=cancel)

    def _report(self, event: TaskEvent) -> None:
        is_root, state = event.task == event.root, task_state(event.state)
        # The root task succeeds before any work is done, so its success is not the pipeline's.
        if state == "waiting" or (is_root and state == "succeeded"):
            return
        task = None if is_root else event.task.removeprefix(f"{event.root}$").lower()
        error = event.error and (job_message(event.error) or event.error)
        self._on_event(Event(event.root.lower(), task, state, event.at, error))
