"""Compares every pipeline with the target, in at most three queries."""

from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Literal

from snoweaver.compiler import Build
from snoweaver.compiler.marks import read_mark
from snoweaver.compiler.pipelines.bundles import VERSION_NOTE
from snoweaver.compiler.pipelines.graphs import TaskDefinition, TaskGraph
from snoweaver.compiler.pipelines.listing import ListedTask, read_tasks, show_tasks
from snoweaver.compiler.pipelines.names import root_of
from snoweaver.compiler.pipelines.records import record_name
from snoweaver.compiler.scripts.installer import FOREIGN_CHILD
from snoweaver.compiler.sql import string
from snoweaver.deploy.changes import Change, Options, Plan, not_ours, text_diff
from snoweaver.deploy.pipelines.streams import plan_streams
from snoweaver.deploy.pipelines.update import Update
from snoweaver.errors import TargetError
from snoweaver.schedule import Cron, optional_schedule
from snoweaver.session import Session, query

Tasks = Mapping[str, ListedTask]


def plan_pipelines(session: Session, build: Build, plan: Plan, options: Options) -> None:
    postponed = plan_streams(session, build, plan, options)
    # On `local`, a blocker would also stop the `sql` command that creates the missing table.
    (plan.notes if options.administer else plan.blockers).extend(postponed.values())
    tasks = read_tasks(query(session, show_tasks(build.location)))
    bundles = _own_bundles(session, build, tasks, plan)
    for graph in build.graphs.values():
        plan.blockers += [
            not_ours("task", build.location.name(name))
            for name in (*(task.name for task in graph.tasks), record_name(graph.pipeline))
            if name in tasks and not tasks[name].mark.belongs_to(build.project)
        ]
        update = Update(graph, tasks, bundles)
        if update.is_needed and graph.pipeline not in postponed:
            plan.blockers += _foreign_children(update.removed, tasks, build)
            plan.blockers += _unusable_queues(session, graph)
            plan.notes += _notes(update, build.target)
            step = partial(_apply, graph=graph, bundles=bundles, catch_up=not options.administer)
            diff = "\n".join(_describe(update)) if options.diffs else ""
            action: Literal["change", "create"] = "change" if update.deployed else "create"
            plan.changes.append(Change(action, "pipeline", graph.root.name, [step], diff))
    _plan_leftovers(build, tasks, bundles, plan, options)


def _own_bundles(session: Session, build: Build, tasks: Tasks, plan: Plan) -> set[str]:
    wanted = {bundle.name for bundle in build.bundles}
    # Not every account has Code Bundles, so a project without any never asks.
    if not wanted and not any(VERSION_NOTE in task.comment for task in tasks.values()):
        return set()
    own = set()
    for row in query(session, f"SHOW CODE BUNDLES IN SCHEMA {build.location}"):
        if read_mark(row["comment"]).belongs_to(build.project):
            own.add(row["name"])
        elif row["name"] in wanted:
            plan.blockers.append(not_ours("code bundle", build.location.name(row["name"])))
    return own


def _apply(session: Session, graph: TaskGraph, bundles: Collection[str], catch_up: bool) -> None:
    # Someone may have suspended or resumed the pipeline while the plan waited for a yes.
    update = Update(graph, read_tasks(query(session, show_tasks(graph.location))), bundles)
    record, *rest = update.statements()
    query(session, record)
    began = datetime.now(UTC)
    try:
        for statement in rest:
            query(session, statement)
    except TargetError as error:
        if not update.found.started:
            raise
        warning = "The pipeline may stay suspended until a deploy succeeds, which resumes it."
        raise TargetError(f"{error}\n{warning}") from None
    root = update.deployed.get(graph.root.name)
    if catch_up and root and update.found.started and root.schedule == graph.root.schedule:
        _run_if_missed(session, graph, root, began)


