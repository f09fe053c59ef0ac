"""Runs cases through their jobs' compiled routines, on an engine that is thrown away."""

import gzip
import uuid
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from snoweaver.compiler import compile_project
from snoweaver.compiler.routines.definitions import parameters_of, reached_from
from snoweaver.compiler.routines.temporary import reads_stage, writes_stage
from snoweaver.compiler.sql import location_of
from snoweaver.deploy import Options, make_plan
from snoweaver.errors import JobFailure, TargetError
from snoweaver.operate.calls import call_routine
from snoweaver.operate.tables import read_table
from snoweaver.project import Project
from snoweaver.project.models.variables import to_variable_type
from snoweaver.runtime.errors import JobError
from snoweaver.runtime.stages.stage import Stage, scratch_directory
from snoweaver.session import Session, query, query_if_exists
from snoweaver.testing.environments import CaseEnvironment, Observed
from snoweaver.testing.scripts import CaseError, content_of

# Opens a session on an engine under the project's root. It asks anew for each secret's value.
Connect = Callable[[Callable[[], Project]], AbstractContextManager[Session]]

# The only lines by which a routine on the scratch engine differs from the deployed one.
_EPILOGUE = """

from snoweaver.testing.scratch_engine import HandlerProxy

job = HandlerProxy({key!r}, job)
"""
_environments: dict[str, CaseEnvironment] = {}


class HandlerProxy:
    """Takes the place of a routine's handler, and gives each call the present case's ports."""

    def __init__(self, key: str, compiled: Any) -> None:
        self._key, self._compiled = key, compiled

    def __getattr__(self, name: str) -> Any:
        return partial(_environments[self._key].run_handler, self._compiled, name)


