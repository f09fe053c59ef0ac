"""A project opened on one target. Each area of the API works through one of these."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from snoweaver.compiler import Build, compile_project
from snoweaver.compiler.routines.definitions import define, parameters_of
from snoweaver.compiler.sql import Location, location_of
from snoweaver.deploy import Change, Options, Plan, make_plan
from snoweaver.errors import Problem, ProjectError, UsageError
from snoweaver.operate.calls import call_routine
from snoweaver.operate.job_rows import JobRows
from snoweaver.operate.table_browser import TableBrowser
from snoweaver.operate.tables import Table, read_table
from snoweaver.project import Project, find_root, inspect_project, load_project
from snoweaver.project.checks.for_each_rules import for_each_of
from snoweaver.project.settings.targets import LOCAL
from snoweaver.project.wording import describe
from snoweaver.session import Session
from snoweaver.sql_lexer import split_statements
from snoweaver.testing.offline import OfflineRun
from snoweaver.workspace.arguments import job_arguments
from snoweaver.workspace.browsing import RESULTS, table_sources
from snoweaver.workspace.builds import write_build, write_dcm_project
from snoweaver.workspace.targets import (
    LOCAL_DIRECTORY,
    account_session,
    close_session,
    empty_local_session,
    local_session,
    open_engine,
)

if TYPE_CHECKING:
    from snoweaver.local import Engine


class BaseWorkspace:
    """Nothing is read or connected until it is needed. Use one from one thread at a time.

    `notify` gets messages for a person. With `tolerant`, broken files are left out of the project
    rather than raised, and listed in `project.problems`.
    """

    def __init__(
        self,
        directory: Path | str = ".",
        target: str = LOCAL,
        *,
        tolerant: bool = False,
        notify: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.root = find_root(Path(directory))
        self.target = target
        self._tolerant = tolerant
        self.notify = notify
        self._is_ready = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if "session" in self.__dict__:
            close_session(self.__dict__.pop("session"))
        if "engine" in self.__dict__:
            self.__dict__.pop("engine").close()

    def reload(self) -> None:
        """Read the project's files again when they are next needed."""
        self.__dict__.pop("project", None)
        self.__dict__.pop("build", None)
        self._is_ready = False

    @cached_property
    def project(self) -> Project:
        return (inspect_project if self._tolerant else load_project)(self.root, self.target)

    @cached_property
    def build(self) -> Build:
        return compile_project(self.project)

    @property
    def location(self) -> Location:
        return location_of(self.project)

    @property
    def is_local(self) -> bool:
        return self.project.target.name == LOCAL

    @cached_property
    def engine(self) -> "Engine":
        if not self.is_local:
            raise UsageError("Only the target `local` has an engine.")
        waiting = "Another command is using the local database. Waiting for it to finish."
        return open_engine(lambda: self.project, lambda: self.notify(waiting))

    @cached_property
    def session(self) -> Session:
        if self.is_local:
            return local_session(self.engine, self.project)
        return account_session(self.project)

    def ready(self) -> Session:
        """The session, to run things on. On `local`, what changed is deployed first."""
        if self.is_local and not self._is_ready and (count := len(self.deploy().changes)):
            self.notify(f"Deployed {count} change{'s' * (count > 1)} to local.")
        return self.session

    def check(self) -> tuple[list[Problem], list[Problem]]:
        """The project's errors and its warnings."""
        try:
            # Some limits show only once a job is compiled.
            _ = self.build
        except ProjectError as error:
            return error.problems, []
        return self.project.problems, self.project.warnings

    def write_build(self, directory: Path) -> list[Path]:
        return write_build(self.build, directory, self.root, self.notify)

    def write_dcm_project(self, directory: Path) -> list[Path]:
        """For this target or, on `local`, for every account."""
        if self.project.problems:
            # DCM would drop the objects of a broken file.
            raise ProjectError(self.project.problems)
        names = self.project.target_names if self.is_local else [self.target]
        builds = [compile_project(load_project(self.root, name)) for name in names if name != LOCAL]
        return write_dcm_project(builds, directory, self.root, self.notify)

    def plan(self, *, prune: bool = False, diffs: bool = True, check_access: bool = True) -> Plan:
        if prune and self.project.problems:
            # A broken file's objects would look like leftovers.
            raise ProjectError(self.project.problems)
        build = self.build
        options = Options(prune, diffs, administer=self.is_local, check_access=check_access)
        is_unused = "session" not in self.__dict__ and not (self.root / LOCAL_DIRECTORY).exists()
        if self.is_local and is_unused:
            with empty_local_session(self.project) as session:
                return make_plan(session, build, options)
        return make_plan(self.session, build, options)

    def apply(self, plan: Plan, on_change: Callable[[Change], None] | None = None) -> None:
        plan.apply(self.session, on_change)
        self._is_ready = True

    def deploy(self, *, prune: bool = False) -> Plan:
        # Open the session first, or a first plan for `local` would start a scratch engine too.
        _ = self.build, self.session
        plan = self.plan(prune=prune, diffs=False)
        self.apply(plan)
        return plan

    def run_script(self, script: str) -> Iterator[Table]:
        """Run statements one by one, and give each one's rows."""
        statements = split_statements(script)
        if not statements:
            raise UsageError("There is no SQL statement to run.")
        session = self.ready()
        for statement in statements:
            yield read_table(session, statement)

    def sql(self, script: str) -> Table:
        """Run statements, and give the last one's rows."""
        *_, last = self.run_script(script)
        return last

    def table(self, name: str) -> TableBrowser:
        """A reader of one of the tables that jobs write. It deploys nothing."""
        if not (source := table_sources(self.project).get(name)):
            raise UsageError(f"No job writes to a table {describe(name)}.")
        return TableBrowser(self.session, source)

    def rows(self, job: str) -> JobRows:
        """The rows that a `for_each` job has sent."""
        name, model = self.project.job(job)
        if not for_each_of(model):
            raise UsageError(f"{name} has no `for_each`, so it has no rows. Try `results {name}`.")
        return JobRows(self.ready(), self.location, model.stored_name(name))

    def is_deployed(self) -> bool:
        """Whether the target has had a first deploy."""
        return bool(self.table(RESULTS).types)

    def call(self, job: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """A procedure's or function's value, or a table function's `Table`."""
        name, model = self.project.job(job)
        values = job_arguments(name, model, arguments or {})
        table = call_routine(
            self.ready(), self.location.name(name), model.instance, parameters_of(model), values
        )
        return table if model.instance == "table_function" else table.rows[0][0]

    def preview(
        self,
        job: str,
        arguments: Mapping[str, Any] | None = None,
        calls: Mapping[str, str] | None = None,
    ) -> dict[str, Any]:
        """What a job would send, from its test values unless others are given.

        `calls` gives, by job, the text that `call_proc` should seem to return.
        """
        name, model = self.project.job(job)
        values = job_arguments(name, model, arguments or {}, use_test_values=True)
        results = {self.project.job_name(callee): text for callee, text in (calls or {}).items()}
        offline = OfflineRun(define(self.project, name), values, results)
        with offline.reporting():
            request = offline.job.preview(offline.run)
        return request | ({"calls": offline.calls} if offline.calls else {})


class Area:
    """One area of the API, such as `workspace.pipelines`. It keeps no state of its own."""

    def __init__(self, workspace: BaseWorkspace) -> None:
        self._workspace = workspace
