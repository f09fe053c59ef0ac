"""A project's pipelines on one target. Everything that it returns is plain data."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from snoweaver.compiler.pipelines.listing import ListedTask, read_tasks, show_tasks
from snoweaver.compiler.pipelines.names import root_name, root_of
from snoweaver.compiler.sql import stored_name
from snoweaver.deploy import Options, Plan
from snoweaver.deploy.pipelines.streams import plan_streams
from snoweaver.errors import ProjectError, SnoweaverError, TargetError, UsageError
from snoweaver.operate.pipelines import DeployedPipeline, SchemaHistory, polls
from snoweaver.operate.runs import PipelineRun, TaskRun
from snoweaver.project.pipelines.outline import Outline, describe_start, outline
from snoweaver.project.pipelines.pipeline import Pipeline
from snoweaver.project.wording import describe, find_name, listing, suggest
from snoweaver.schedule import Interval, Schedule, optional_schedule, run_times
from snoweaver.session import query
from snoweaver.workspace.base import Area
from snoweaver.workspace.pipeline_logs import RunLogs, run_logs

__all__ = [
    "Activity",
    "PipelineRun",
    "Pipelines",
    "RunLogs",
    "Status",
    "TaskRun",
]

State = Literal["started", "suspended", "manual", "half deployed", "not deployed"]

# Snowflake may take a moment between a failed attempt and its automatic retry.
_SECONDS_BEFORE_RETRY = 30
_SECONDS_TO_CANCEL = 60
_MAX_RUNS_AT_ONCE = 1000


@dataclass(frozen=True)
class Status:
    name: str
    state: State
    # What starts a run, in plain words.
    starts: str
    # Snowflake's reason, as when a pipeline failed too often.
    suspended_because: str | None = None


@dataclass(frozen=True)
class Activity:
    status: Status
    # Those of the last seven days, the newest first.
    runs: list[PipelineRun]
    next_run: datetime | None


class Pipelines(Area):
    def outline(self, name: str) -> Outline:
        """The graph as its file describes it. Needs no connection."""
        name = self._name(name)
        project = self._workspace.project
        if name not in project.pipelines:
            raise ProjectError(
                project.problems_in(project.pipeline_files[name]) or project.problems
            )
        return outline(name, project.pipelines[name])

    def statuses(self) -> list[Status]:
        """Every pipeline that has a file or is deployed."""
        tasks = self._tasks()
        return [self._status(name, tasks) for name in self._names(tasks)]

    def activities(self) -> list[Activity]:
        """Every pipeline as it is deployed. Unlike the rest, it deploys nothing to `local`."""
        tasks, workspace = self._tasks(deploy=False), self._workspace
        shared = SchemaHistory(workspace.session, workspace.location) if tasks else None
        activities = []
        for name in self._names(tasks):
            status, root = self._status(name, tasks), tasks.get(root_name(name))
            if root is None or shared is None:
                activities.append(Activity(status, [], None))
                continue
            runs, coming = self._deployed(name, tasks).activity(shared, _MAX_RUNS_AT_ONCE)
            # History looks only eight days ahead.
            if root.is_started and not coming and (schedule := _schedule_of(root)):
                now = datetime.now(UTC)
                coming = schedule.next_after(now, now)
            activities.append(Activity(status, runs, coming if root.is_started else None))
        return activities

    def status(self, name: str) -> Status:
        tasks = self._tasks()
        return self._status(self._name(name, tasks), tasks)

    def next_times(self, name: str, count: int = 5) -> list[datetime]:
        """The coming runs: those of the deployed schedule, or of the file's if there is none.

        For a suspended pipeline, they are the runs that it would have if resumed now.
        """
        tasks = self._tasks()
        name = self._name(name, tasks)
        root, written = tasks.get(root_name(name)), self._from_file(name)
        schedule = written.schedule if written else None
        if root:
            schedule = _schedule_of(root)
        if schedule is None:
            return []
        now = resumed_at = datetime.now(UTC)
        if isinstance(schedule, Interval) and root and root.is_started:
            coming = self._deployed(name, tasks).next_run()
            resumed_at = coming - schedule.length if coming else now
        return list(run_times(schedule, count, now, resumed_at))

    def resume(self, name: str) -> None:
        self._up_to_date(name).resume()

    def suspend(self, name: str) -> None:
        self._deployed(name).suspend()

    def start(self, name: str, config: Mapping[str, Any] | None = None) -> str:
        """Start a run and give its id, without waiting. `config` is merged over the pipeline's.

        On `local`, the run needs this workspace to stay open.
        """
        deployed = self._up_to_date(name)
        written = self._from_file(deployed.name)
        for key in config or ():
            if written and key not in written.settings.config:
                remedy = suggest(key, written.settings.config, "Give it a default in the file.")
                raise UsageError(
                    f"The `config` of {deployed.name} has no {describe(key)}. {remedy}"
                )
        return deployed.start(config)

    def retry_last(self, name: str) -> str:
        """Start the latest run again from its failed tasks, and give its id."""
        return self._up_to_date(name).retry_last()

    def retry_obstacle(self, name: str) -> str | None:
        """Why `retry_last` would be refused, or None. An account may refuse for other changes."""
        try:
            deployed = self._up_to_date(name)
            last = deployed.retryable_run()
        except SnoweaverError as error:
            return str(error)
        if self._workspace.is_local:
            from snoweaver.local.tasks.execute import is_unchanged_since

            is_same = is_unchanged_since(self._workspace.engine, self._root_task(name), last.id)
        else:
            is_same = not deployed.has_changed_since(last)
        changed = f"The pipeline {deployed.name} has changed since, so it must run from its start."
        return None if is_same else changed

    def cancel(self, name: str) -> list[PipelineRun]:
        """Stop the runs that are under way or queued, and return their final states.

        Neither `on_failure` nor `finally` runs. On an account, a run may still be stopping.
        """
        asked_at, is_local = datetime.now(UTC), self._workspace.is_local
        if is_local:
            from snoweaver.local.core.signals import signal_cancel

            # Before any SQL: a run in another process holds the database until it ends.
            signal_cancel(self._workspace.engine.directory, self._root_task(name))
        deployed = self._deployed(name, self._tasks(deploy=False))
        cancelled = deployed.cancel()
        for seconds in polls(longest_pause=0.25 if is_local else 2):
            runs = [
                run
                for run in deployed.history(_MAX_RUNS_AT_ONCE)
                if run.id in cancelled
                or (is_local and run.state == "cancelled" and (run.ended_at or asked_at) > asked_at)
            ]
            if seconds > _SECONDS_TO_CANCEL or all(run.state != "running" for run in runs):
                break
        return runs

    def logs(self, name: str, task: str | None = None, run_id: str | None = None) -> RunLogs:
        """What each task returned and printed in a run: by default, the latest that did work."""
        deployed = self._deployed(name)
        runs = [deployed.run(run_id.strip())] if run_id else deployed.history(_MAX_RUNS_AT_ONCE)
        if not runs:
            raise UsageError(f"The pipeline {deployed.name} has not run in the last seven days.")
        run = next((run for run in runs if run.state != "skipped"), runs[0])
        local_data = self._workspace.engine.directory if self._workspace.is_local else None
        return run_logs(deployed.name, run, task, local_data)

    def run(self, name: str, run_id: str) -> PipelineRun:
        """A run's current state."""
        return self._deployed(name).run(run_id)

    def watch(self, name: str, run_id: str) -> Iterator[PipelineRun]:
        """Poll a run, and yield its state each time, until it is over."""
        deployed, is_local = self._deployed(name), self._workspace.is_local
        written = self._from_file(deployed.name)
        retries = written.settings.retries if written and not is_local else 0
        last_seen_running = 0.0
        for seconds in polls(longest_pause=0.25 if is_local else 2):
            run = deployed.run(run_id)
            yield run
            if run.state == "running":
                last_seen_running = seconds
                continue
            may_retry = run.state == "failed" and run.attempts <= retries
            if not may_retry or seconds - last_seen_running > _SECONDS_BEFORE_RETRY:
                return

    def wait(
        self, name: str, run_id: str, on_poll: Callable[[PipelineRun], None] = lambda _: None
    ) -> PipelineRun:
        for run in self.watch(name, run_id):
            on_poll(run)
        return run

    def history(self, name: str, limit: int = 10) -> list[PipelineRun]:
        """The runs of the last seven days, the newest first."""
        return self._deployed(name).history(limit)

    def _root_task(self, name: str) -> tuple[str, str, str]:
        location = self._workspace.location
        return stored_name(location.database), stored_name(location.schema), root_name(name.strip())

    def _tasks(self, *, deploy: bool = True) -> dict[str, ListedTask]:
        workspace = self._workspace
        session = workspace.ready() if deploy else workspace.session
        tasks = read_tasks(query(session, show_tasks(workspace.location)))
        project = workspace.project.name
        return {name: task for name, task in tasks.items() if task.mark.belongs_to(project)}

    def _names(self, tasks: Mapping[str, ListedTask]) -> list[str]:
        names = {name: name.lower() for name in tasks if root_of(name) == name}
        names |= {root_name(name): name for name in self._workspace.project.pipeline_files}
        return [names[key] for key in sorted(names)]

    def _name(self, written: str, tasks: Mapping[str, ListedTask] | None = None) -> str:
        names = self._names(tasks or {})
        if name := find_name(written.strip(), names):
            return name
        known = f"The project has {listing(names)}." if names else "Add one under pipelines/."
        raise UsageError(
            f"There is no pipeline {describe(written)}. {suggest(written, names, known)}"
        )

    def _from_file(self, name: str) -> Pipeline | None:
        return self._workspace.project.pipelines.get(name)

    def _deployed(
        self, name: str, tasks: Mapping[str, ListedTask] | None = None
    ) -> DeployedPipeline:
        tasks = self._tasks() if tasks is None else tasks
        workspace, name = self._workspace, self._name(name, tasks)
        if root_name(name) not in tasks:
            target = workspace.project.target.name
            raise UsageError(
                f"The pipeline {name} is not deployed to {target}. "
                f"Run `snoweaver deploy --target {target}`."
            )
        spellings = written.tasks if (written := self._from_file(name)) else ()
        return DeployedPipeline(workspace.session, workspace.location, name, tasks, spellings)

    def _up_to_date(self, name: str) -> DeployedPipeline:
        """A deploy to `local` skips a broken pipeline. Say why, rather than run its old version."""
        workspace, tasks = self._workspace, self._tasks()
        name = self._name(name, tasks)
        if workspace.is_local and name in workspace.project.pipeline_files:
            self.outline(name)  # Raises if its file is broken.
            options = Options(administer=True)
            reasons = plan_streams(workspace.session, workspace.build, Plan(), options)
            if reason := reasons.get(name):
                raise TargetError(reason)
        return self._deployed(name, tasks)

    def _status(self, name: str, tasks: Mapping[str, ListedTask]) -> Status:
        root, written = tasks.get(root_name(name)), self._from_file(name)
        if root is None:
            return Status(name, "not deployed", outline(name, written).starts if written else "")
        schedule, is_triggered = _schedule_of(root), root.is_triggered
        state: State = "suspended" if schedule or is_triggered else "manual"
        if root.is_started:
            state = "started"
        elif self._deployed(name, tasks).is_half_deployed:
            state = "half deployed"
        reason = root.suspended_because if state == "suspended" else None
        return Status(name, state, describe_start(schedule, root.condition, is_triggered), reason)


def _schedule_of(root: ListedTask) -> Schedule | None:
    try:
        return optional_schedule(root.schedule)
    except ValueError as error:
        raise TargetError(f"The schedule of {root.name} was changed by hand. {error}") from None
