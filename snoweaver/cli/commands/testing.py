"""Commands that try jobs out: preview, render, testcall and test."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from snoweaver.cli.completion import job_names
from snoweaver.cli.display.output import Format, print_json, print_value
from snoweaver.cli.display.progress import working
from snoweaver.cli.display.requests import print_request
from snoweaver.cli.display.test_reports import print_case, print_test_call, print_totals
from snoweaver.cli.options import (
    FormatOption,
    JobArgument,
    ProjectOption,
    TargetOption,
    ValuesArgument,
    named_values,
    open_workspace,
    optional_job,
    read_input,
)
from snoweaver.errors import JobFailure, UsageError

CallsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--call", metavar="JOB=RESULT", help="What call_proc gives for a job: text, or @FILE."
    ),
]


def preview(
    job: JobArgument,
    values: ValuesArgument = None,
    calls: CallsOption = None,
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Show what a job would send, from its test values. Nothing is sent."""
    with open_workspace(project, target) as workspace:
        request = workspace.preview(job, named_values(values), _results(calls))
    (print_json if output_format is Format.JSON else print_request)(request)


def render(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[JOB] [FIELD] [NAME=VALUE]...",
            help="A job, a key of it such as endpoint or paginate.next, and values: the job's "
            "arguments, a macro's or a function's, or names such as _page.",
            autocompletion=job_names,
        ),
    ] = None,
    macro: Annotated[
        str | None, typer.Option(metavar="NAME", help="A macro, or a whole call of one.")
    ] = None,
    function: Annotated[
        str | None, typer.Option(metavar="NAME", help="A Python function, or a whole call of one.")
    ] = None,
    template: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Any template: text, or @FILE.")
    ] = None,
    context: Annotated[
        str,
        typer.Option(
            "--as",
            metavar="KIND",
            help="How --template is read: text, json, url, shell, xml, path, value or condition.",
        ),
    ] = "text",
    reply: Annotated[
        str | None, typer.Option(metavar="BODY", help="A sample reply: text, or @FILE.")
    ] = None,
    status: Annotated[int, typer.Option(help="The sample reply's status.")] = 200,
    headers: Annotated[
        list[str] | None,
        typer.Option("--header", metavar="NAME=VALUE", help="A header of the sample reply."),
    ] = None,
    calls: CallsOption = None,
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Render one field of a job, a macro, a function or any template. Nothing is sent."""
    names = [word for word in words or [] if "=" not in word]
    if len(names) > 2:
        raise UsageError(f"Write each value as name=value, not {names[2]}.")
    job, field = [*names, None, None][:2]
    with open_workspace(project, target) as workspace:
        rendered = workspace.testing.render(
            job,
            field=field,
            macro=macro,
            function=function,
            template=template and _text(template),
            values=named_values([word for word in words or [] if "=" in word]),
            context=context,
            reply=reply and _text(reply),
            status=status,
            headers=named_values(headers),
            calls=_results(calls),
        )
    print_value(rendered, output_format)


def testcall(
    job: JobArgument,
    values: ValuesArgument = None,
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Run a job for real from its test values, and show each step. No results are saved."""
    with open_workspace(project, target) as workspace, working(f"Calling {job}"):
        call = workspace.testing.test_call(job, named_values(values))
    if output_format is Format.JSON:
        print_json(asdict(call))
    else:
        print_test_call(call)
    if call.error:
        sys.stdout.flush()
        raise JobFailure(call.error)


def test(
    job: Annotated[str | None, optional_job("Only this job's cases.")] = None,
    case: Annotated[
        str | None,
        typer.Option("--case", "-k", metavar="TEXT", help="Only cases whose name holds this."),
    ] = None,
    record: Annotated[
        bool,
        typer.Option("--record", help="Run the cases that have a recording for real, and save it."),
    ] = False,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the results as JUnit XML.")
    ] = None,
    project: ProjectOption = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Run the jobs' test cases, with no secret values and nothing sent."""
    as_json = output_format is Format.JSON
    with open_workspace(project) as workspace:
        testing = workspace.testing
        results = testing.run_tests(
            job, case=case, record=record, on_result=None if as_json else print_case
        )
        if as_json:
            print_json(list(map(asdict, results)))
        untested = [name for name, each in workspace.project.jobs.items() if not each.tests]
        print_totals(results, [] if job or case or record else untested)
        if junit:
            testing.write_junit(junit, results)
    if not all(result.passed for result in results):
        raise typer.Exit(1)


def _results(calls: list[str] | None) -> dict[str, str]:
    return {job: _text(result) for job, result in named_values(calls).items()}


def _text(given: str) -> str:
    """The text itself, or a file's for `@FILE`."""
    return read_input(Path(given[1:])) if given.startswith("@") else given
