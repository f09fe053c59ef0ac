"""The SQL that each task runs."""

import re
from collections.abc import Mapping
from typing import Any

from snoweaver.compiler.pipelines.handlers import report_progress
from snoweaver.compiler.pipelines.names import FINALIZER, member_name
from snoweaver.compiler.pipelines.scripting import TEXT_VARIABLE, block, if_then, lines
from snoweaver.compiler.pipelines.user_sql import ERROR_VARIABLE, write_sql
from snoweaver.compiler.routines.definitions import returns_text
from snoweaver.compiler.sql import CALL_FORMS, identifier, literal, location_of, string
from snoweaver.project import Project
from snoweaver.project.pipelines.sql_text import Sql
from snoweaver.project.pipelines.work import Work

# A job's own message, without the traceback that Snowflake puts around it.
_CAUSE = """\
IFF(CONTAINS(ERROR_MESSAGE, 'JobError: '),
        SPLIT_PART(SPLIT_PART(ERROR_MESSAGE, 'JobError: ', -1), '\\n in function ', 1),
        COALESCE(ERROR_MESSAGE, STATE))"""
# A retry stays in its run's group, so only each task's latest attempt counts.
_FIND_ERRORS = f"""\
SELECT NULLIF(LISTAGG(NAME || ': ' || {_CAUSE}, '\\n')
      WITHIN GROUP (ORDER BY NAME), '') INTO :{ERROR_VARIABLE}
    FROM (
      SELECT NAME, STATE, ERROR_MESSAGE
      FROM TABLE({{database}}.INFORMATION_SCHEMA.TASK_HISTORY(
        ROOT_TASK_ID => :snoweaver_root, RESULT_LIMIT => 10000))
      WHERE GRAPH_RUN_GROUP_ID = :snoweaver_run AND NAME <> {{finalizer}}
      QUALIFY ROW_NUMBER() OVER (PARTITION BY NAME ORDER BY ATTEMPT_NUMBER DESC) = 1
    )
    WHERE STATE IN ('FAILED', 'FAILED_AND_AUTO_SUSPENDED', 'CANCELLED')"""
_FIND_RUN = """\
SELECT SYSTEM$TASK_RUNTIME_INFO('CURRENT_ROOT_TASK_UUID'),
      SYSTEM$TASK_RUNTIME_INFO('CURRENT_TASK_GRAPH_RUN_GROUP_ID')
    INTO :snoweaver_root, :snoweaver_run"""


def task_body(project: Project, pipeline: str, task: str, work: Work) -> str:
    writer = _TaskSqlWriter(project, pipeline, task)
    statements = work.write(writer)
    if writer.sets_output:
        return _setting_output(statements, writer.result_type)
    is_block = work.has_return or any(sql.opens_block for sql in work.user_sql)
    return block({}, statements) if is_block or len(statements) > 1 else statements[0]


def finalizer_body(project: Project, pipeline: str, handlers: Mapping[str, Work]) -> str:
    """A graph has one finalizer, so both handlers share it."""
    on_failure, always = handlers.get("on_failure"), handlers.get(FINALIZER)
    if always and not on_failure and not _reads_error(always):
        return task_body(project, pipeline, FINALIZER, always)
    find_errors = _FIND_ERRORS.format(
        database=identifier(project.target.database),
        finalizer=string(member_name(pipeline, FINALIZER)),
    )
    steps = [_FIND_RUN, find_errors]
    if on_failure:
        handler = on_failure.write(_TaskSqlWriter(project, pipeline, "on_failure"))
        steps.append(if_then(f"{ERROR_VARIABLE} IS NOT NULL", handler, depth=2))
    last = always.write(_TaskSqlWriter(project, pipeline, FINALIZER)) if always else []
    # The rollback keeps `finally` out of a transaction that `on_failure` left open.
    recovery = ["ROLLBACK", *last]
    if on_failure and always:
        # A RETURN would end the task before the RAISE, unless it has a block of its own to end.
        closing = (
            [finalizer_body(project, pipeline, {FINALIZER: always})] if always.has_return else last
        )
        recovery = [
            "ROLLBACK",
            report_progress("on_failure failed"),
            *closing,
            report_progress("on_failure failed, finally succeeded"),
        ]
        last.insert(0, report_progress("on_failure succeeded"))
    guarded = (
        f"BEGIN\n{lines(steps, 2)}  EXCEPTION WHEN OTHER THEN\n"
        f"{lines([*recovery, 'RAISE'], 2)}  END"
    )
    variables = dict.fromkeys(("snoweaver_root", "snoweaver_run", ERROR_VARIABLE), TEXT_VARIABLE)
    return block(variables, [guarded, *last])


