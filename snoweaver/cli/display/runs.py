"""Shows a pipeline's runs: live while one goes, and as tables afterwards."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from snoweaver.cli.display.output import messages, print_rows, print_styled, safe

if TYPE_CHECKING:
    from snoweaver.workspace.pipelines import PipelineRun, RunLogs, TaskRun

_STYLES = {
    "done": "green",
    "rejected": "yellow",
    "unknown": "red",
    "running": "cyan",
    "started": "green",
    "succeeded": "green",
    "failed": "red",
    "cancelled": "red",
    "skipped": "yellow",
    "suspended": "yellow",
    "half deployed": "red",
}
_OVER = ("succeeded", "failed", "cancelled", "skipped")
_MAX_LIVE_LINES = 10
_TIME_FOR_CONDITION = timedelta(seconds=2)


def styled(state: str) -> Text:
    return Text(state, _STYLES.get(state, "dim"))


def local_time(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S %Z}" if moment else ""


def duration(start: datetime | None, end: datetime | None) -> str:
    if start is None:
        return ""
    return format_seconds(max(((end or datetime.now(UTC)) - start).total_seconds(), 0))


def format_seconds(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"


class RunDisplay:
    """A line for each task as it ends, above spinners for those that run."""

    def __init__(self, live: Live, earlier: PipelineRun | None) -> None:
        self._live = live
        self._shown = {_event_key(task) for task in _attempts(earlier)} if earlier else set()
        self._spinners: dict[str, Spinner] = {}

    def show(self, run: PipelineRun) -> None:
        fresh = [task for task in _attempts(run) if _event_key(task) not in self._shown]
        for task in sorted(fresh, key=lambda task: task.ended_at or datetime.now(UTC)):
            # A log has no spinners, so it gets a line for a running task too.
            if task.state in _OVER or (_is_working(task) and not messages.is_terminal):
                self._shown.add(_event_key(task))
                messages.print(_line(task))
        self._live.update(self._under_way(run))

    def _under_way(self, run: PipelineRun) -> RenderableType:
        running = [task for task in run.tasks if task.state == "running"][:_MAX_LIVE_LINES]
        for task in running:
            spinner = self._spinners.setdefault(task.name, Spinner("dots", style="cyan"))
            spinner.update(text=Text(f"{task.name}  {duration(task.started_at, None)}"))
        counts = Counter(task.state for task in run.tasks)
        summary = Text(", ".join(f"{count} {state}" for state, count in counts.items()), "dim")
        return Group(*(self._spinners[task.name] for task in running), summary)


@contextmanager
def showing_run(earlier: PipelineRun | None) -> Iterator[RunDisplay]:
    """Tasks that had already ended in `earlier` are not printed again."""
    live = Live(console=messages, transient=True, redirect_stdout=False, redirect_stderr=False)
    with live if messages.is_terminal else nullcontext():
        yield RunDisplay(live, earlier)


def _is_working(task: TaskRun) -> bool:
    """A task also counts as running while its condition is checked, and may then be skipped."""
    if task.state != "running" or task.started_at is None:
        return False
    return datetime.now(UTC) - task.started_at >= _TIME_FOR_CONDITION


def _attempts(run: PipelineRun) -> list[TaskRun]:
    return [*run.earlier, *run.tasks]


def _event_key(task: TaskRun) -> tuple[str, int | None, str]:
    return task.name, task.attempt, task.state


def _line(task: TaskRun) -> Text:
    took = f" in {duration(task.started_at, task.ended_at)}" if task.started_at else ""
    again = f" (attempt {task.attempt})" if (task.attempt or 1) > 1 else ""
    details = (took if task.ended_at else "") + again
    return Text.assemble(f"{task.name} ", styled(task.state), (details, "dim"))


def print_tasks(run: PipelineRun, *, with_earlier: bool = False) -> None:
    tasks = _attempts(run) if with_earlier else run.tasks
    columns = ["TASK", "STATE", "TOOK", *["ATTEMPT"] * (run.attempts > 1)]
    rows = [
        [
            task.name,
            styled(task.state),
            duration(task.started_at, task.ended_at),
            task.attempt or "",
        ]
        for task in tasks
    ]
    print_rows(columns, [row[: len(columns)] for row in rows])


def print_history(runs: Sequence[PipelineRun]) -> None:
    for index, run in enumerate(runs):
        facts = f"  {format_seconds(run.seconds)}, started by {run.started_by}  {run.id}"
        heading = ("\n" * bool(index) + f"{local_time(run.started_at)}  ", "bold")
        print_styled(Text.assemble(heading, styled(run.state), (facts, "dim")))
        if run.state != "skipped":
            print_tasks(run, with_earlier=True)
        for task in _attempts(run):
            if task.error and task.state != "skipped":
                print_styled(Text.assemble((f"{task.name}: ", "red"), safe(task.error)))


def print_logs(logs: RunLogs) -> None:
    for log in logs.tasks:
        task = log.task
        print_styled(_line(task))
        facts = {
            "query id": logs.elsewhere and task.query_id,
            "printed": log.printed,
            "returned": log.returned,
            "error": task.state != "skipped" and task.error,
        }
        for label, text in facts.items():
            if text:
                lines = safe(text).rstrip("\n").split("\n")
                body = "\n    ".join(["", *lines]) if len(lines) > 1 else f" {lines[0]}"
                print_styled(Text.assemble((f"  {label}:", "dim"), body))
