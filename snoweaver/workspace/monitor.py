"""How a project's jobs and pipelines have been running. It only reads, and deploys nothing."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Literal

from snoweaver.compiler.routines.health import JobHistory, read_histories
from snoweaver.compiler.sql import string
from snoweaver.errors import TargetError
from snoweaver.operate.tables import Table
from snoweaver.project.pipelines.kinds.job import JobCall
from snoweaver.session import is_missing, query
from snoweaver.workspace.base import Area
from snoweaver.workspace.browsing import RUNS, RowFilter
from snoweaver.workspace.pipelines import Activity, Pipelines

_WORST_FIRST = ("failing", "suspended", "stale", "ok", "never ran")


@dataclass(frozen=True)
class RecentRun:
    id: str
    status: str
    started_at: datetime
    seconds: float


@dataclass(frozen=True)
class Health:
    kind: Literal["job", "pipeline"]
    name: str
    # One of `_WORST_FIRST`. A pipeline is "suspended" only if its failures made it so.
    health: str
    # Of the last run that ended: "succeeded", "failed" or "cancelled".
    last_outcome: str | None = None
    last_time: datetime | None = None
    run_id: str | None = None
    error: str | None = None
    last_success: datetime | None = None
    running_since: datetime | None = None
    next_run: datetime | None = None
    # Filled in only for a pipeline. `Monitor.recent` fetches a job's runs.
    runs: list[RecentRun] = field(default_factory=list, repr=False)

    @property
    def needs_attention(self) -> bool:
        return self.health in _WORST_FIRST[:3]


@dataclass(frozen=True)
class Overview:
    # Procedure jobs and pipelines, the worst first.
    items: list[Health]
    # False if JOB_RUNS is not deployed, or the role cannot read it.
    has_log: bool


class Monitor(Area):
    def overview(self) -> Overview:
        workspace = self._workspace
        histories: dict[str, JobHistory] | None = None
        activities: list[Activity] = []
        try:
            activities = Pipelines(workspace).activities()
            histories = read_histories(partial(query, workspace.session), str(workspace.location))
        except TargetError as error:
            if not is_missing(error):
                raise
        items = [*self._job_health(histories or {}, activities), *map(_pipeline_health, activities)]
        items.sort(key=lambda item: (_WORST_FIRST.index(item.health), item.name.lower()))
        return Overview(items, histories is not None)

    def recent(
        self, items: Iterable[Health], count: int = 20
    ) -> dict[tuple[str, str], list[RecentRun]]:
        """The last finished runs of each, by kind and name, the oldest first."""
        items = list(items)
        names = [item.name for item in items if item.kind == "job" and item.last_outcome]
        of_jobs = self._recent_of_jobs(names, count) if names else {}
        return {
            (item.kind, item.name): (
                of_jobs.get(item.name, []) if item.kind == "job" else item.runs[-count:]
            )
            for item in items
        }

    def runs(
        self,
        job: str | None = None,
        *,
        status: str | None = None,
        run_id: str | None = None,
        pipeline_run: str | None = None,
        limit: int | None = 20,
    ) -> Table:
        """Rows of JOB_RUNS, the newest first."""
        given = {"job": job, "status": status, "run": run_id, "pipeline_run": pipeline_run}
        # Statuses and ids are stored in lower case.
        wanted = RowFilter({name: text and text.strip().lower() for name, text in given.items()})
        log = self._workspace.table(RUNS)
        try:
            table = log.read(wanted, limit)
        except TargetError as error:
            if not is_missing(error):
                raise
            if not self._workspace.is_local:
                raise TargetError(self.missing_log()) from None
            self._workspace.ready()
            table = log.read(wanted, limit)
        if job and not table.rows:
            # A removed job may still have runs, so an unknown name is an error only without any.
            self._workspace.project.job_name(job)
        return table

    def missing_log(self) -> str:
        target = self._workspace.project.target.name
        return (
            f"{self._workspace.location.name('JOB_RUNS')} does not exist, or this role cannot read "
            f"it. Run `snoweaver plan --target {target}` to see what is missing."
        )

    def _recent_of_jobs(self, jobs: list[str], count: int) -> dict[str, list[RecentRun]]:
        recent: dict[str, list[RecentRun]] = {job: [] for job in jobs}
        statement = (
            "SELECT JOB, RUN_ID, STATUS, START_TIME, END_TIME "
            f"FROM {self._workspace.location.name('JOB_RUN_EVENTS')} "
            f"WHERE END_TIME IS NOT NULL AND JOB IN ({', '.join(map(string, jobs))}) "
            f"QUALIFY ROW_NUMBER() OVER (PARTITION BY JOB ORDER BY START_TIME DESC) <= {count:d} "
            "ORDER BY START_TIME"
        )
        for row in query(self._workspace.session, statement):
            start = row["start_time"]
            seconds = (row["end_time"] - start).total_seconds()
            recent[row["job"]].append(RecentRun(row["run_id"], row["status"], start, seconds))
        return recent

    def _job_health(
        self, histories: Mapping[str, JobHistory], activities: list[Activity]
    ) -> Iterator[Health]:
        project, now = self._workspace.project, datetime.now(UTC)
        next_runs: dict[str, datetime] = {}
        for activity in activities:
            written = project.pipelines.get(activity.status.name)
            for work in written.tasks.values() if written else ():
                if activity.next_run and isinstance(work, JobCall):
                    name = work.job
                    next_runs[name] = min(activity.next_run, next_runs.get(name, activity.next_run))
        ended = {run.id for each in activities for run in each.runs if run.state != "running"}
        for name, job in project.jobs.items():
            if job.instance != "procedure":
                continue
            history = histories.get(name.upper(), JobHistory())
            last, running = history.finished or {}, history.running or {}
            if running.get("pipeline_run_id") in ended:
                # A killed run logs no end, but it cannot outlive its pipeline's run.
                last = running | {"status": "cancelled", "end_time": running["start_time"]}
                running = {}
            yield Health(
                kind="job",
                name=name,
                health=history.health(job.freshness, now),
                last_outcome=last.get("status"),
                last_time=last.get("end_time"),
                run_id=last.get("run_id"),
                error=last.get("error"),
                last_success=history.last_success,
                running_since=running.get("start_time"),
                next_run=next_runs.get(name),
            )


def _pipeline_health(activity: Activity) -> Health:
    ended = [run for run in activity.runs if run.state not in ("running", "skipped")]
    last = ended[0] if ended else None
    health = "never ran" if not activity.runs else "ok"
    if "ERROR" in (activity.status.suspended_because or "").upper():
        health = "suspended"
    elif last and last.state == "failed":
        health = "failing"
    errors = (
        f"{task.name}: {task.error}" for task in (last.failures if last else ()) if task.error
    )
    return Health(
        kind="pipeline",
        name=activity.status.name,
        health=health,
        last_outcome=last.state if last else None,
        last_time=last.ended_at if last else None,
        run_id=last.id if last else None,
        error=next(errors, None),
        last_success=next((run.ended_at for run in ended if run.state == "succeeded"), None),
        running_since=next((r.started_at for r in activity.runs if r.state == "running"), None),
        next_run=activity.next_run,
        runs=[RecentRun(run.id, run.state, run.started_at, run.seconds) for run in ended[::-1]],
    )
