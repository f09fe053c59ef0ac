"""The model of a pipeline's file."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator

from snoweaver.project.models.base import (
    Identifier,
    Line,
    Model,
    Name,
    Names,
    QualifiedName,
    Structure,
    invalid,
    matching,
    one_or_more,
    spelling,
)
from snoweaver.schedule import parse_interval, parse_zone

# Snowflake stores names of up to 255 characters, and a task's holds its pipeline's too.
NAME_PATTERN = r"[A-Za-z][A-Za-z0-9_]{0,119}"
NAME_RULE = "Use up to 120 letters, digits and underscores, and start with a letter."
HANDLERS = ("on_failure", "finally")


def _completion_time(text: str) -> str:
    try:
        interval = parse_interval(text)
        if interval.length <= timedelta(days=1):
            return interval.text
    except ValueError:
        pass
    raise invalid("must be a time from 10 seconds to 24 hours.", "Write it like 15 MINUTES.")


def _time_zone(name: str) -> str:
    try:
        return parse_zone(name).key
    except ValueError as error:
        raise invalid(f"cannot be used: {error}") from None


RunIf = Literal[
    "all_succeeded", "all_done", "all_failed", "any_failed", "any_succeeded", "none_failed"
]
# By spelling alone, the nearest choice to `one_failed` would be its opposite.
_AIRFLOW_RULES = {"one_failed": "any_failed", "one_success": "any_succeeded"}
TaskName = Annotated[str, AfterValidator(matching(NAME_PATTERN, "a usable name", NAME_RULE))]
Size = Literal["XSMALL", "SMALL", "MEDIUM", "LARGE", "XLARGE", "XXLARGE"]
Timeout = Annotated[int, Field(ge=1, le=604_800)]


class TaskAction(Model):
    """Work to do: give one key that says what to run, such as `job` or `sql`."""

    job: Line | None = Field(None, description="A job to call.")
    args: dict[Name, Any] = Field({}, description="The job's arguments, as literal values.")
    bind: dict[Name, Line] = Field({}, description="The job's arguments, as SQL expressions.")
    sql: str | None = Field(None, description="One or more SQL statements.")
    sql_file: Line | None = Field(
        None, description="A file of SQL statements, by its path from the project's root."
    )
    run: Line | None = Field(
        None,
        description="A .py or .ipynb file, or file.py:function, by its path from the project's "
        "root. Its folder is deployed as a Code Bundle.",
    )
    arguments: Annotated[list[str], one_or_more(str)] = Field(
        [], description="Command-line arguments. They may use `config` and `output_of`."
    )
    bundle: dict[str, Structure] | None = Field(
        None, description="The Code Bundle's specification, instead of the pipeline's."
    )


class _Compute(Model):
    warehouse: Identifier | None = Field(
        None, description="The warehouse to run on. Default: the pipeline's, then the target's."
    )
    serverless: Size | None = Field(
        None,
        description="Run without a warehouse, starting at this size. "
        "XSMALL is used where nothing names a warehouse.",
    )


class TaskSettings(_Compute, TaskAction):
    """One task: give one key that says what to run, such as `job` or `sql`."""

    description: str = Field("", description="What the task is for; shown in its comment.")
    after: Names = Field([], description="The task's parents, which run before it.")
    run_if: RunIf = Field(
        "all_succeeded",
        description="How its parents must have ended. Any other value than `all_succeeded` rests "
        "on a preview feature of Snowflake.",
    )
    targets: Names = Field(
        [], description="The targets to run on. Elsewhere the task does nothing and succeeds."
    )
    when: Line | None = Field(
        None, description="A SQL condition. If it is false, the task is skipped."
    )
    timeout: Timeout | None = Field(
        None, description="Seconds that this task may take, instead of the pipeline's limit."
    )

    @field_validator("run_if", mode="before")
    @classmethod
    def _refuse_airflow_names(cls, value: Any) -> Any:
        if ours := _AIRFLOW_RULES.get(spelling(value)):
            raise invalid(f"cannot be `{spelling(value)}`.", f"Here that rule is `{ours}`.")
        return value

    def runs_on(self, target: str) -> bool:
        return not self.targets or target.lower() in map(str.lower, self.targets)


class StreamSettings(Model):
    """A stream: the rows of a table that changed since a statement last consumed it."""

    table: QualifiedName = Field(
        description="The table to watch: one that exists by deploy time, or that a job loads."
    )
    append_only: bool = Field(False, description="Track inserted rows only.")


class PipelineSettings(_Compute):
    """A graph of tasks, and when it runs."""

    description: str = Field("", description="What the pipeline is for; shown in its comment.")
    schedule: Line | None = Field(
        None,
        description="`USING CRON 0 6 * * * UTC`, or an interval such as `5 MINUTES`. "
        "Without one, the pipeline runs by hand or when a stream in `when` has data.",
    )
    when: Line | None = Field(
        None, description="A SQL condition for each run, such as SYSTEM$STREAM_HAS_DATA('name')."
    )
    timezone: Annotated[Line, AfterValidator(_time_zone)] | None = Field(
        None, description="The time zone of the tasks' SQL. Default: the schedule's, or else UTC."
    )
    streams: dict[Name, StreamSettings] = Field({}, description="Streams to create, by name.")
    config: dict[Name, Structure] = Field(
        {}, description="Values that tasks read with `config('name')`."
    )
    tasks: dict[TaskName, TaskSettings] = Field(description="The tasks, by name.")
    on_failure: TaskAction | None = Field(
        None, description="Runs after a run in which a task failed. `error()` says what failed."
    )
    always: TaskAction | None = Field(
        None, alias="finally", description="Runs last in every run, even if `on_failure` fails."
    )
    overlap: Literal["none", "children", "all"] = Field(
        "none", description="What may still be running from one run when the next starts."
    )
    timeout: Timeout | None = Field(
        None, description="Seconds that a whole run may take. Default: 3600."
    )
    retries: int = Field(
        0, ge=0, le=30, description="How often a failed run is retried, from the failed task."
    )
    suspend_after_failures: int | None = Field(
        None,
        ge=0,
        le=1_000_000,
        description="Suspend after this many failed runs in a row; 0 is never. Default: 10.",
    )
    target_completion: Annotated[str, AfterValidator(_completion_time)] | None = Field(
        None,
        description="The time in which a serverless run should end. "
        "Default: 15 MINUTES if a stream triggers it, otherwise none.",
    )
    error_integration: Identifier | None = Field(
        None, description="A cloud queue's notification integration, told of failed tasks."
    )
    success_integration: Identifier | None = Field(
        None, description="A cloud queue's notification integration, told of successful runs."
    )
    execute_as_user: Identifier | None = Field(
        None, description="The user on whose behalf every task runs."
    )
    bundle: dict[str, Structure] | None = Field(
        None,
        description="The specification of the Code Bundles of `run` tasks: "
        "what code_bundle.yml holds under `bundle`. `type: ml` makes an ML Job.",
    )

    @property
    def handlers(self) -> dict[str, TaskAction]:
        """Those that are given, by their keys."""
        actions = {"on_failure": self.on_failure, "finally": self.always}
        return {key: action for key, action in actions.items() if action}

    def compute_for(self, task: TaskSettings | None) -> _Compute:
        return task if task and (task.warehouse or task.serverless) else self

    def warehouse_for(self, task: TaskSettings | None, of_target: str | None) -> str | None:
        """None for a task that is serverless."""
        compute = self.compute_for(task)
        return None if compute.serverless else compute.warehouse or of_target