class _TaskSqlWriter:
    def __init__(self, project: Project, pipeline: str, task: str) -> None:
        self._project, self._pipeline = project, pipeline
        self.sets_output = task in project.pipelines[pipeline].producers
        self.bundle_name = location_of(project).name(member_name(pipeline, task))
        self.result_type = "VARCHAR"

    def value(self, value: Any) -> str:
        if not isinstance(value, Sql):
            return literal(value)
        if not (self.sets_output and (parts := value.split_at_return())):
            return write_sql(value, self._pipeline)
        # A RETURN ends the whole body, so the output is set just before it.
        before, returned = (write_sql(part, self._pipeline) for part in parts)
        steps = [_assignment(returned.strip()), _set_return_value(depth=2), "RETURN snoweaver_text"]
        return f"{before}BEGIN\n{lines(steps, 2)}  END"

    def call(self, job: str, arguments: Mapping[str, Any]) -> str:
        model = self._project.jobs[job]
        self.result_type = "VARCHAR" if returns_text(model) else "VARIANT"
        if any(identifier(name).startswith('"') for name in arguments):
            # Snowflake cannot name an argument that is a reserved word.
            defaults = {name: each.default for name, each in model.variables.items()}
            written = [self._argument(value) for value in {**defaults, **arguments}.values()]
        else:
            written = [f"{identifier(key)} => {self._argument(v)}" for key, v in arguments.items()]
        routine = f"{location_of(self._project).name(job)}({', '.join(written)})"
        return CALL_FORMS[model.instance].format(routine)

    def _argument(self, value: Any) -> str:
        is_query = isinstance(value, Sql) and value.tokens[0] in ("SELECT", "WITH")
        return f"({self.value(value)})" if is_query else self.value(value)


def _setting_output(statements: list[str], result_type: str) -> str:
    """An owner's-rights procedure may not set a task's return value, so the task does."""
    *steps, last = statements
    variables = {"snoweaver_text": TEXT_VARIABLE}
    if re.match(r"[(\s]*(?:SELECT|WITH)\b", last, re.IGNORECASE):
        steps.append(_assignment(last))
    elif not re.match(r"CALL\b|EXECUTE CODE BUNDLE\b", last, re.IGNORECASE):
        return block(variables, statements)
    elif result_type == "VARIANT":
        variables["snoweaver_result"] = "VARIANT DEFAULT NULL"
        steps += [f"{last} INTO :snoweaver_result", _assignment("snoweaver_result")]
    else:
        steps.append(f"{last} INTO :snoweaver_text")
    return block(variables, [*steps, _set_return_value()])


def _assignment(value: str) -> str:
    """Not SELECT ... INTO, which refuses a subquery in its select list."""
    return f"snoweaver_text := ({value})::VARCHAR"


def _set_return_value(depth: int = 1) -> str:
    call = "CALL SYSTEM$SET_RETURN_VALUE(:snoweaver_text)"
    return if_then("snoweaver_text IS NOT NULL", [call], depth)


def _reads_error(work: Work) -> bool:
    return any(lookup.function == "error" for sql in work.user_sql for lookup in sql.lookups)