def _run_if_missed(session: Session, graph: TaskGraph, root: ListedTask, began: datetime) -> None:
    """Snowflake skips a run that fell due while the deploy had the root suspended."""
    schedule = optional_schedule(root.schedule)
    if not isinstance(schedule, Cron):
        return
    if (due := schedule.next_after(began, began)) > datetime.now(UTC):
        return
    # Snowflake's clock may differ from this one, so its history decides.
    arguments = f"ROOT_TASK_ID => {string(root.id)}, TASK_NAME => {string(root.name)}"
    history = graph.location.table_function("TASK_HISTORY", arguments)
    rows = query(session, f"SELECT SCHEDULED_TIME FROM {history} WHERE STATE <> 'CANCELLED'")
    if all(row["scheduled_time"] != due for row in rows):
        query(session, f"EXECUTE TASK {graph.root.full_name}")


def _foreign_children(dropped: Collection[str], tasks: Tasks, build: Build) -> list[str]:
    return [
        FOREIGN_CHILD.format(child=task.name, parent=parent)
        for task in tasks.values()
        if not task.mark.belongs_to(build.project)
        for parent in task.parents
        if parent in dropped
    ]


def _unusable_queues(session: Session, graph: TaskGraph) -> list[str]:
    rows = query(session, "SHOW NOTIFICATION INTEGRATIONS") if graph.queues else []
    return [
        f"The pipeline {graph.pipeline} names {row['name']}, an integration of type {row['type']}, "
        "but a task reports only to a cloud queue. For email or chat, call SYSTEM$SEND_EMAIL or "
        "SYSTEM$SEND_SNOWFLAKE_NOTIFICATION in `on_failure`."
        for row in rows
        if row["name"] in graph.queues and not row["type"].upper().startswith("QUEUE")
    ]


def _notes(update: Update, target: str) -> Iterator[str]:
    graph = update.graph
    arguments = graph.pipeline + f" --target {target}" * (target != "local")
    if not graph.can_start and update.found.started:
        yield (
            f"The pipeline {graph.pipeline} no longer has a schedule or a stream to start it, so "
            f"it is left suspended. `snoweaver pipeline run {arguments}` runs it."
        )
    elif not graph.can_start and not update.deployed:
        yield (
            f"The pipeline {graph.pipeline} has no schedule. "
            f"`snoweaver pipeline run {arguments}` runs it."
        )
    elif graph.can_start and not update.found.started:
        yield (
            f"The pipeline {graph.pipeline} is left suspended. "
            f"`snoweaver pipeline resume {arguments}` starts it."
        )


def _describe(update: Update) -> Iterator[str]:
    if update.is_unfinished:
        yield "An earlier deploy stopped midway, and this one finishes it."
    for task in update.changed:
        listed = update.deployed.get(task.name)
        if listed is None:
            yield f"+ task {task.name}"
        else:
            yield f"~ task {task.name}"
            yield text_diff(_outline(listed), _outline(task)) or "  Its settings or files changed."
    yield from (f"- task {name}" for name in update.removed)


def _outline(task: ListedTask | TaskDefinition) -> str:
    clauses = {"SCHEDULE": task.schedule, "AFTER": ", ".join(task.parents), "WHEN": task.condition}
    return "\n".join([*(f"{key} {value}" for key, value in clauses.items() if value), task.body])


def _plan_leftovers(
    build: Build, tasks: Tasks, bundles: Collection[str], plan: Plan, options: Options
) -> None:
    """Pipelines whose files are gone."""
    roots = {graph.root.name for graph in build.graphs.values()}
    leftovers: dict[str, list[str]] = {}
    for name in sorted(tasks):
        if tasks[name].mark.belongs_to(build.project) and root_of(name) not in roots:
            leftovers.setdefault(root_of(name), []).append(name)
    full_name = build.location.name
    for root, names in leftovers.items():
        is_started = root in names and tasks[root].is_started
        if not options.prune:
            state = ", but it is started and still runs" if is_started else ""
            plan.add_leftover("pipeline", root, f"has no file any more{state}")
            continue
        plan.blockers += _foreign_children(set(names), tasks, build)
        steps = [f"ALTER TASK {full_name(root)} SUSPEND"] * is_started
        own = sorted(name for name in bundles if root_of(name) == root)
        steps += [f"DROP CODE BUNDLE IF EXISTS {full_name(name)}" for name in own]
        steps += [f"DROP TASK IF EXISTS {full_name(name)}" for name in reversed(names)]
        plan.changes.append(Change("drop", "pipeline", root, steps))
