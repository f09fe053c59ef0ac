"""The `job` commands."""

import sys
from dataclasses import asdict
from typing import Annotated

import typer

from snoweaver.cli.commands import job_new
from snoweaver.cli.display.jobs import cancellable, print_details, report_rename, reporting_refusal
from snoweaver.cli.display.output import Format, print_code, print_json, print_rows, say
from snoweaver.cli.options import (
    FormatOption,
    JobArgument,
    ProjectOption,
    TargetOption,
    confirm,
    open_workspace,
)
from snoweaver.errors import ProjectError, UsageError
from snoweaver.value_text import counted

app = typer.Typer(help="Create, change and inspect jobs.", no_args_is_help=True)

NewName = Annotated[str, typer.Argument(metavar="NEW_NAME", help="A name that no job has.")]

app.command()(job_new.new)


@app.command()
def edit(
    job: JobArgument,
    editor: Annotated[
        bool, typer.Option("--editor", "-e", help="Open the file in $VISUAL or $EDITOR instead.")
    ] = False,
    project: ProjectOption = None,
) -> None:
    """Change a job by answering questions, or in your editor. It is checked before it is saved."""
    from snoweaver.cli.job_editor.external import edit_in_editor

    with open_workspace(project) as workspace:
        draft = workspace.jobs.draft(job, is_new=False)
    if not editor and draft.model:
        from snoweaver.cli.job_editor.guide import guide_edit

        guide_edit(draft)
        return
    if not editor:
        say(f"{draft.file} cannot be read as a job, so it opens in your editor.")
    edit_in_editor(draft)


# A value such as -1 is not an option.
@app.command("set", context_settings={"ignore_unknown_options": True})
def set_key(
    job: JobArgument,
    key: Annotated[str, typer.Argument(metavar="KEY", help="A key, such as retry.attempts.")],
    value: Annotated[
        str, typer.Argument(metavar="VALUE", help="Text, a number, or a YAML list or mapping.")
    ],
    more: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY VALUE]...", help="Other keys, to be checked together."),
    ] = None,
    project: ProjectOption = None,
) -> None:
    """Set a key in a job's file. Its comments and order are kept."""
    words = [key, value, *(more or [])]
    if len(words) % 2:
        raise UsageError("Give a value for each key. Quote a value that holds spaces.")
    with open_workspace(project) as workspace, reporting_refusal():
        file = workspace.jobs.set_typed(job, dict(zip(words[::2], words[1::2], strict=True)))
    say(f"Saved {file}.")


@app.command()
def unset(
    job: JobArgument,
    keys: Annotated[list[str], typer.Argument(metavar="KEY...", help="Dotted keys.")],
    project: ProjectOption = None,
) -> None:
    """Take keys out of a job's file, so that their defaults apply."""
    with open_workspace(project) as workspace, reporting_refusal():
        is_changed = workspace.jobs.unset(job, *keys)
    say(f"Saved {job}." if is_changed else f"{job} does not set that, so nothing was changed.")


@app.command()
def show(
    job: JobArgument,
    sql: Annotated[
        bool, typer.Option("--sql", help="Print only the CREATE statement, with its body.")
    ] = False,
    resolved: Annotated[
        bool, typer.Option("--resolved", help="Print only its YAML, with all that it inherits.")
    ] = False,
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Show a job's properties, its signature, an example call and its SQL."""
    from snoweaver.project.yaml.writer import dump_yaml

    with open_workspace(project, target) as workspace:
        details = workspace.jobs.show(job, resolved=resolved)
    if output_format is Format.JSON:
        print_json(asdict(details))
    elif resolved and not sql:
        print_code(dump_yaml(details.properties), "yaml")
    elif not sql:
        print_details(details)
    elif details.sql:
        print_code(f"{details.sql};", "sql")
    if details.problems:
        raise ProjectError(details.problems)


@app.command("list")
def list_jobs(
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """List the jobs, broken ones too."""
    with open_workspace(project, target) as workspace:
        jobs = workspace.jobs.list()
    if output_format is Format.JSON:
        print_json([asdict(job) for job in jobs])
    elif jobs:
        rows = [[job.name, job.type, job.instance, job.description.strip()] for job in jobs]
        print_rows(["JOB", "TYPE", "INSTANCE", "DESCRIPTION"], rows)
    else:
        say("No jobs. `snoweaver job new` makes one.")
    for job in jobs:
        if job.problems:
            errors = counted(len(job.problems), "error")
            say(f"{job.file} has {errors}. Run `snoweaver check`.", "yellow")


@app.command()
def copy(job: JobArgument, new_name: NewName, project: ProjectOption = None) -> None:
    """Copy a job's file. The copy starts with no saved state."""
    with open_workspace(project) as workspace, reporting_refusal():
        say(f"Created {workspace.jobs.copy(job, new_name)}.", "green")


@app.command()
def rename(
    job: JobArgument,
    new_name: NewName,
    fresh: Annotated[
        bool,
        typer.Option(
            "--fresh", help="Leave its saved state, rows and files behind, and start over."
        ),
    ] = False,
    project: ProjectOption = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Rename a job and every call of it. It keeps its saved state on every target."""
    with open_workspace(project) as workspace, reporting_refusal(), cancellable():
        renamed = workspace.jobs.rename(job, new_name, keep_data=not fresh)
    report_rename(renamed)
    if output_format is Format.JSON:
        print_json(asdict(renamed))


@app.command()
def remove(
    job: JobArgument,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="On a terminal, do not ask.")] = False,
    project: ProjectOption = None,
) -> None:
    """Delete a job's file, unless something calls the job. Its rows and files are kept."""
    with open_workspace(project) as workspace, reporting_refusal(), cancellable():
        confirm(f"Delete {workspace.jobs.removable(job)}?", yes or not sys.stdin.isatty())
        file = workspace.jobs.remove(job)
    say(f"Deleted {file}. `snoweaver deploy --prune` drops its routine.")
