"""A project's three roles, and the least that each must be granted."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from snoweaver.compiler.access import integration_of
from snoweaver.compiler.loads import compile_loads
from snoweaver.compiler.pipelines.graphs import TaskGraph
from snoweaver.compiler.roles import Roles, roles_of
from snoweaver.compiler.routines.statements import Routine
from snoweaver.compiler.secrets import SecretObject
from snoweaver.compiler.sql import Location, identifier, location_of, name_parts, quoted, schema_of
from snoweaver.project import Project
from snoweaver.project.checks.for_each_rules import for_each_of

CHANGE_ROWS = ("SELECT", "INSERT", "UPDATE", "DELETE")


@dataclass(frozen=True)
class Grant:
    role: str
    privileges: tuple[str, ...]
    kind: str
    name: str = ""
    # False if a deploy can do without it, or notices in another way that it is missing.
    is_checked: bool = True

    @property
    def subject(self) -> str:
        return f"{', '.join(self.privileges)} ON {self.kind} {self.name}".rstrip()

    @property
    def statement(self) -> str:
        return f"GRANT {self.subject} TO ROLE {self.role}"


def compile_grants(
    project: Project,
    secrets: Iterable[SecretObject],
    routines: Mapping[str, Routine],
    graphs: Mapping[str, TaskGraph],
) -> list[Grant]:
    roles = roles_of(project)
    grants = [
        *_reader(project, roles.reader),
        *_operator(project, routines, roles.operator),
        *_developer(project, roles.developer),
        *_for_loads(project, routines, roles),
        *_for_secrets(secrets, roles.developer),
        *_for_pipelines(project, graphs, roles.developer),
    ]
    return list(dict.fromkeys(grants))


def _reader(project: Project, role: str) -> Iterator[Grant]:
    location = location_of(project)
    yield from _use_schema_of(role, location.name("RESULTS"))
    if warehouse := project.target.warehouse:
        yield Grant(role, ("USAGE",), "WAREHOUSE", identifier(warehouse))
    for table in ("RESULTS", "JOB_REJECTS", "JOB_ROWS"):
        yield Grant(role, ("SELECT",), "TABLE", location.name(table))
    yield Grant(role, ("SELECT",), "VIEW", location.name("JOB_RUNS"))
    yield Grant(role, ("SELECT",), "TABLE", location.name("JOB_RUN_EVENTS"))
    yield Grant(role, ("READ",), "STAGE", location.name("DATA"))


def _operator(project: Project, routines: Mapping[str, Routine], role: str) -> Iterator[Grant]:
    location = location_of(project)
    yield Grant(role, ("READ", "WRITE"), "STAGE", location.name("DATA"))
    yield Grant(role, ("SELECT",), "TABLE", location.name("STATE"))
    # For `rows --retry`.
    yield Grant(role, ("UPDATE",), "TABLE", location.name("JOB_ROWS"), False)
    # Only a job that runs with its caller's rights makes its caller write to the tables.
    as_caller = [job for name, job in project.jobs.items() if routines[name].rights == "CALLER"]
    if as_caller:
        yield Grant(role, CHANGE_ROWS, "TABLE", location.name("STATE"))
        yield Grant(role, ("INSERT", "DELETE"), "TABLE", location.name("JOB_RUN_EVENTS"))
    if any(map(for_each_of, as_caller)):
        yield Grant(role, CHANGE_ROWS, "TABLE", location.name("JOB_ROWS"))
        yield from _spool(role, location)
    if any(job.keep_results for job in as_caller):
        yield Grant(role, ("DELETE",), "TABLE", location.name("RESULTS"))
    if any(job.save_results for job in as_caller):
        yield Grant(role, ("INSERT",), "TABLE", location.name("RESULTS"))
        yield from _spool(role, location)
    everyday = {"PROCEDURES": ("USAGE",), "FUNCTIONS": ("USAGE",), "TASKS": ("MONITOR", "OPERATE")}
    for kind, privileges in everyday.items():
        for scope in ("FUTURE", "ALL"):
            yield Grant(role, privileges, f"{scope} {kind} IN SCHEMA", str(location), False)


def _developer(project: Project, role: str) -> Iterator[Grant]:
    location = location_of(project)
    # A plan checks these against what it would create.
    kinds = ("PROCEDURE", "FUNCTION", "TABLE", "VIEW", "STAGE")
    yield Grant(role, tuple(f"CREATE {kind}" for kind in kinds), "SCHEMA", str(location), False)
    yield Grant(role, ("READ", "WRITE"), "STAGE", location.name("CODE"))
    yield Grant(role, ("SELECT", "INSERT"), "TABLE", location.name("RESULTS"))
    yield from _spool(role, location)
    expires = any(job.keep_results for job in project.jobs.values())
    yield Grant(role, ("DELETE",), "TABLE", location.name("RESULTS"), expires)
    yield Grant(role, ("SELECT", "INSERT", "DELETE"), "TABLE", location.name("JOB_RUN_EVENTS"))
    yield Grant(role, CHANGE_ROWS, "TABLE", location.name("STATE"))
    has_rows = any(map(for_each_of, project.jobs.values()))
    yield Grant(role, CHANGE_ROWS, "TABLE", location.name("JOB_ROWS"), has_rows)
    for name in sorted(filter(None, {integration_of(project, job) for job in project.jobs})):
        yield Grant(role, ("USAGE",), "INTEGRATION", name)


def _spool(role: str, location: Location) -> Iterator[Grant]:
    yield Grant(role, ("READ", "WRITE"), "STAGE", location.name("JOB_SPOOL"))
    # The COPY that purges the stage names this table too.
    yield Grant(role, ("INSERT",), "TABLE", location.name("JOB_REJECTS"))


def _for_loads(project: Project, routines: Mapping[str, Routine], roles: Roles) -> Iterator[Grant]:
    """The role that runs a job makes its table, and then lets the reader select from it."""
    location = location_of(project)
    for table in compile_loads(project):
        yield from _use_schema_of(roles.reader, table.name)
        if routines[table.job].rights == "CALLER":
            yield Grant(roles.operator, ("CREATE TABLE",), "SCHEMA", table.schema, False)
            yield from _spool(roles.operator, location)
        elif table.schema != str(location):
            yield Grant(roles.developer, ("CREATE TABLE",), "SCHEMA", table.schema)


def _for_secrets(secrets: Iterable[SecretObject], role: str) -> Iterator[Grant]:
    for secret in secrets:
        if secret.is_own:
            yield Grant(role, ("CREATE SECRET",), "SCHEMA", schema_of(secret.full_name), False)
            if secret.renewer and secret.is_used:
                yield Grant(role, ("USAGE",), "INTEGRATION", secret.renewer, False)
        elif secret.is_used:
            yield from _use_schema_of(role, secret.full_name)
            yield Grant(role, ("READ",), "SECRET", secret.full_name)
            # SHOW SECRETS asks for this.
            yield Grant(role, ("USAGE",), "SECRET", secret.full_name, False)


def _for_pipelines(project: Project, graphs: Mapping[str, TaskGraph], role: str) -> Iterator[Grant]:
    schema = str(location_of(project))
    for name, graph in graphs.items():
        settings = project.pipelines[name].settings
        yield Grant(role, ("CREATE TASK",), "SCHEMA", schema)
        yield Grant(role, ("EXECUTE TASK",), "ACCOUNT")
        if graph.streams:
            yield Grant(role, ("CREATE STREAM",), "SCHEMA", schema)
        if graph.bundles:
            yield Grant(role, ("CREATE CODE BUNDLE",), "SCHEMA", schema)
        if graph.root.is_serverless:
            yield Grant(role, ("EXECUTE MANAGED TASK",), "ACCOUNT")
        for bundle in graph.bundles:
            yield from _for_bundle(bundle.specification, graph.location, role)
        tasks = [task for task in settings.tasks.values() if task.runs_on(project.target.name)]
        for compute in (settings, *tasks):
            if compute.serverless:
                yield Grant(role, ("EXECUTE MANAGED TASK",), "ACCOUNT")
            elif compute.warehouse:
                yield Grant(role, ("USAGE",), "WAREHOUSE", identifier(compute.warehouse))
        for queue in graph.queues:
            yield Grant(role, ("USAGE",), "INTEGRATION", quoted(queue))
        if settings.execute_as_user:
            yield Grant(role, ("IMPERSONATE",), "USER", identifier(settings.execute_as_user))


def _for_bundle(specification: Mapping[str, Any], location: Location, role: str) -> Iterator[Grant]:
    options, is_ml_job = specification.get("compute_options", {}), specification["type"] == "ml"
    if specification["compute_type"] == "compute_pool":
        if pool := options.get("compute_pool"):
            yield Grant(role, ("USAGE",), "COMPUTE POOL", name_parts(pool)[-1])
        if warehouse := options.get("query_warehouse"):
            privileges = ("USAGE", "MONITOR") if is_ml_job else ("USAGE",)
            yield Grant(role, privileges, "WAREHOUSE", name_parts(warehouse)[-1])
    if is_ml_job:
        yield Grant(role, ("CREATE SERVICE", "CREATE STAGE"), "SCHEMA", str(location))
        stage = location.name(specification["properties"]["result_stage"][1:])
        yield from _use_schema_of(role, stage)
        yield Grant(role, ("READ", "WRITE"), "STAGE", stage)
    for secret in map(location.name, specification.get("secrets", ())):
        yield from _use_schema_of(role, secret)
        yield Grant(role, ("READ",), "SECRET", secret)
    for integration in specification.get("external_access_integrations", ()):
        yield Grant(role, ("USAGE",), "INTEGRATION", name_parts(integration)[-1])


def _use_schema_of(role: str, full_name: str) -> Iterator[Grant]:
    """USAGE on an object's database and schema. A plan notices by itself when these are missing."""
    yield Grant(role, ("USAGE",), "DATABASE", name_parts(full_name)[0], False)
    yield Grant(role, ("USAGE",), "SCHEMA", schema_of(full_name), False)
