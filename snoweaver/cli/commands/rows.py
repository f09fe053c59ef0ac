"""The `rows` command."""

from typing import Annotated, Literal

import typer

from snoweaver.cli.display.output import RowFormat, print_json, print_table, say
from snoweaver.cli.options import (
    JobArgument,
    ProjectOption,
    RowFormatOption,
    TargetOption,
    YesOption,
    confirm,
    open_workspace,
)
from snoweaver.value_text import counted

_ROWS_SHOWN = 50


def rows(
    job: JobArgument,
    status: Annotated[
        list[Literal["done", "failed", "rejected", "unknown"]] | None,
        typer.Option(case_sensitive=False, help="Only those with this status. Repeatable."),
    ] = None,
    key: Annotated[
        list[str] | None,
        typer.Option("--key", metavar="KEY", help="Only the row with this key. Repeatable."),
    ] = None,
    retry: Annotated[
        bool,
        typer.Option(
            "--retry", help="Have the next run send them again. Default: all that are not done."
        ),
    ] = False,
    limit: Annotated[
        int | None,
        typer.Option(
            min=1, max=10**9, help=f"The most rows to list. Default: {_ROWS_SHOWN} in a table."
        ),
    ] = None,
    yes: YesOption = False,
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: RowFormatOption = RowFormat.TABLE,
) -> None:
    """List the rows of a `for_each` job with their status, or have them sent again."""
    from snoweaver.cli.display.monitoring import print_sent_rows

    statuses, keys = status or [], key or []
    if retry and limit:
        raise typer.BadParameter("Choose the rows with --status or --key.", param_hint="--limit")
    with open_workspace(project, target) as workspace:
        if retry:
            if not workspace.is_local:
                confirm(f"Have {job} on {target} send these rows again?", yes)
            count = workspace.rows(job).retry(statuses, keys)
            message = f"The next run of {job} sends {counted(count, 'row')} again."
            say(message if count else "No rows.")
            if output_format is RowFormat.JSON:
                print_json({"job": job, "rows": count})
        elif output_format is RowFormat.TABLE:
            table = workspace.rows(job).read(statuses, keys, limit or _ROWS_SHOWN)
            print_sent_rows(table, workspace.rows(job).counts())
        else:
            print_table(workspace.rows(job).read(statuses, keys, limit), output_format)
