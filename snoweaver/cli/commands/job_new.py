"""The `job new` command."""

# ruff: noqa: B008 - Typer takes each option from its parameter's default.

import sys
from typing import Annotated, Any

import typer

from snoweaver.cli.display.jobs import (
    cancellable,
    report_preview,
    report_saved,
    reporting_refusal,
    warn_of_credentials,
)
from snoweaver.cli.options import ProjectOption, open_workspace
from snoweaver.errors import UsageError

ANY, WEB, REMOTE = "Any job", "Web jobs", "SSH and SFTP jobs"


def _flag(name: str, metavar: str, text: str, panel: str = ANY) -> Any:
    return typer.Option(None, f"--{name}", metavar=metavar, help=text, rich_help_panel=panel)


def new(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The job's name.")] = None,
    from_curl: str | None = _flag(
        "from-curl", "COMMAND", "A curl command to copy, or - to read it from stdin.", WEB
    ),
    kind: str | None = _flag("type", "TYPE", "web, generic, ssh or sftp."),
    extends: str | None = _flag("extends", "BASE", "A file in bases/ to take keys from."),
    instance: str | None = _flag("instance", "KIND", "procedure, function or table_function."),
    description: str | None = _flag("description", "TEXT", "What it is for."),
    variables: list[str] | None = _flag(
        "var", "NAME[:TYPE][=VALUE]", "An argument, with its test value. May be repeated."
    ),
    endpoint: str | None = _flag("endpoint", "URL", "The URL, or an SSH server's host."),
    output: str | None = _flag("output", "TEMPLATE", "What a generic job returns."),
    filepath: str | None = _flag("filepath", "PATH", "A path on the DATA stage."),
    save_results: Annotated[
        bool,
        typer.Option("--save-results", help="Save the output in RESULTS.", rich_help_panel=ANY),
    ] = False,
    keys: list[str] | None = _flag("set", "KEY=VALUE", "Any other key, dotted. May be repeated."),
    method: str | None = _flag("method", "METHOD", "Default: GET.", WEB),
    headers: list[str] | None = _flag("header", "'NAME: VALUE'", "A header. May be repeated.", WEB),
    params: list[str] | None = _flag(
        "param", "NAME=VALUE", "A query parameter. May be repeated.", WEB
    ),
    payload: str | None = _flag("payload", "BODY", "A YAML or JSON structure, or a template.", WEB),
    bearer: str | None = _flag("bearer", "SECRET", "The name of a secret to send as a token.", WEB),
    account_secret: str | None = _flag(
        "account-secret", "SECRET", "The name of the login's secret.", REMOTE
    ),
    port: str | None = _flag("port", "PORT", "Default: 22.", REMOTE),
    host_key: str | None = _flag("host-key", "KEY", "Or pin it later with `trust`.", REMOTE),
    command: str | None = _flag("command", "TEMPLATE", "What to run.", REMOTE),
    operation: str | None = _flag("operation", "WHAT", "download, upload or list.", REMOTE),
    remote_path: str | None = _flag("remote-path", "PATH", "The path on the server.", REMOTE),
    project: ProjectOption = None,
) -> None:
    """Create a job from questions, from flags or from a curl command.

    Secrets and arguments that its templates use are declared for you. Credentials in a curl
    command go to .env, never to the job.
    """
    from snoweaver.cli.job_editor.flags import Flags, apply_flags
    from snoweaver.editing.curl import fill_from_curl

    plain = {
        "extends": extends,
        "type": kind,
        "instance": instance,
        "description": description,
        "method": method,
        "endpoint": endpoint,
        "port": port,
        "account_secret": account_secret,
        "host_key": host_key,
        "command": command,
        "operation": operation,
        "remote_path": remote_path,
        "filepath": filepath,
        "payload": payload,
        "output": output,
        "save_results": "true" if save_results else None,
    }
    given = {key: value for key, value in plain.items() if value is not None}
    flags = Flags(given, variables or [], headers or [], params or [], keys or [], bearer)
    with open_workspace(project) as workspace, cancellable():
        jobs = workspace.jobs
        if from_curl is None and flags.needs_questions:
            from snoweaver.cli.job_editor.guide import guide_new

            guide_new(jobs, name, flags)
            return
        if name is None:
            raise UsageError("Give the job a name: snoweaver job new NAME ...")
        job = jobs.draft(name, is_new=True)
        if from_curl is not None:
            fill_from_curl(job, _pasted() if from_curl == "-" else from_curl)
        with reporting_refusal():
            apply_flags(job, flags)
            job.save()
    report_preview(job)
    warn_of_credentials(job)
    report_saved(job)


def _pasted() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.read()
    from snoweaver.cli.job_editor.questions import ask_for_curl, asking

    with asking(""):
        return ask_for_curl()
