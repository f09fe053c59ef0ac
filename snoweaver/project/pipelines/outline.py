"""A short summary of a pipeline and each of its tasks, for drawing its graph."""

import textwrap
from dataclasses import dataclass
from typing import Any

from snoweaver.project.models.base import spelling, to_list
from snoweaver.project.pipelines.kinds import TASK_KINDS
from snoweaver.project.pipelines.models import TaskAction
from snoweaver.project.pipelines.pipeline import Pipeline
from snoweaver.project.yaml.values import mapping_at
from snoweaver.schedule import Schedule

_SHOWN_CHARACTERS = 48


@dataclass(frozen=True)
class Step:
    name: str
    # A key of TASK_KINDS, and the start of its value.
    kind: str
    subject: str
    after: list[str]
    when: str | None
    # None for `all_succeeded`.
    run_if: str | None
    # Empty if it runs on every target.
    targets: list[str]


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
        [_short_step(key, settings.tasks[key], pipeline.parents[key]) for key in pipeline.tasks],
        [_short_step(key, action, []) for key, action in settings.handlers.items()],
    )


def describe_start(schedule: Schedule | None, condition: str | None, is_triggered: bool) -> str:
    if schedule is None and is_triggered:
        return f"Whenever {condition}"
    start = schedule.describe() if schedule else "By hand"
    return f"{start}, if {condition}" if condition else start


def read_step(name: str, values: Any, after: list[str]) -> Step:
    """From a task's or a handler's values, which need not be valid yet."""
    given, kind = mapping_at(values), work_kind(values)
    subject = str(given.get(kind) or "").strip()
    if kind == "sql":
        subject = " ".join(subject.split())
    run_if, targets = spelling(given.get("run_if") or "all_succeeded"), given.get("targets") or []
    rule = None if run_if == "all_succeeded" else run_if
    return Step(name, kind, subject, after, given.get("when"), rule, [*map(str, to_list(targets))])


def work_kind(values: Any) -> str:
    return next((kind for kind in TASK_KINDS if kind in mapping_at(values)), "job")


def _short_step(name: str, action: TaskAction, after: list[str]) -> Step:
    values = {key: value for key, value in action if value is not None}
    if action.sql:
        values["sql"] = textwrap.shorten(action.sql, _SHOWN_CHARACTERS, placeholder=" ...")
    return read_step(name, values, after)
