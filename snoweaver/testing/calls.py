"""Runs a job for real, as temporary procedures that save no results or state."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any

from snoweaver.compiler import Build, compile_project
from snoweaver.compiler.routines.definitions import parameters_of, reached_from
from snoweaver.compiler.routines.temporary import (
    compile_test_call,
    keeps_state,
    reads_stage,
    writes_stage,
)
from snoweaver.deploy import Plan
from snoweaver.deploy.access import Access
from snoweaver.deploy.storage import plan_storage, upload
from snoweaver.errors import TargetError
from snoweaver.operate.calls import call_routine
from snoweaver.project import Project
from snoweaver.runtime.load.preview import TablePreview as TablePreview
from snoweaver.session import Session, query, target_errors


@dataclass(frozen=True)
class TestCall:
    """What happened, masked and cut to a size that a person can read."""

    job: str
    # Each has `step`, `seconds` since the start, and the keys of its kind.
    steps: list[dict[str, Any]]
    # For a job that gives records, the first of them.
    output: Any
    # The count of records. None for a job that gives one value.
    rows: int | None
    error: str | None
    seconds: float
    # What `load` would make of the records. None without `load`, or after a failure.
    table: TablePreview | None = None


def call_temporarily(
    session: Session, project: Project, build: Build, name: str, arguments: Mapping[str, Any]
) -> TestCall:
    call = compile_test_call(project, name)
    query(session, call.create_stage)
    with target_errors():
        upload(session, build, call.runtime)
    with ExitStack() as cleanup:
        for procedure in (*call.callees, call.traced):
            query(session, procedure.create)
            cleanup.callback(_drop, session, procedure.drop)
        parameters = parameters_of(project.jobs[name])
        table = call_routine(session, call.traced.full_name, "procedure", parameters, arguments)
    return TestCall(job=name, **table.rows[0][0])


def _drop(session: Session, statement: str) -> None:
    # The session's end drops it too, so a failure here must not hide the call's own outcome.
    with suppress(TargetError):
        query(session, statement)


def provide_surroundings(session: Session, build: Build) -> None:
    """On the local engine, create the storage and access that jobs need, but no routines."""
    plan = Plan()
    plan_storage(session, build, plan)
    Access(session, build).administer(plan)
    plan.apply(session)


def require_surroundings(session: Session, project: Project, name: str) -> None:
    """On an account, where only `deploy` makes lasting objects, say what this job lacks."""
    jobs = {each: project.jobs[each] for each in {name, *reached_from(project, name)}}
    build = compile_project(replace(project, jobs=jobs, pipelines={}, assets={}))
    needed = {
        "DATA": any(reads_stage(job) or writes_stage(job) for job in jobs.values()),
        "STATE": any(map(keeps_state, jobs.values())),
    }
    plan_storage(session, build, plan := Plan())
    lacking = [
        f"The {change.kind} {build.location.name(change.name)} does not exist yet. "
        f"Run `snoweaver deploy --target {build.target}` once."
        for change in plan.changes
        if needed.get(change.name)
    ]
    access = Access(session, build)
    lacking += [*access.integration_obstacles(thorough=True), *access.secret_obstacles()]
    if lacking:
        raise TargetError("\n".join([f"A test call of {name} cannot start.", *lacking]))
