"""Routines that exist only to find out how an account behaves."""

from collections.abc import Sequence
from dataclasses import replace

from snoweaver.compiler.build import Build
from snoweaver.compiler.routines.statements import (
    handler_clauses,
    python_clauses,
    python_routine,
    runtime_package,
)
from snoweaver.project import Project
from snoweaver.project.models import Target

# Jobs make these calls only after a request to a server, and the self-test sends none.
_STORAGE_PROBE = """
from {package}.database import Database
from {package}.ports import Clock
from {package}.stages.stage import Stage, scratch_directory
from {package}.state import State

SCHEMA = {schema!r}


def handler(session, part):
    return {{"stage": use_stage, "remove": remove_file, "state": use_state}}[part](session)


def use_stage(session):
    stage = Stage(session, SCHEMA + ".DATA")
    paths = ["probe/a b.csv", "probe/a b.csv.bak", "probe/other.csv"]
    with scratch_directory() as folder:
        sources = {{path: folder / str(number) for number, path in enumerate(paths)}}
        for source in sources.values():
            source.write_text("old")
        stage.put(sources)
        sources[paths[0]].write_text("new")
        stage.put({{paths[0]: sources[paths[0]]}}, overwrite=True)
        read = [stage.get([path], folder)[path].read_text() for path in paths]
    return " ".join([*read, str(len(stage.files("probe")))])


def remove_file(session):
    stage = Stage(session, SCHEMA + ".DATA")
    stage.remove(["probe/a b.csv"])
    return " ".join(file.path for file in stage.files("probe"))


def use_state(session):
    database, job = Database(session, Clock()), {{"stored_as": None}}
    state = State(database, {{"schema": SCHEMA, "name": "probe", "job": job, "test_call": False}})
    state.save_now({{"file a": "kept", "file b": "dropped"}})
    state.forget(["file b"])
    for value in ("first", "second"):
        state.load("cursor")
        state.save_with_results("cursor", value)
        state.reserve()
        database.transaction(state.write)
        state.settle(committed=True)
    return " ".join([state.load("cursor"), *state.load_all("file ").values()])
"""


def package_probe(name: str, target: Target, packages: Sequence[str]) -> str:
    opening = f"CREATE TEMPORARY FUNCTION {name}() RETURNS BOOLEAN"
    clauses = python_clauses(target, packages) | {"HANDLER": "'handler'"}
    return python_routine(opening, clauses, "\ndef handler():\n    return True\n", None)


def storage_probe(project: Project, build: Build, name: str, rights: str) -> str:
    """A procedure with the packages and imports of the project's first one."""
    job = next(job for job, routine in build.routines.items() if routine.kind == "procedure")
    clauses = handler_clauses(project, job, build.routines[job].packages)
    body = _STORAGE_PROBE.format(package=runtime_package(), schema=str(build.location))
    opening = f"CREATE OR REPLACE PROCEDURE {build.location.name(name)}(PART VARCHAR)"
    return python_routine(f"{opening}\nRETURNS VARCHAR", clauses, body, rights)


def without_network(build: Build) -> Build:
    """The same routines bound to no integration, so that no administrator is needed."""
    routines = dict(build.routines)
    for integration in build.integrations:
        clause = f"\nEXTERNAL_ACCESS_INTEGRATIONS = ({integration.name})"
        for name, routine in routines.items():
            routines[name] = replace(routine, create=routine.create.replace(clause, ""))
    return replace(build, routines=routines, integrations=[], grants=[])
