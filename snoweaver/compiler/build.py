"""Everything that a project puts on one target."""

from dataclasses import dataclass

from snoweaver.compiler.access import Integration, compile_integrations
from snoweaver.compiler.for_each import source_table
from snoweaver.compiler.loads import LoadedTable, compile_loads
from snoweaver.compiler.marks import digest
from snoweaver.compiler.pipelines.bundles import Bundle
from snoweaver.compiler.pipelines.graphs import Stream, TaskGraph, compile_graph
from snoweaver.compiler.privileges import Grant, compile_grants
from snoweaver.compiler.roles import Roles, roles_of
from snoweaver.compiler.routines.checker import compile_checker
from snoweaver.compiler.routines.statements import Routine, compile_routine
from snoweaver.compiler.secrets import SecretObject, compile_secrets
from snoweaver.compiler.sql import Location, location_of
from snoweaver.compiler.storage import BuildFile, StorageObject, compile_stores, runtime_archive
from snoweaver.project import Project
from snoweaver.project.models import Target


@dataclass(frozen=True)
class Build:
    project: str
    settings: Target
    location: Location
    stores: list[StorageObject]
    loads: list[LoadedTable]
    # The table that each `for_each` job names, by job name.
    row_tables: dict[str, str]
    files: list[BuildFile]
    # By their names in snoweaver.yml.
    secrets: dict[str, SecretObject]
    integrations: list[Integration]
    roles: Roles
    grants: list[Grant]
    # By job name.
    routines: dict[str, Routine]
    # CHECK_JOBS, which the projects in a schema share.
    checker: Routine | None
    # By pipeline name.
    graphs: dict[str, TaskGraph]

    @property
    def target(self) -> str:
        return self.settings.name

    @property
    def bundles(self) -> list[Bundle]:
        return [bundle for graph in self.graphs.values() for bundle in graph.bundles]

    @property
    def streams(self) -> list[Stream]:
        return [stream for graph in self.graphs.values() for stream in graph.streams]

    @property
    def own_secrets(self) -> list[SecretObject]:
        """Those that admin.sql creates: the project's own, if a job uses them."""
        return [secret for secret in self.secrets.values() if secret.is_own and secret.is_used]


def compile_project(project: Project) -> Build:
    location = location_of(project)
    assets = [BuildFile("DATA", path, project.assets[path]) for path in sorted(project.assets)]
    graphs = {name: compile_graph(project, name) for name in sorted(project.pipelines)}
    # Tasks that run files of one folder share its upload.
    bundled = {f.path: f for graph in graphs.values() for b in graph.bundles for f in b.files}
    routines = {name: compile_routine(project, name) for name in sorted(project.jobs)}
    secrets = compile_secrets(project)
    grants = compile_grants(project, secrets.values(), routines, graphs)
    grants_digest = digest(*sorted(grant.statement for grant in grants))
    return Build(
        project=project.name,
        settings=project.target,
        location=location,
        stores=compile_stores(project.name, location),
        loads=compile_loads(project),
        row_tables={name: table for name in routines if (table := source_table(project, name))},
        files=[runtime_archive(), *bundled.values(), *assets],
        secrets=secrets,
        integrations=compile_integrations(project, secrets, grants_digest),
        roles=roles_of(project),
        grants=grants,
        routines=routines,
        checker=compile_checker(project),
        graphs=graphs,
    )
