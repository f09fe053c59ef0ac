"""A short summary of a pipeline and each of its tasks, for drawing its graph."""

import textwrap
from dataclasses import dataclass, field

from snoweaver.project.pipelines.kinds import kinds_in
from snoweaver.project.pipelines.models import TaskAction, TaskSettings
from snoweaver.project.pipelines.pipeline import Pipeline
from snoweaver.schedule import Schedule

_SHOWN_CHARACTERS = 48


@dataclass(frozen=True)
class Step:
    name: str
    # A key of TASK_KINDS, and the start of its value.
    kind: str
    subject: str
    after: list[str]
    when: str | None = None
    # None for `all_succeeded`.
    run_if: str | None = None
    # Empty if it runs on every target.
    targets: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Outline:
    name: str
    starts: str
    # Parents first.
    tasks: list[Step]
    # `on_failure` and `finally`, where given.
    handlers: list[Step]


def outline(name: str, pipeline: Pipeline) -> Outline:
    settings = pipeline.settings
    return Outline(
        name,
        describe_start(pipeline.schedule, settings.when, pipeline.is_triggered),
        [_step(key, settings.tasks[key], pipeline.parents[key]) for key in pipeline.tasks],
        [Step(key, *_summary(action), []) for key, action in settings.handlers.items()],
    )


def describe_start(schedule: Schedule | None, condition: str | None, is_triggered: bool) -> str:
    if schedule is None and is_triggered:
        return f"Whenever {condition}"
    start = schedule.describe() if schedule else "By hand"
    return f"{start}, if {condition}" if condition else start


def _step(name: str, settings: TaskSettings, after: list[str]) -> Step:
    run_if = None if settings.run_if == "all_succeeded" else settings.run_if
    return Step(name, *_summary(settings), after, settings.when, run_if, settings.targets)


def _summary(action: TaskAction) -> tuple[str, str]:
    [kind] = kinds_in(action)
    text = getattr(action, kind)
    if action.sql:
        text = textwrap.shorten(text, _SHOWN_CHARACTERS, placeholder=" ...")
    return kind, text
