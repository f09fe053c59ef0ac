"""A test call as temporary objects, which stand beside the deployed ones for one session."""

from dataclasses import dataclass, replace

from snoweaver.compiler.routines.bodies import entry_point, write_body
from snoweaver.compiler.routines.definitions import define, reached_from
from snoweaver.compiler.routines.statements import (
    SQL_TYPES,
    declare,
    handler_clauses,
    packages_of,
    python_routine,
    return_type,
    runtime_package,
)
from snoweaver.compiler.sql import location_of, string
from snoweaver.compiler.storage import BuildFile, runtime_archive
from snoweaver.project import Project
from snoweaver.project.models import Job, SftpJob, WebJob
from snoweaver.runtime.checkpoint import checkpoint_seconds
from snoweaver.runtime.definition import TEST_CALL_SUFFIX

_STAGE = "CODE$TEST_CALL"
_TRACED_SUFFIX = "$TEST_STEPS"


@dataclass(frozen=True)
class TemporaryProcedure:
    full_name: str
    create: str
    drop: str


@dataclass(frozen=True)
class TemporaryCall:
    create_stage: str
    # On a stage of its own, so that a newer runtime leaves nothing on CODE.
    runtime: BuildFile
    # Returns the job's steps, whatever its instance type.
    traced: TemporaryProcedure
    # Run by `call_proc` in place of the deployed procedures, which would save results and state.
    callees: list[TemporaryProcedure]


def compile_test_call(project: Project, name: str) -> TemporaryCall:
    return TemporaryCall(
        create_stage=f"CREATE TEMPORARY STAGE IF NOT EXISTS {location_of(project).name(_STAGE)}",
        runtime=replace(runtime_archive(), stage=_STAGE),
        traced=_procedure(project, name, traced=True),
        callees=[_procedure(project, each, traced=False) for each in reached_from(project, name)],
    )


def reads_stage(job: Job) -> bool:
    if isinstance(job, SftpJob):
        return job.operation == "upload"
    if not isinstance(job, WebJob):
        return False
    is_multipart = job.payload_format == "multipart" and job.instance == "procedure"
    return is_multipart or job.payload_format == "file"


def writes_stage(job: Job) -> bool:
    if isinstance(job, SftpJob):
        return job.operation == "download"
    return isinstance(job, WebJob) and job.response_format == "file"


def keeps_state(job: Job) -> bool:
    if isinstance(job, SftpJob):
        return job.operation != "list"
    return isinstance(job, WebJob) and bool(job.incremental or checkpoint_seconds(job.model_dump()))


def _procedure(project: Project, name: str, *, traced: bool) -> TemporaryProcedure:
    job, location = project.jobs[name], location_of(project)
    definition = define(project, name, test_call=True)
    settings = definition["job"]
    if writes_stage(job) and (settings["type"] == "web" or settings["type"] == "sftp"):
        # Files in a test call's folder are from earlier test calls, so they may be replaced.
        settings["overwrite"] = True
    as_procedure = job.model_copy(update={"instance": "procedure"})
    packages = packages_of(project, as_procedure)
    archive = string(f"@{location.name(_STAGE)}/{runtime_archive().path}")
    clauses = handler_clauses(project, name, packages) | {"IMPORTS": f"({archive})"}
    entry = entry_point(as_procedure)
    if traced:
        tracing = f"{runtime_package()}.monitoring.tracing"
        entry = f"from {tracing} import Tracer\n\njob = Tracer(job.job)\n\n\n{entry}"
    suffix = _TRACED_SUFFIX if traced else TEST_CALL_SUFFIX
    full_name = f'{location}."{name.upper()}{suffix}"'
    parameters = ", ".join(map(declare, definition["parameters"]))
    returns = "VARIANT" if traced else return_type(definition)
    opening = f"CREATE OR REPLACE TEMPORARY PROCEDURE {full_name}({parameters})\nRETURNS {returns}"
    body = write_body(definition, runtime_package(), entry, {})
    # The caller owns it anyway, and the temporary objects are in the caller's session.
    create = python_routine(opening, clauses, body, "CALLER")
    types = ", ".join(SQL_TYPES[variable.type] for variable in job.variables.values())
    return TemporaryProcedure(full_name, create, f"DROP PROCEDURE IF EXISTS {full_name}({types})")
