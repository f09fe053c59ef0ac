"""What the `job` commands tell their user."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from snoweaver.cli.display.output import print_code, print_problems, print_text, say
from snoweaver.cli.display.requests import print_request
from snoweaver.errors import INTERRUPTED, ProjectError, SnoweaverError

if TYPE_CHECKING:
    from snoweaver.editing.job_drafts import JobDraft
    from snoweaver.editing.job_edits import Renamed
    from snoweaver.project import Project
    from snoweaver.workspace.jobs import JobDetails


@contextmanager
def reporting_refusal() -> Iterator[None]:
    """Prints the problems of a refused change, and says that the files are untouched."""
    try:
        yield
    except ProjectError as error:
        print_problems(error.problems, "error", "red")
        say("Nothing was changed.")
        raise typer.Exit(error.exit_code) from None


@contextmanager
def cancellable() -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, EOFError, typer.Abort):
        say("Cancelled. Nothing was changed.")
        raise typer.Exit(INTERRUPTED) from None


def report_preview(job: "JobDraft") -> None:
    from snoweaver.workspace.drafts import preview_draft

    try:
        request = preview_draft(job)
    except SnoweaverError as error:
        say(f"There is no preview: {error}", "yellow")
        return
    say("Preview, with nothing sent:", "bold")
    print_request(request)


def warn_of_credentials(job: "JobDraft") -> None:
    from snoweaver.editing.curl.literals import doubtful_keys

    for key in dict.fromkeys(doubtful_keys(job.settings)):
        say(f"`{key}` may hold a credential. If so, make it a secret before you commit.", "yellow")


def report_saved(job: "JobDraft") -> None:
    say(f"{'Created' if job.saved is None else 'Saved'} {job.file}.", "green")
    for name in job.project_variables:
        say(f"Added the variable {name} to the project file.")
    for news in job.secret_news():
        say(news)
    for note in job.notes:
        say(note, "yellow")
    settings = job.settings
    if "account_secret" in settings and not settings.get("host_key"):
        say(f"Next, pin the server's key: snoweaver trust {job.name}")
    elif settings.get("load"):
        say(f"See the table that it would load: snoweaver testcall {job.name}")
    elif job.saved is None:
        say(f"Try it: snoweaver testcall {job.name}")


def report_rename(renamed: "Renamed") -> None:
    say(f"Renamed {renamed.old} to {renamed.new}, in {renamed.file}.", "green")
    for place in renamed.updated:
        say(f"Updated {place}.")
    for place in renamed.to_review:
        say(f"Check {place}: it holds the old name, and was left as it is.", "yellow")
    if renamed.stored_as:
        say(
            f"Its state, RESULTS rows and stage folder stay under {renamed.stored_as} "
            "on every target (`stored_as` in its file).\n"
            f"New rows go there too, so queries still say WHERE job = '{renamed.stored_as}'. "
            f"If it has never run: snoweaver job unset {renamed.new} stored_as"
        )
    say("Where the old routine is deployed, it stays until `snoweaver deploy --prune`.")


def report_stored_names(project: "Project", job: str | None) -> None:
    """Explains a JOB column that does not hold the job's name."""
    for name, each in project.jobs.items():
        if each.stored_as and (job or name).lower() in (name.lower(), each.stored_as.lower()):
            say(f"{name} keeps its data under {each.stored_as} (`stored_as` in its file).", "dim")


def print_details(details: "JobDetails") -> None:
    from snoweaver.project.yaml.writer import dump_yaml

    facts = {
        "Job": details.name,
        "File": details.file,
        "Signature": details.signature,
        "Example": details.example_call and f"{details.example_call};",
        "Hosts": ", ".join(details.hosts),
        "Secrets": ", ".join(details.secrets),
        "Used by": ", ".join(details.used_by),
    }
    for label, fact in facts.items():
        if fact:
            print_text(f"{label:<10} {fact}")
    properties = {key: value for key, value in details.properties.items() if key != "tests"}
    if properties:
        print_text("")
        print_code(dump_yaml(properties), "yaml")
    if details.sql:
        print_text("")
        head = details.sql.partition("\nAS $$")[0]
        print_code(f"{head}\nAS $$ ... $$;  -- `job show --sql` prints the body too", "sql")
