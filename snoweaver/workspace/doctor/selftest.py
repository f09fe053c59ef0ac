"""Deploys a scratch project to a schema of its own, runs it, and drops the schema."""

import gzip
import io
import json
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from snoweaver.compiler.marks import Mark, digest
from snoweaver.compiler.probes import storage_probe, without_network
from snoweaver.compiler.secrets import SecretObject
from snoweaver.compiler.sql import Location, identifier, quoted
from snoweaver.deploy import Plan
from snoweaver.deploy.findings import Finding, Skipped, examine
from snoweaver.deploy.privileges import Privileges, UnknownPrivileges
from snoweaver.deploy.secrets import without_logging
from snoweaver.errors import JobFailure, TargetError
from snoweaver.session import query, target_errors
from snoweaver.workspace.base import BaseWorkspace
from snoweaver.workspace.doctor import selftest_project as scratch
from snoweaver.workspace.pipelines import PipelineRun, Pipelines
from snoweaver.workspace.stage import StageFiles
from snoweaver.workspace.state import SavedState

Faults = Iterator[str | None]

_RUN_TASKS = "EXECUTE TASK ON ACCOUNT"
_DEFAULTS = [Decimal("1.5"), True, {"a": scratch.AWKWARD_TEXT}, [1]]
_NULLS = (
    "(SELECT NULL::VARCHAR AS W, NULL::NUMBER(38,12) AS A, NULL::BOOLEAN AS F, NULL::OBJECT AS O, "
    "NULL::ARRAY AS T UNION ALL SELECT 'x', 2.5, FALSE, OBJECT_CONSTRUCT('k', 1), "
    "ARRAY_CONSTRUCT(2)) given"
)
_COLUMNS = "given.W, given.A, given.F, given.O, given.T"
_NULL_ROWS = [["x", Decimal("2.5"), False, {"k": 1}, [2]], [None] * 5]


def run_selftest(workspace: BaseWorkspace) -> Iterator[Finding]:
    """It needs a schema of its own, or the project's streams would deliver the test's rows."""
    session, target = workspace.session, workspace.project.target
    privileges = Privileges(session, workspace.build)
    location = Location(target.database, f"SNOWEAVER_SELFTEST_{uuid4().hex[:8].upper()}")
    try:
        query(session, f"CREATE SCHEMA {location}")
    except TargetError as error:
        needs = (f"CREATE SCHEMA ON DATABASE {identifier(target.database)}", _RUN_TASKS)
        grants = " ".join(f"GRANT {need} TO ROLE {privileges.role};" for need in needs)
        fix = f"Have an administrator run: {grants}"
        yield Finding("scratch schema", "failed", f"{error}\n{fix}")
        return
    try:
        with TemporaryDirectory(prefix="snoweaver-") as folder:
            warehouse = privileges.warehouse and quoted(privileges.warehouse)
            scratch.write_project(Path(folder), target, location.schema, warehouse)
            project = BaseWorkspace(folder, target.name)
            # It borrows the session, so it is never closed.
            project.session = session
            yield from _SelfTest(project, privileges).findings()
    finally:
        cleanup = _drop(workspace, location)
    yield cleanup


def _drop(workspace: BaseWorkspace, location: Location) -> Finding:
    try:
        query(workspace.session, f"DROP SCHEMA IF EXISTS {location}")
    except TargetError as error:
        return Finding("clean-up", "failed", f"{error}\nRun: DROP SCHEMA {location};")
    # CREATE SCHEMA moved the session there.
    with suppress(TargetError):
        query(workspace.session, f"USE SCHEMA {workspace.location}")
    return Finding("clean-up", "ok", f"dropped {location}")


def _differs(what: str, found: Any, expected: Any) -> str | None:
    if found == expected:
        return None
    return f"{what} gave {found!r} instead of {expected!r}. Please report this as a bug."


