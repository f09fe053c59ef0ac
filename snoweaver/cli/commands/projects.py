"""Commands that need no target: init, demo and check."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from snoweaver.cli.commands.console import PortOption
from snoweaver.cli.display.output import Format, print_json, print_problems, say
from snoweaver.cli.options import FormatOption, ProjectOption, TargetOption, open_workspace
from snoweaver.errors import ProjectError
from snoweaver.value_text import counted


def init(
    directory: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="Where the project goes.")
    ] = Path(),
    name: Annotated[
        str | None, typer.Option(help="The project's name. Default: the folder's.")
    ] = None,
    project: ProjectOption = None,
) -> None:
    """Start a new project, with two sample jobs."""
    from snoweaver.editing.scaffold import init_project

    directory = project or directory
    init_project(directory, name)
    enter = "" if directory.resolve() == Path.cwd() else f"cd {shlex.quote(str(directory))}; "
    say(f"Created a project in {directory.resolve()}. Try it:")
    say(f"  {enter}snoweaver call hello name=Ada")


def demo(
    context: typer.Context,
    serve: Annotated[
        bool, typer.Option("--serve", help="Keep the sample servers up, to try the jobs yourself.")
    ] = False,
    console: Annotated[
        bool, typer.Option("--console", help="Keep the sample servers up, and start the console.")
    ] = False,
    port: PortOption = None,
    project: ProjectOption = None,
) -> None:
    """Run the example project against sample servers on loopback."""
    from snoweaver.cli.commands.tour import run_demo

    run_demo(project, context.find_root().command.main, serve=serve, console=console, port=port)


def check(
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Validate every file of the project, offline."""
    with open_workspace(project, target, tolerant=True) as workspace:
        errors, warnings = workspace.check()
        if output_format is Format.JSON:
            print_json(
                [{"level": "error", **asdict(problem)} for problem in errors]
                + [{"level": "warning", **asdict(problem)} for problem in warnings]
            )
        print_problems(warnings, "warning", "yellow")
        if errors:
            raise ProjectError(errors)
        jobs = counted(len(workspace.project.jobs), "job")
        pipelines = counted(len(workspace.project.pipelines), "pipeline")
        say(f"No errors in {jobs} and {pipelines}.", "green")
