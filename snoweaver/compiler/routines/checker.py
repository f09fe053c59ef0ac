"""The procedure CHECK_JOBS."""

from snoweaver.compiler import marks
from snoweaver.compiler.routines import health
from snoweaver.compiler.routines.bodies import carried_source, escaped
from snoweaver.compiler.routines.statements import Routine, python_clauses, python_routine
from snoweaver.compiler.sql import location_of, string
from snoweaver.project import Project
from snoweaver.runtime import errors

NAME = "CHECK_JOBS"

_PACKAGES = ("snowflake-snowpark-python",)
_DESCRIPTION = "Fails, naming the jobs that are failing or stale"


def compile_checker(project: Project) -> Routine | None:
    """None if a job has the name."""
    if NAME in map(str.upper, project.job_files):
        return None
    location = location_of(project)
    entry = f"def handler(session):\n    return check_jobs(session, {str(location)!a})\n"
    body = f"\n{carried_source(errors, marks, health)}\n\n{escaped(entry)}"
    clauses = python_clauses(project.target, _PACKAGES)
    mark = marks.Mark(project.name, marks.digest(*clauses.values(), body))
    clauses |= {"HANDLER": "'handler'", "COMMENT": string(mark.comment(_DESCRIPTION))}
    opening = f"CREATE OR REPLACE PROCEDURE {location.name(NAME)}()\nCOPY GRANTS\nRETURNS VARCHAR"
    return Routine(
        kind="procedure",
        name=NAME,
        argument_types=(),
        required=0,
        signature=f"{NAME}() RETURNS VARCHAR",
        packages=_PACKAGES,
        rights="OWNER",
        body=body,
        mark=mark,
        create=python_routine(opening, clauses, body, "OWNER"),
    )
