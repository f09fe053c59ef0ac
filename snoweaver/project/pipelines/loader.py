"""Reads every pipeline of a project, and reports all that is wrong with each."""

import re
from datetime import UTC, datetime

from snoweaver.errors import Problem
from snoweaver.project.files import YAML_SUFFIXES, Files
from snoweaver.project.pipelines.graph import Graph, fits_one_graph
from snoweaver.project.pipelines.kinds import TASK_KINDS
from snoweaver.project.pipelines.models import (
    NAME_PATTERN,
    NAME_RULE,
    PipelineSettings,
    TaskAction,
    TaskSettings,
)
from snoweaver.project.pipelines.pipeline import Pipeline
from snoweaver.project.pipelines.pipeline_file import PipelineFile, ProjectParts
from snoweaver.project.pipelines.saved_rows import check_saved_rows
from snoweaver.project.pipelines.settings import read_settings
from snoweaver.project.pipelines.sql_reader import SqlReader
from snoweaver.project.pipelines.streams import check_streams, claim_streams
from snoweaver.project.pipelines.work import Work
from snoweaver.project.report import Report
from snoweaver.project.wording import describe, find_name, listing, suggest
from snoweaver.project.yaml.source import KeyPath, dotted
from snoweaver.schedule import Cron, Schedule, optional_schedule


def load_pipelines(
    project: ProjectParts, files: Files, report: Report
) -> tuple[dict[str, Pipeline], dict[str, str]]:
    """The pipelines without errors, and the path of every pipeline's file."""
    found = files.named("pipelines", YAML_SUFFIXES, report)
    pipelines = {}
    stream_files: dict[str, str] = {}
    for name, path in found.items():
        problems_before = len(report.problems)
        if not re.fullmatch(NAME_PATTERN, name):
            cause = f"{describe(name)} cannot name a pipeline."
            report.error(Problem(path, 1, cause, f"Rename the file. {NAME_RULE}"))
        if (document := files.read_yaml(path, report)) is None:
            continue
        file = PipelineFile(document, project, files, report)
        settings, damaged = read_settings(file)
        if settings is None or not fits_one_graph(settings, file):
            continue
        claim_streams(settings, file, stream_files)
        pipeline = _resolve(settings, damaged, file)
        if pipeline and len(report.problems) == problems_before:
            check_streams(pipeline, file)
            check_saved_rows(pipeline, file)
            pipelines[name] = pipeline
    return pipelines, found


def _resolve(
    settings: PipelineSettings, damaged: set[KeyPath], file: PipelineFile
) -> Pipeline | None:
    """None if some task cannot be read, as when it calls a broken job."""
    graph = Graph(settings, file)
    sql = SqlReader(file, settings, graph)

    def read(path: KeyPath, action: TaskAction) -> Work | None:
        return None if path in damaged else _read_work(sql, path, action)

    tasks = {name: read(("tasks", name), task) for name, task in settings.tasks.items()}
    handlers = {key: read((key,), action) for key, action in settings.handlers.items()}
    conditions = {
        name: sql.condition(("tasks", name, "when"), task.when)
        for name, task in settings.tasks.items()
    }
    for name, reader in sql.producers.items():
        if (work := tasks[name]) and (fault := work.why_no_output()):
            file.error(reader, f"`{name}` {fault[0]}, so it has no output to read.", fault[1])
    for name, task in settings.tasks.items():
        _check_task(name, task, file)
        if work := tasks[name]:
            _check_dbt_compute(name, work, settings, file)
    _check_settings(settings, file)
    if settings.always and (on_failure := handlers.get("on_failure")) and on_failure.has_return:
        cause = "A RETURN in `on_failure` would end the task before `finally` runs."
        file.error(("on_failure",), cause, "Remove it.")
    pipeline = Pipeline(
        settings=settings,
        schedule=_schedule(settings.schedule, file),
        when=sql.condition(("when",), settings.when),
        tasks={name: work for name in graph.order if (work := tasks[name])},
        handlers={key: work for key, work in handlers.items() if work},
        parents=graph.parents,
        conditions=conditions,
        producers=frozenset(sql.producers),
    )
    return pipeline if all(tasks.values()) and all(handlers.values()) else None


def _read_work(sql: SqlReader, path: KeyPath, action: TaskAction) -> Work | None:
    given = [key for key in TASK_KINDS if getattr(action, key) is not None]
    if len(given) != 1:
        state = f"has {listing(given)}" if given else "has nothing to do"
        remedy = f"Give it exactly one of {listing(TASK_KINDS, 'or')}."
        sql.file.error(path, f"`{dotted(path)}` {state}.", remedy)
        return None
    kind = TASK_KINDS[given[0]]
    for other in TASK_KINDS.values():
        for key in other.keys:
            if getattr(action, key) and key not in kind.keys:
                cause = f"`{key}` goes with `{other.key}`, not with `{kind.key}`."
                sql.file.error((*path, key), cause, "Remove it.")
    return kind.read(sql, path, action)


def _schedule(text: str | None, file: PipelineFile) -> Schedule | None:
    try:
        schedule = optional_schedule(text)
    except ValueError as error:
        file.error(("schedule",), str(error))
        return None
    for surprise in schedule.surprises(datetime.now(UTC)) if isinstance(schedule, Cron) else ():
        file.warn(("schedule",), surprise)
    return schedule


def _check_task(name: str, task: TaskSettings, file: PipelineFile) -> None:
    path, known = ("tasks", name), file.project.target_names
    if task.run_if != "all_succeeded" and not task.after:
        cause = f"`run_if` is about a task's parents, and `{name}` has none."
        file.error((*path, "run_if"), cause, "Name them in `after`, or remove it.")
    if "targets" in task.model_fields_set and not task.targets:
        file.error((*path, "targets"), "`targets` is empty.", "Name a target, or remove it.")
    for index, target in enumerate(task.targets):
        if not find_name(target, known):
            remedy = suggest(target, known, f"snoweaver.yml has {listing(known)}.")
            file.error((*path, "targets", index), f"There is no target {describe(target)}.", remedy)


def _check_dbt_compute(
    name: str, work: Work, settings: PipelineSettings, file: PipelineFile
) -> None:
    task, target = settings.tasks[name], file.project.target
    if target.name == "local" or not task.runs_on(target.name):
        return
    if settings.warehouse_for(task, target.warehouse):
        return
    if any("EXECUTE DBT PROJECT" in " ".join(sql.tokens) for sql in work.user_sql):
        cause = (
            f"Snowflake runs EXECUTE DBT PROJECT only on a warehouse, and `{name}` is serverless."
        )
        file.error(("tasks", name), cause, "Give it a `warehouse`.")


def _check_settings(settings: PipelineSettings, file: PipelineFile) -> None:
    owners: dict[KeyPath, PipelineSettings | TaskSettings] = {(): settings}
    owners |= {("tasks", name): task for name, task in settings.tasks.items()}
    for path, owner in owners.items():
        if owner.warehouse and owner.serverless:
            cause = "`warehouse` and `serverless` are both given."
            file.error((*path, "serverless"), cause, "Keep one of them.")
    warehouse = settings.warehouse or file.project.target.warehouse
    if settings.target_completion and warehouse and not settings.serverless:
        cause = f"`target_completion` is for serverless runs, and this runs on {warehouse}."
        file.error(("target_completion",), cause, "Remove it, or use `serverless: XSMALL`.")
    if not settings.tasks:
        file.warn(("tasks",), "This pipeline has no tasks.", "Add one.")
