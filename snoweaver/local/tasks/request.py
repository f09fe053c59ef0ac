"""What a graph run is asked to do, and what it tells those who watch."""

from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID, uuid4, uuid5

from snoweaver.local.tasks.graphs import GraphSnapshot
from snoweaver.local.tasks.task import Task


@dataclass(frozen=True)
class TaskOutcome:
    state: str
    return_value: str | None = None
    error: str | None = None
    error_code: int | None = None


@dataclass(frozen=True)
class RunRequest:
    graph: GraphSnapshot
    source: str  # as SCHEDULED_FROM shows it
    original_time: datetime
    config: str | None
    group_id: str = field(default_factory=lambda: str(uuid4()))
    attempt: int = 1
    # By task name, how each has ended so far. A retry starts with those that it keeps.
    outcomes: dict[str, TaskOutcome] = field(default_factory=dict)
    # The journal's row of an attempt that a kill cut off, of which only the finalizer is to run.
    lost_attempt: int | None = None


@dataclass(frozen=True)
class TaskEvent:
    """A task began or ended, or a run of a root was skipped because the last is still going."""

    database: str
    schema: str
    root: str
    task: str
    state: str
    attempt: int
    at: datetime
    error: str | None = None


def scheduled_group_id(root: Task, moment: datetime) -> str:
    """The same while the run lies ahead in TASK_HISTORY as when it takes place."""
    return str(uuid5(UUID(root.id), str(moment.timestamp())))