class ScratchEngine(ExitStack):
    def __init__(self, project: Project, jobs: Collection[str], connect: Connect) -> None:
        super().__init__()
        self._project, self._jobs, self._connect = project, jobs, connect
        self._location = location_of(project)
        self._key = uuid.uuid4().hex

    def __enter__(self) -> Self:
        with ExitStack() as opening:
            root = opening.enter_context(scratch_directory())
            self._scratch = replace(self._project, root=root, environment={})
            self._session = opening.enter_context(self._connect(lambda: self._scratch))
            self._stage = Stage(self._session, self._location.name("DATA"), in_procedure=False)
            self._deploy()
            self.push(opening.pop_all())
        return self

    def run(
        self, environment: CaseEnvironment, secrets: Mapping[str, str], *, stage: bool = False
    ) -> None:
        """`secrets` are environment variables. With `stage`, called jobs may read files."""
        job, case = self._project.jobs[environment.job], environment.case
        uses_stage = stage or reads_stage(job) or writes_stage(job) or case.expect.files
        self._scratch = replace(self._scratch, environment=secrets)
        _environments[self._key] = environment
        try:
            if uses_stage:
                self._fill_stage(environment, with_assets=stage or reads_stage(job))
            self._call(environment)
            if job.instance == "procedure":
                self._take_rows(environment.observed)
                self._take_tables(environment.job, environment.observed)
            if uses_stage:
                self._read_stage(environment)
        except (JobError, TargetError) as error:
            raise CaseError(str(error)) from None
        finally:
            del _environments[self._key]

    def _deploy(self) -> None:
        build = compile_project(replace(self._project, pipelines={}, assets={}))
        self._loads = [table for table in build.loads if table.job in self._jobs]
        epilogue = _EPILOGUE.format(key=self._key)
        routines = {
            name: replace(
                routine, create=routine.create.replace(routine.body, routine.body + epilogue)
            )
            for name, routine in build.routines.items()
            if name in self._jobs
        }
        options = Options(diffs=False, administer=True)
        plan = make_plan(self._session, replace(build, routines=routines), options)
        # A routine that cannot be created, as for a missing package, fails only its own cases.
        names = {routine.name: name for name, routine in routines.items()}
        self._refusals: dict[str, str] = {}
        for change in plan.changes:
            try:
                change.apply(self._session)
            except TargetError as error:
                if change.kind not in ("procedure", "function"):
                    raise
                self._refusals[names[change.name]] = str(error)

    def _call(self, environment: CaseEnvironment) -> None:
        if refusal := self._refusals.get(environment.job):
            raise CaseError(refusal)
        job, observed = self._project.jobs[environment.job], environment.observed
        given = {name.lower(): value for name, value in environment.case.args.items()}
        arguments = {
            name: to_variable_type(given[name.lower()], variable.type, variable.scale)
            if name.lower() in given
            else (variable.test_value if variable.has_test_value else variable.default)
            for name, variable in job.variables.items()
        }
        name = self._location.name(environment.job)
        try:
            table = call_routine(self._session, name, job.instance, parameters_of(job), arguments)
        except JobFailure as failure:
            observed.error = str(failure)
            return
        if job.instance == "table_function":
            observed.output = [row["OUTPUT"] for row in table.records() if row["ERROR"] is None]
        else:
            observed.output = table.rows[0][0]

    def _take_rows(self, observed: Observed) -> None:
        """Read RESULTS, STATE and JOB_ROWS, and leave them empty for the next case."""
        results, state = self._location.name("RESULTS"), self._location.name("STATE")
        saved = read_table(self._session, f"SELECT OUTPUT FROM {results} ORDER BY SEQ")
        observed.rows = [output for (output,) in saved.rows]
        kept = read_table(self._session, f"SELECT VALUE FROM {state}")
        cursors = (value.get("cursor") for (value,) in kept.rows if isinstance(value, dict))
        observed.cursor = next(cursors, None)
        statuses = self._location.name("JOB_ROWS")
        sent = read_table(self._session, f"SELECT KEY, STATUS FROM {statuses}")
        observed.each = {row[0]: row[1] for row in sent.rows}
        for name, table in ((results, saved), (state, kept), (statuses, sent)):
            if table.rows:
                query(self._session, f"DELETE FROM {name}")

    def _take_tables(self, job: str, observed: Observed) -> None:
        """Read the job's table and its rejects, and leave none for the next case."""
        session, rejects = self._session, self._location.name("JOB_REJECTS")
        for table in (table for table in self._loads if table.job == job):
            # A run that fails may have made no table.
            if described := query_if_exists(session, f"DESCRIBE TABLE {table.name}"):
                observed.columns = {row["name"]: row["type"] for row in described}
                observed.table = read_table(session, f"SELECT * FROM {table.name}").records()
            rows = read_table(session, f"SELECT RECORD FROM {rejects}").rows
            observed.rejects = [record for (record,) in rows]
        # While a case is recorded, the jobs that it calls load their tables too.
        ran = {job, *reached_from(self._project, job)}
        if names := {table.name for table in self._loads if table.job in ran}:
            query(session, f"DELETE FROM {rejects}")
            for name in names:
                query(session, f"DROP TABLE IF EXISTS {name}")

    def _fill_stage(self, environment: CaseEnvironment, *, with_assets: bool) -> None:
        query(self._session, f"REMOVE @{self._location.name('DATA')}")
        files: dict[str, Path] = dict(self._project.assets) if with_assets else {}
        with scratch_directory() as directory:
            for number, (path, file) in enumerate(environment.case.files.items()):
                files[path] = directory / str(number)
                files[path].write_bytes(content_of(file, self._project.root))
            self._stage.put(files, overwrite=True)

    def _read_stage(self, environment: CaseEnvironment) -> None:
        files = environment.observed.files
        files |= {file.path: None for file in self._stage.files(recursive=True)}
        named = files.keys() & {path.lstrip("/") for path in environment.case.expect.files}
        with scratch_directory() as directory:
            for path, copy in self._stage.get(named, directory).items():
                content = copy.read_bytes()
                is_packed = path.endswith(".gz") and content.startswith(b"\x1f\x8b")
                files[path] = gzip.decompress(content) if is_packed else content
