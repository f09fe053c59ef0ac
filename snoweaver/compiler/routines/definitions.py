"""Gathers everything that the runtime must know of one job."""

from typing import cast

from snoweaver.compiler.access import named_integration
from snoweaver.compiler.for_each import row_source
from snoweaver.compiler.loads import loaded_table
from snoweaver.compiler.roles import roles_of
from snoweaver.compiler.sql import location_of
from snoweaver.project import Project
from snoweaver.project.checks.for_each_rules import for_each_of
from snoweaver.project.models import GenericJob, Job, SftpJob, WebJob
from snoweaver.runtime.definition import Definition, Parameter
from snoweaver.runtime.settings import JobSettings

# These reach the runtime in another form, or not at all.
LEFT_OUT = {
    "extends",
    "description",
    "variables",
    "macros",
    "functions",
    "packages",
    "batch_size",
    "freshness",
    "tests",
}


def parameters_of(job: Job) -> list[Parameter]:
    parameters = []
    for name, variable in job.variables.items():
        parameter = Parameter(name=name, type=variable.type)
        if variable.type == "number":
            parameter["scale"] = variable.scale
        if variable.has_default:
            parameter["default"] = variable.default
        parameters.append(parameter)
    return parameters


def reached_from(project: Project, name: str) -> list[str]:
    """The jobs that this one may call, directly or through others."""
    reached: set[str] = set()
    waiting = [name]
    while waiting:
        waiting += (callees := set(project.callees_of(waiting.pop())) - reached)
        reached |= callees
    return sorted(reached)


def gives_many(job: Job) -> bool:
    if isinstance(job, WebJob | SftpJob) and job.read:
        return True
    return isinstance(job, WebJob) and bool(job.records or job.paginate)


def returns_text(job: Job) -> bool:
    if for_each_of(job):
        return False
    if isinstance(job, GenericJob):
        return job.output_format == "text"
    if isinstance(job, WebJob):
        return job.response_format in ("text", "file") and not (gives_many(job) or job.unzip)
    if isinstance(job, SftpJob):
        return job.operation != "list" and not (job.match or job.read or job.unzip)
    return True


def define(project: Project, name: str, *, test_call: bool = False) -> Definition:
    job, table = project.jobs[name], loaded_table(project, name)
    callees = {callee: project.jobs[callee] for callee in project.callees_of(name)}
    return Definition(
        project=project.name,
        target=project.target.name,
        name=name,
        schema=str(location_of(project)),
        parameters=parameters_of(job),
        job=cast(JobSettings, job.model_dump(exclude=LEFT_OUT)),
        returns_text=returns_text(job),
        project_variables=project.variables,
        macros={library: project.macros[library] for library in job.macros},
        functions={function: project.functions[function].source for function in job.all_functions},
        secret_types={secret: project.secrets[secret].type for secret in project.secrets_of(name)},
        hosts=project.hosts_of(name),
        own_integration=named_integration(project, job) is None,
        ca_bundle=project.needs[name].ca_bundle,
        public_keys=project.needs[name].public_keys,
        procedures={callee: parameters_of(each) for callee, each in callees.items()},
        json_procedures=[callee for callee, each in callees.items() if not returns_text(each)],
        load_table=table.name if table else None,
        reader_role=roles_of(project).reader,
        row_source=row_source(project, name),
        test_call=test_call,
    )
