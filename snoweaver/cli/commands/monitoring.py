"""Commands that say how things have been running: runs and status."""

from typing import Annotated, Literal

import typer

from snoweaver.cli.display.output import Format, RowFormat, print_table
from snoweaver.cli.options import (
    FormatOption,
    ProjectOption,
    RowFormatOption,
    TargetOption,
    open_workspace,
    optional_job,
)
from snoweaver.errors import ProjectError, TargetError

_RUNS_SHOWN = 20


def runs(
    job: Annotated[str | None, optional_job("Only this job's.")] = None,
    status: Annotated[
        Literal["running", "succeeded", "failed"] | None,
        typer.Option(case_sensitive=False, help="Only those with this status."),
    ] = None,
    limit: Annotated[
        int, typer.Option(min=1, max=10**9, help="The most runs to show.")
    ] = _RUNS_SHOWN,
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: RowFormatOption = RowFormat.TABLE,
) -> None:
    """Show the latest calls of procedure jobs, with their counts and errors."""
    from snoweaver.cli.display.monitoring import print_job_runs

    with open_workspace(project, target, tolerant=True) as workspace:
        table = workspace.monitor.runs(job, status=status, limit=limit)
    if output_format is RowFormat.TABLE:
        print_job_runs(table)
    else:
        print_table(table, output_format)


def status(
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Show each job's and pipeline's last outcome, last success and next run.

    Exits with 1 if one is failing, stale or suspended by its failures.
    """
    from snoweaver.cli.display.monitoring import print_overview

    with open_workspace(project, target, tolerant=True) as workspace:
        overview = workspace.monitor.overview()
        if not overview.has_log and not workspace.is_local:
            raise TargetError(workspace.monitor.missing_log())
        print_overview(overview, output_format)
        # A job with a broken file is not in the list, so the exit code must report it.
        if workspace.project.problems:
            raise ProjectError(workspace.project.problems)
    if any(item.needs_attention for item in overview.items):
        raise typer.Exit(1)
