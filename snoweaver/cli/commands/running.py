"""Commands that run what is deployed: sql, call and results."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from snoweaver.cli.display.jobs import report_stored_names
from snoweaver.cli.display.output import Format, RowFormat, print_table, print_value, say
from snoweaver.cli.display.progress import working
from snoweaver.cli.options import (
    FormatOption,
    JobArgument,
    ProjectOption,
    RowFormatOption,
    TargetOption,
    ValuesArgument,
    named_values,
    open_workspace,
    optional_job,
    read_input,
)
from snoweaver.errors import UsageError

_RESULTS_SHOWN = 20
_RESULT_SUMMARY = ("JOB", "START_TIME", "SEQ", "OUTPUT")


def sql(
    statements: Annotated[
        str | None, typer.Argument(metavar="[STATEMENTS]", help="SQL, separated by semicolons.")
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--file", "-f", metavar="FILE", help="Read the SQL from a file.")
    ] = None,
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: RowFormatOption = RowFormat.TABLE,
) -> None:
    """Run SQL from the command line, a file or a pipe, or open a prompt.

    Semicolons split statements, so wrap a BEGIN ... END block in EXECUTE IMMEDIATE $$ ... $$.
    """
    if statements is not None and file:
        raise UsageError("Give statements or --file, not both.")
    if file or (statements is None and not sys.stdin.isatty()):
        statements = read_input(file)
    with open_workspace(project, target) as workspace:
        if statements is None:
            from snoweaver.cli.prompt import run_prompt

            run_prompt(workspace, output_format)
        else:
            from snoweaver.cli.display.scripts import print_script

            print_script(workspace, statements, output_format)


def call(
    job: JobArgument,
    values: ValuesArgument = None,
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Call a job, whether it is a procedure, a function or a table function."""
    from snoweaver.workspace import Table

    with open_workspace(project, target) as workspace, working(f"Calling {job}"):
        returned = workspace.call(job, named_values(values))
    (print_table if isinstance(returned, Table) else print_value)(returned, output_format)


def results(
    job: Annotated[str | None, optional_job("Only this job's.")] = None,
    scope: Annotated[str | None, typer.Option(help="Only this scope's.")] = None,
    run: Annotated[str | None, typer.Option(metavar="RUN_ID", help="Only this run's.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, help=f"Default: {_RESULTS_SHOWN} rows in a table, and all otherwise."),
    ] = None,
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: RowFormatOption = RowFormat.TABLE,
) -> None:
    """Show saved rows, the newest run first."""
    from snoweaver.workspace import Table
    from snoweaver.workspace.browsing import RESULTS, RowFilter

    with open_workspace(project, target, tolerant=True) as workspace:
        stored = job and workspace.project.stored_name(job)
        wanted = RowFilter({"job": stored, "scope": scope, "run": run})
        workspace.ready()
        table = workspace.table(RESULTS)
        total = table.count(wanted)
        if job and not total:
            # A removed job may still have rows, so an unknown name is an error only without any.
            workspace.project.job_name(job)
        report_stored_names(workspace.project, job)
        if output_format is not RowFormat.TABLE:
            print_table(table.read(wanted, limit), output_format)
            return
        saved = table.read(wanted, limit or _RESULTS_SHOWN).records()
    print_table(Table(_RESULT_SUMMARY, [[row[key] for key in _RESULT_SUMMARY] for row in saved]))
    if total > len(saved):
        say(f"{len(saved):,} of {total:,} rows. --limit shows more, --format json every column.")