class _SelfTest:
    def __init__(self, project: BaseWorkspace, privileges: Privileges) -> None:
        self._project, self._privileges = project, privileges
        self._name = project.location.name

    def findings(self) -> Iterator[Finding]:
        deployed = examine("deploy", self._deploy)
        yield deployed
        checks: dict[str, Callable[[], Faults]] = {
            "second plan": self._second_plan,
            "procedure": self._procedure,
            "function": self._function,
            "table function": self._table_function,
            "batches": self._batches,
            "errors": self._errors,
            "result cache": self._result_cache,
            "call_proc": self._call_proc,
            "RESULTS": self._results,
            "load": self._load,
            "for_each": self._for_each,
            "transactions": self._transactions,
            "JOB_RUNS": self._job_runs,
            "STATE": self._state,
            "stage": self._stage,
            "reading grants": self._reading_grants,
            "new signature": self._new_signature,
            "query history": self._query_history,
            "tasks": self._tasks,
        }
        if deployed.status == "ok":
            yield from (examine(name, check) for name, check in checks.items())

    def _column(self, statement: str) -> list[Any]:
        return [row[0] for row in self._project.sql(statement).rows]

    def _plan(self, *, check_access: bool) -> Plan:
        project = self._project
        project.reload()
        project.build = without_network(project.build)
        return project.plan(diffs=False, check_access=check_access)

    def _deploy(self) -> list[str]:
        # Access is checked later, so that misread grants fail one check and not all of them.
        self._project.apply(self._plan(check_access=False))
        return []

    def _second_plan(self) -> Faults:
        changes = self._project.plan(diffs=False).changes
        yield _differs("A plan after the deploy", [change.name for change in changes], [])

    def _procedure(self) -> Faults:
        name = self._name("as_procedure")
        yield _differs("Defaults", self._column(f"CALL {name}('x')"), [["x", *_DEFAULTS]])
        named = self._column(f"CALL {name}(word => NULL, amount => 2)")
        yield _differs("Named arguments", named, [[None, 2, *_DEFAULTS[1:]]])
        bound = self._project.call("as_procedure", {"word": scratch.AWKWARD_TEXT})
        yield _differs("Bound arguments", bound, [scratch.AWKWARD_TEXT, *_DEFAULTS])

    def _function(self) -> Faults:
        name = self._name("as_function")
        yield _differs("Defaults", self._column(f"SELECT {name}('x')"), [["x", *_DEFAULTS]])
        rows = self._column(f"SELECT {name}({_COLUMNS}) FROM {_NULLS} ORDER BY given.W NULLS LAST")
        yield _differs("NULL arguments", rows, _NULL_ROWS)

    def _table_function(self) -> Faults:
        name = self._name("as_table")
        rows = self._column(f"SELECT OUTPUT FROM TABLE({name}('x'))")
        yield _differs("Defaults", rows, [["x", *_DEFAULTS]])
        yield _differs("NULL arguments", self._joined("OUTPUT", name), _NULL_ROWS)

    def _joined(self, column: str, function: str) -> list[Any]:
        return self._column(
            f"SELECT made.{column} FROM {_NULLS}, TABLE({function}({_COLUMNS})) made "
            "ORDER BY given.W NULLS LAST"
        )

    def _batches(self) -> Faults:
        call = f"{self._name('batched_function')}({_COLUMNS})"
        # These rows are meant to fail, so nobody should be warned of it.
        with without_logging():
            errors = self._joined("ERROR", self._name("batched_table"))
            nulls = self._column(f"SELECT {call} IS NULL FROM {_NULLS}")
        arguments = [_arguments_in(str(error)) for error in errors]
        yield _differs("A batch's arguments", arguments, _NULL_ROWS)
        yield _differs("IS NULL of a batch's failed rows", nulls, [True, True])

    def _errors(self) -> Faults:
        try:
            message = f"the value {self._project.call('failing')}"
        except JobFailure as failure:
            message = str(failure)
        is_clean = "as planned" in message and "Traceback" not in message
        yield None if is_clean else _differs("A failing job", message, "its own message")

    def _result_cache(self) -> Faults:
        statement = f"SELECT {self._name('changing')}()"
        if self._column(statement) == self._column(statement):
            yield "A function's second call came from a cache. Please report this as a bug."

    def _call_proc(self) -> Faults:
        expected = ["19.99", '{"a":[1.5]}', "null", '[null,2.5,false,{"k":1},[1]]']
        yield _differs("Results as text", self._project.call("calling"), expected)
        callers = f"SELECT CALLING_JOB FROM {self._name('JOB_RUNS')} WHERE JOB = 'as_json'"
        yield _differs("CALLING_JOB", self._column(callers), ["calling"] * 3)

    def _transactions(self) -> Faults:
        """A job's writes must outlast the rollback, whatever its caller's session is set to."""
        session = self._project.session
        settings = "ALTER SESSION SET AUTOCOMMIT = FALSE TIMESTAMP_INPUT_FORMAT = 'DD/MM/YYYY'"
        for case, opening in {"inside BEGIN": "BEGIN", "with AUTOCOMMIT off": settings}.items():
            query(session, opening)
            try:
                self._project.call("saving", {"word": case})
            finally:
                query(session, "ROLLBACK")
                query(session, "ALTER SESSION SET AUTOCOMMIT = TRUE")
                query(session, "ALTER SESSION UNSET TIMESTAMP_INPUT_FORMAT")
            yield _differs(f"RESULTS {case}", self._saved()[-1:], [case])
            yield _differs(f"JOB_RUNS {case}", self._last_run("ARGUMENTS"), [{"word": case}])

    def _last_run(self, column: str, job: str = "saving") -> list[Any]:
        return self._column(
            f"SELECT {column} FROM {self._name('JOB_RUNS')} WHERE JOB = '{job}' "
            "ORDER BY START_TIME DESC LIMIT 1"
        )

    def _job_runs(self) -> Faults:
        self._project.call("saving", {"word": scratch.AWKWARD_TEXT})
        logged = self._last_run("ARGUMENTS")
        yield _differs("A run's arguments", logged, [{"word": scratch.AWKWARD_TEXT}])
        yield _differs("A failed run", self._last_run("ERROR", "failing"), ["output: as planned"])
        try:
            message = str(self._column(f"CALL {self._name('CHECK_JOBS')}()"))
        except JobFailure as failure:
            message = str(failure)
        named = [fault for fault in ("failing is failing", "stale is stale") if fault in message]
        yield None if len(named) == 2 else _differs("CHECK_JOBS", message, "two faults")

    def _saved(self) -> list[Any]:
        return self._column(f"SELECT OUTPUT FROM {self._name('RESULTS')} ORDER BY START_TIME")

    def _results(self) -> Faults:
        self._project.call("saving", {"word": scratch.AWKWARD_TEXT})
        self._project.call("nesting")
        yield _differs("RESULTS", self._saved(), [scratch.AWKWARD_TEXT, "nested"])

    def _load(self) -> Faults:
        """The job's DDL must not commit the caller's transaction, and must survive its rollback."""
        project, table = self._project, self._name("loaded")
        query(project.session, "BEGIN")
        try:
            *_, summary = (project.call("loading", {"text": json.dumps(r)}) for r in scratch.LOADS)
        finally:
            query(project.session, "ROLLBACK")
        counts = [summary[count] for count in ("inserted", "updated", "deleted", "rejected")]
        yield _differs("A merge's counts", counts, [1, 1, 1, 1])
        columns = "ID, N, MIXED, NOTE, EMPTY, TAGS, TO_VARCHAR(OPENS, 'HH24:MI:SS'), \"AT\""
        rows = project.sql(f"SELECT {columns} FROM {table} ORDER BY ID").rows
        first, moment = scratch.LOADS[0][0], datetime(2026, 1, 31, 8, 0, 0, 250_000, UTC)
        expected = [
            [1, 10, 2, first["note"], "", [{"a": Decimal("1.5")}], "09:30:15", moment],
            [2, Decimal("0.5"), {}, *[None] * 5],
            [4, *[None] * 7],
        ]
        yield _differs("The loaded table", list(map(list, rows)), expected)
        rejects = self._column(f"SELECT RECORD FROM {self._name('JOB_REJECTS')}")
        yield _differs("JOB_REJECTS", rejects, [{"n": 1}])
        # A commit describes its table, which must not end the transaction as other DDL would.
        for statement in ("BEGIN", f"DELETE FROM {table}", f"DESCRIBE TABLE {table}", "ROLLBACK"):
            query(project.session, statement)
        kept = self._column(f"SELECT COUNT(*) FROM {table}")
        yield _differs("A rollback after DESCRIBE", kept, [len(expected)])
        spool = f"@{self._name('JOB_SPOOL')}"
        yield _differs("The purged spool", self._column(f"LIST {spool}"), [])
        # A later page can bring a column that the lines before it lack.
        with target_errors():
            lines = io.BytesIO(gzip.compress(b"1\n2,3\n"))
            project.session.file.put_stream(lines, f"{spool}/short.csv.gz", auto_compress=False)
        cells = self._column(f"SELECT $2 FROM '{spool}/short' ORDER BY $1")
        yield _differs("A staged line's missing cell", cells, [None, "3"])

    def _for_each(self) -> Faults:
        """Each try fails in the pre-hook, whose error shows the row."""
        seen = 'TO_TIMESTAMP_NTZ(86400) AS SEEN, ARRAY_CONSTRUCT(1) AS "FROM"'
        # Neither wider numbers nor a new column of NULLs is a change, but a new value is.
        for columns, attempts in (
            (f"7 AS ID, 2 AS N, {seen}", 1),
            (f"NULL::DATE AS DAY, 7::NUMBER(9,2) AS ID, 2::NUMBER(9,2) AS N, {seen}", 2),
            (f"7 AS ID, 3 AS N, {seen}", 1),
        ):
            table = self._name("each_source")
            query(self._project.session, f"CREATE OR REPLACE TABLE {table} AS SELECT {columns}")
            with suppress(JobFailure):
                self._project.call("each")
            rows = self._project.rows("each").read().rows
            expected = [['["7","1970-01-02 00:00:00.000000"]', "failed", attempts]]
            yield _differs("JOB_ROWS", [list(row[:3]) for row in rows], expected)
        retried = self._project.rows("each").retry(["failed"], [rows[0][0]])
        yield _differs("rows --retry", retried, 1)
        shown = [json.loads(row[3][row[3].index("{") :]) for row in rows]
        yield _differs(
            "A row", shown, [{"id": 7, "n": 3, "seen": "1970-01-02T00:00:00", "from": [1]}]
        )

    def _probe(self, part: str, rights: str = "OWNER") -> Any:
        project = self._project
        query(project.session, storage_probe(project.project, project.build, "probe", rights))
        return self._column(f"CALL {self._name('probe')}('{part}')")[0]

    def _state(self) -> Faults:
        yield _differs("Saving state", self._probe("state"), "second kept")
        state = SavedState(self._project)
        state.write("probe", "by hand", {"n": 1})
        yield _differs("Setting and resetting state", state.reset("probe"), 3)

    def _stage(self) -> Faults:
        project = self._project
        copy = project.root / "copy"
        StageFiles(project).get(scratch.ASSET_PATH, copy, overwrite=True)
        yield _differs("A download", copy.read_text("utf-8"), scratch.ASSET)
        yield _differs("A procedure's file calls", self._probe("stage"), "new old old 3")
        left = self._probe("remove", "CALLER")
        yield _differs("Removing one file", left, "probe/a b.csv.bak probe/other.csv")

    def _reading_grants(self) -> Faults:
        scratch.write(self._project.root, "jobs/superseded.yml", scratch.SUPERSEDING)
        plan = self._plan(check_access=True)
        yield _differs("Checking the role that owns everything", plan.blockers + plan.notes, [])

    def _new_signature(self) -> Faults:
        session, name = self._project.session, self._name("superseded")
        # No other role can enter the scratch schema.
        query(session, f"GRANT USAGE ON PROCEDURE {name}(VARCHAR) TO ROLE PUBLIC")
        scratch.write(self._project.root, "jobs/superseded.yml", scratch.SUPERSEDING)
        yield from self._deploy()
        signature = f"{name}(VARCHAR, NUMBER, BOOLEAN, OBJECT, ARRAY)"
        grants = query(session, f"SHOW GRANTS ON PROCEDURE {signature}")
        yield _differs("Keeping a grant", any(g["grantee_name"] == "PUBLIC" for g in grants), True)
        yield from self._second_plan()

    def _query_history(self) -> Faults:
        project, canary = self._project, uuid4().hex
        if project.is_local:
            raise Skipped("The local engine keeps no history.")
        mark = Mark("selftest", digest())
        secret = SecretObject("", self._name("canary"), "generic_string", None, True, False, mark)
        query(project.session, secret.create(canary))
        query(project.session, secret.alter(canary))
        source = f"{identifier(project.location.database)}.INFORMATION_SCHEMA"
        texts = self._column(f"SELECT QUERY_TEXT FROM TABLE({source}.QUERY_HISTORY_BY_SESSION())")
        if not any(secret.full_name in text for text in texts):
            raise Skipped("The history does not list the test's statements yet.")
        if any(canary in text for text in texts):
            yield "The history shows secrets' values. Create secrets elsewhere, and use `object`."

    def _tasks(self) -> Faults:
        project = self._project
        with suppress(UnknownPrivileges):
            if not project.is_local and not self._privileges.holds("EXECUTE TASK", "ACCOUNT"):
                role = self._privileges.role
                raise Skipped(f"It needs: GRANT {_RUN_TASKS} TO ROLE {role};")
        run = yield from self._run_pipeline("chain", scratch.CHAIN)
        yield from self._second_plan()
        yield from (f"The task {task.name} failed: {task.error}" for task in run.failures)
        expected = ["from a task, a query, a block and NULL"]
        yield _differs("Tasks that pass a value on", self._saved()[-1:], expected)
        yield _differs("CALLING_TASK", self._last_run("CALLING_TASK"), ["CHAIN$LAST"])
        yield _differs("PIPELINE_RUN_ID", self._last_run("PIPELINE_RUN_ID"), [run.id])

        run = yield from self._run_pipeline("alert", scratch.FAILING_HANDLER)
        states = [task.state for task in run.tasks]
        yield _differs("A task and its handlers", states, ["failed", "failed", "succeeded"])
        expected = ["ALERT$FIRST: failing: output: as planned"]
        yield _differs("error() in on_failure", self._saved()[-1:], expected)

        run = yield from self._run_pipeline("branching", scratch.BRANCHING)
        states = [task.state for task in run.tasks]
        yield _differs("Tasks with run_if", states, ["failed", "skipped", "succeeded"])

    def _run_pipeline(
        self, name: str, settings: object
    ) -> Generator[str | None, None, PipelineRun]:
        scratch.write(self._project.root, f"pipelines/{name}.yml", settings)
        yield from self._deploy()
        pipelines = Pipelines(self._project)
        return pipelines.wait(name, pipelines.start(name))


def _arguments_in(error: str) -> Any:
    try:
        return json.JSONDecoder(parse_float=Decimal).raw_decode(error.partition("got ")[2])[0]
    except ValueError:
        return error
