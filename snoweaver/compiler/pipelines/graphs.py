"""A pipeline's tasks and streams, as the statements that define them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from snoweaver.compiler.loads import compile_loads
from snoweaver.compiler.marks import Mark, digest
from snoweaver.compiler.pipelines.bodies import finalizer_body, task_body
from snoweaver.compiler.pipelines.bundles import Bundle, compile_bundle
from snoweaver.compiler.pipelines.handlers import describe_handlers
from snoweaver.compiler.pipelines.names import FINALIZER, member_name, root_name
from snoweaver.compiler.pipelines.user_sql import write_condition
from snoweaver.compiler.sql import Location, identifier, location_of, stored_name, string
from snoweaver.project import Project
from snoweaver.project.pipelines.models import StreamSettings, TaskSettings
from snoweaver.project.pipelines.sql_text import Sql
from snoweaver.project.pipelines.work import Work
from snoweaver.runtime.load.table import create_table
from snoweaver.runtime.values import dumps_variant

# The root only holds the schedule and the settings, so that any task can be added or removed.
IDLE_BODY = "SELECT 1"

_OVERLAP = {"children": "ALLOW_CHILD_OVERLAP", "all": "ALLOW_ALL_OVERLAP"}
_DEFAULT_TIMEOUT = 3600
_DEFAULT_FAILURE_LIMIT = 10
_DEFAULT_COMPLETION = "15 MINUTES"
_PARENT_STATES = {"any_failed": "AT_LEAST_ONE_FAILED", "any_succeeded": "AT_LEAST_ONE_SUCCEEDED"}
_SERVERLESS_SETTINGS = "USER_TASK_MANAGED_INITIAL_WAREHOUSE_SIZE, TARGET_COMPLETION_INTERVAL"
# The order of CREATE OR ALTER TASK's grammar.
_CLAUSES = (
    *("WAREHOUSE", "USER_TASK_MANAGED_INITIAL_WAREHOUSE_SIZE", "SCHEDULE", "CONFIG"),
    *("OVERLAP_POLICY", "USER_TASK_TIMEOUT_MS", "TIMEZONE", "SUSPEND_TASK_AFTER_NUM_FAILURES"),
    *("ERROR_INTEGRATION", "SUCCESS_INTEGRATION", "COMMENT", "FINALIZE"),
    "TASK_AUTO_RETRY_ATTEMPTS",
)


@dataclass(frozen=True)
class TaskDefinition:
    # This and `parents` are as Snowflake stores them.
    name: str
    parents: tuple[str, ...]
    schedule: str | None
    condition: str | None
    body: str
    bundles: tuple[Bundle, ...]
    mark: Mark
    full_name: str
    # All that stands between the name and WHEN.
    clauses: tuple[str, ...]
    is_serverless: bool
    target_completion: str | None

    @property
    def statements(self) -> tuple[str, ...]:
        """They alter an existing task in place, which keeps its history and grants."""
        if not self.set_completion:
            return (self.definition("CREATE OR ALTER", self.condition),)
        # A serverless trigger needs its interval before its condition.
        when = [f"ALTER TASK {self.full_name} MODIFY WHEN {self.condition}"] * bool(self.condition)
        return (self.definition("CREATE OR ALTER", None), self.set_completion, *when)

    @property
    def set_completion(self) -> str | None:
        """CREATE OR ALTER has no clause for this."""
        if not self.target_completion:
            return None
        interval = string(self.target_completion)
        return f"ALTER TASK {self.full_name} SET TARGET_COMPLETION_INTERVAL = {interval}"

    @property
    def unset_other_compute(self) -> str:
        """A task moves between a warehouse and serverless only once its old settings are unset."""
        settings = "WAREHOUSE" if self.is_serverless else _SERVERLESS_SETTINGS
        return f"ALTER TASK IF EXISTS {self.full_name} UNSET {settings}"

    def definition(self, verb: str, condition: str | None, state: str | None = None) -> str:
        lines = [f"{verb} TASK {self.full_name}", *self.clauses, condition and f"WHEN {condition}"]
        return "\n  ".join(filter(None, [*lines, state])) + f"\nAS\n{self.body}"


@dataclass(frozen=True)
class Stream:
    name: str
    table: str
    mark: Mark
    full_name: str
    clauses: str
    # For a table that a job loads, which would otherwise be missing until the job's first run.
    create_table: str | None

    @property
    def statements(self) -> list[str]:
        create = f"CREATE STREAM IF NOT EXISTS {self.full_name} {self.clauses}"
        return [self.create_table, create] if self.create_table else [create]


@dataclass(frozen=True)
class TaskGraph:
    pipeline: str
    project: str
    location: Location
    root: TaskDefinition
    # Parents before children, and the finalizer last.
    members: list[TaskDefinition]
    streams: list[Stream]
    # The root's WAREHOUSE or serverless clause.
    compute: str
    can_start: bool
    # Its error and success integrations, as Snowflake stores their names.
    queues: list[str]

    @property
    def tasks(self) -> list[TaskDefinition]:
        return [self.root, *self.members]

    @property
    def bundles(self) -> list[Bundle]:
        return [bundle for member in self.members for bundle in member.bundles]


def compile_graph(project: Project, name: str) -> TaskGraph:
    return _GraphCompiler(project, name).compile()


class _GraphCompiler:
    def __init__(self, project: Project, name: str) -> None:
        self._project, self._name = project, name
        self._pipeline = project.pipelines[name]
        self._settings = self._pipeline.settings
        self._location = location_of(project)

    def compile(self) -> TaskGraph:
        members = [self._member(name) for name in self._pipeline.tasks]
        if self._pipeline.handlers:
            members.append(self._finalizer())
        [compute] = _written(self._compute())
        queues = self._settings.error_integration, self._settings.success_integration
        return TaskGraph(
            pipeline=self._name,
            project=self._project.name,
            location=self._location,
            root=self._root(),
            members=members,
            streams=[self._stream(*entry) for entry in self._settings.streams.items()],
            compute=compute,
            can_start=self._pipeline.can_start,
            queues=[stored_name(name) for name in queues if name],
        )

    def _root(self) -> TaskDefinition:
        settings, schedule = self._settings, self._pipeline.schedule
        completion = settings.target_completion
        if self._pipeline.is_triggered and "WAREHOUSE" not in self._compute():
            completion = completion or _DEFAULT_COMPLETION
        failure_limit = settings.suspend_after_failures
        # Defaults are written out, since a task would otherwise inherit the account's.
        clauses = {
            **self._compute(),
            "SCHEDULE": string(schedule.text) if schedule else None,
            "CONFIG": string(dumps_variant(settings.config)) if settings.config else None,
            "OVERLAP_POLICY": _OVERLAP.get(settings.overlap),
            "USER_TASK_TIMEOUT_MS": _milliseconds(settings.timeout or _DEFAULT_TIMEOUT),
            "SUSPEND_TASK_AFTER_NUM_FAILURES": _DEFAULT_FAILURE_LIMIT
            if failure_limit is None
            else failure_limit,
            "ERROR_INTEGRATION": _optional_name(settings.error_integration),
            "SUCCESS_INTEGRATION": _optional_name(settings.success_integration),
            "TASK_AUTO_RETRY_ATTEMPTS": settings.retries,
        }
        return self._define(
            root_name(self._name),
            clauses,
            IDLE_BODY,
            description=settings.description,
            condition=self._when(self._pipeline.when),
            completion=completion,
        )

    def _member(self, name: str) -> TaskDefinition:
        task, work = self._settings.tasks[name], self._pipeline.tasks[name]
        parents = [member_name(self._name, parent) for parent in self._pipeline.parents[name]]
        clauses: dict[str, object] = {"USER_TASK_TIMEOUT_MS": _milliseconds(task.timeout)}
        if task.runs_on(self._project.target.name):
            clauses |= self._compute(task)
            body = task_body(self._project, self._name, name, work)
            bundles = self._bundles({name: work})
        else:
            clauses |= self._compute()
            notice = f"Nothing to do: it runs on {', '.join(task.targets)}."
            body, bundles = f"SELECT {string(notice)}", []
        return self._define(
            member_name(self._name, name),
            clauses,
            body,
            description=task.description,
            parents=sorted(parents) or [root_name(self._name)],
            condition=self._condition(name),
            bundles=bundles,
        )

    def _when(self, when: Sql | None) -> str | None:
        return write_condition(when, self._name, self._location) if when else None

    def _condition(self, task: str) -> str | None:
        own = self._when(self._pipeline.conditions[task])
        run_if = self._settings.tasks[task].run_if
        if run_if == "all_succeeded":
            return own
        terms = [f"SYSTEM$PREDECESSORS_STATE('{_PARENT_STATES.get(run_if, run_if.upper())}')"]
        # These two accept skipped parents, so the task would also run when `when` skipped the root.
        if self._pipeline.when and run_if in ("all_done", "none_failed"):
            root = string(root_name(self._name))
            terms.append(f"SYSTEM$TASK_COMPLETION_STATE({root}) = 'SUCCEEDED'")
        return " AND ".join([*terms, f"({own})"] if own else terms)

    def _finalizer(self) -> TaskDefinition:
        handlers = self._pipeline.handlers
        clauses = {
            **self._compute(),
            # Without a limit of its own, it would get only what the run left of the graph's.
            "USER_TASK_TIMEOUT_MS": _milliseconds(
                max(self._settings.timeout or 0, _DEFAULT_TIMEOUT)
            ),
            "FINALIZE": self._location.name(root_name(self._name)),
        }
        return self._define(
            member_name(self._name, FINALIZER),
            clauses,
            finalizer_body(self._project, self._name, handlers),
            description=describe_handlers(handlers),
            bundles=self._bundles(handlers),
        )

    def _define(
        self,
        name: str,
        clauses: Mapping[str, object],
        body: str,
        *,
        description: str = "",
        parents: Sequence[str] = (),
        condition: str | None = None,
        completion: str | None = None,
        bundles: Sequence[Bundle] = (),
    ) -> TaskDefinition:
        session = f"{string(self._pipeline.timezone)}, AUTOCOMMIT = TRUE"
        clauses = {**clauses, "TIMEZONE": session}
        user = _optional_name(self._settings.execute_as_user)
        ending = [
            *([f"AFTER {', '.join(map(self._location.name, parents))}"] if parents else []),
            *([f"EXECUTE AS USER {user}"] if user else []),
        ]
        # The comment tells the next deploy which version each bundle is at.
        description = " ".join([description, *(bundle.note for bundle in bundles)])
        definition = [description, *_written(clauses), *ending, body, condition, completion]
        mark = Mark(self._project.name, digest(*(part or "" for part in definition)))
        header = _written({**clauses, "COMMENT": string(mark.comment(description))}) + ending
        schedule = self._pipeline.schedule if clauses.get("SCHEDULE") else None
        return TaskDefinition(
            name=name,
            parents=tuple(parents),
            schedule=schedule.text if schedule else None,
            condition=condition,
            body=body,
            bundles=tuple(bundles),
            mark=mark,
            full_name=self._location.name(name),
            clauses=tuple(header),
            is_serverless="WAREHOUSE" not in clauses,
            target_completion=completion,
        )

    def _compute(self, task: TaskSettings | None = None) -> dict[str, str]:
        if warehouse := self._settings.warehouse_for(task, self._project.target.warehouse):
            return {"WAREHOUSE": identifier(warehouse)}
        # Snowflake's own default, MEDIUM, costs four times as much.
        size = self._settings.compute_for(task).serverless or "XSMALL"
        return {"USER_TASK_MANAGED_INITIAL_WAREHOUSE_SIZE": string(size)}

    def _bundles(self, works: Mapping[str, Work]) -> list[Bundle]:
        project, location = self._project.name, self._location
        return [
            compile_bundle(project, location, member_name(self._name, name), work.bundle)
            for name, work in works.items()
            if work.bundle
        ]

    def _stream(self, name: str, settings: StreamSettings) -> Stream:
        table = self._location.name(settings.table)
        source = f"ON TABLE {table}" + " APPEND_ONLY = TRUE" * settings.append_only
        mark = Mark(self._project.name, digest(source))
        clauses = f"{source} COMMENT = {string(mark.comment())}"
        full_name = self._location.name(name)
        job = next((each.job for each in compile_loads(self._project) if each.name == table), None)
        create = create_table(table, job, {}) if job else None
        return Stream(stored_name(name), table, mark, full_name, clauses, create)


def _written(clauses: Mapping[str, object]) -> list[str]:
    return [f"{name} = {clauses[name]}" for name in _CLAUSES if clauses.get(name) is not None]


def _milliseconds(seconds: int | None) -> int | None:
    return seconds and seconds * 1000


def _optional_name(written: str | None) -> str | None:
    return written and identifier(written)
