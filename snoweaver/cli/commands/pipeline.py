"""Commands that operate task graphs."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from snoweaver.cli.completion import pipeline_names
from snoweaver.cli.display.output import (
    Format,
    print_json,
    print_rows,
    print_styled,
    print_text,
    say,
)
from snoweaver.cli.display.progress import working
from snoweaver.cli.display.runs import (
    format_seconds,
    local_time,
    print_history,
    print_logs,
    print_tasks,
    showing_run,
    styled,
)
from snoweaver.cli.options import (
    FormatOption,
    ProjectOption,
    TargetOption,
    named_values,
    open_workspace,
)
from snoweaver.errors import TargetError, UsageError

if TYPE_CHECKING:
    from snoweaver.workspace import Workspace
    from snoweaver.workspace.pipelines import PipelineRun

app = typer.Typer(help="Run, pause and inspect pipelines.", no_args_is_help=True)

NameArgument = Annotated[
    str, typer.Argument(metavar="NAME", help="A pipeline's name.", autocompletion=pipeline_names)
]


class GraphFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    MERMAID = "mermaid"


@app.command("list")
def list_pipelines(
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Show each pipeline, its state and what starts it."""
    with open_workspace(project, target, tolerant=True) as workspace:
        statuses = workspace.pipelines.statuses()
    if output_format is Format.JSON:
        print_json([asdict(status) for status in statuses])
    elif statuses:
        print_rows(
            ["PIPELINE", "STATE", "RUNS"], [[s.name, styled(s.state), s.starts] for s in statuses]
        )
    else:
        say("No pipelines. Add one under pipelines/.")


@app.command()
def run(
    name: NameArgument,
    retry_last: Annotated[
        bool, typer.Option("--retry-last", help="Retry the latest run from its failed tasks.")
    ] = False,
    config: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Replace a key of `config` for this run."),
    ] = None,
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Run a pipeline now and wait for it, even if it is suspended. Exits 1 if a task fails."""
    if retry_last and config:
        raise UsageError("A retry keeps the config of its run, so --config cannot go with it.")
    with open_workspace(project, target) as workspace:
        ended = _run_and_wait(workspace, name, retry_last, named_values(config))
    if output_format is Format.JSON:
        print_json(asdict(ended))
    elif ended.state != "skipped":
        print_tasks(ended)
    if ended.failures:
        errors = [f"{task.name}: {task.error or task.state}" for task in ended.failures]
        arguments = f"{name} --retry-last" + (f" --target {target}" if target else "")
        again = f"`snoweaver pipeline run {arguments}` starts again at what failed."
        outcome = "was cancelled" if ended.state == "cancelled" else "failed"
        raise TargetError("\n".join([f"The pipeline {name} {outcome}.", *errors, again]))
    if ended.state == "skipped":
        say(f"The pipeline {name} was skipped, as its `when` is false.", "yellow")
    else:
        say(f"The pipeline {name} succeeded in {format_seconds(ended.seconds)}.", "green")


def _run_and_wait(
    workspace: "Workspace", name: str, retry: bool, config: dict[str, str]
) -> "PipelineRun":
    pipelines = workspace.pipelines
    with working(f"Starting {name}"):
        earlier = next(iter(pipelines.history(name, limit=1)), None) if retry else None
        run_id = pipelines.retry_last(name) if retry else pipelines.start(name, config)
    try:
        with showing_run(earlier) as display:
            return pipelines.wait(name, run_id, display.show)
    except KeyboardInterrupt:
        # The local engine cancels its runs as it closes.
        if not workspace.is_local:
            command = f"snoweaver pipeline cancel {name} --target {workspace.project.target.name}"
            say(f"The run goes on in Snowflake. `{command}` stops it.")
        raise


@app.command()
def resume(name: NameArgument, project: ProjectOption = None, target: TargetOption = None) -> None:
    """Start a pipeline's schedule or stream trigger."""
    with open_workspace(project, target) as workspace:
        workspace.pipelines.resume(name)
        times = workspace.pipelines.next_times(name, 1)
        next_run = f" It next runs at {local_time(times[0])}." if times else ""
        say(f"The pipeline {name} is started.{next_run}", "green")
        if workspace.is_local:
            say("On local, it runs while `snoweaver scheduler` does.")


@app.command()
def suspend(name: NameArgument, project: ProjectOption = None, target: TargetOption = None) -> None:
    """Stop new runs from starting. One under way goes on to its end."""
    with open_workspace(project, target, tolerant=True) as workspace:
        workspace.pipelines.suspend(name)
    say(f"The pipeline {name} is suspended.")


@app.command()
def cancel(name: NameArgument, project: ProjectOption = None, target: TargetOption = None) -> None:
    """Stop the run under way, without `on_failure` or `finally`. The schedule goes on."""
    with open_workspace(project, target, tolerant=True) as workspace, working(f"Cancelling {name}"):
        runs = workspace.pipelines.cancel(name)
    outcomes = {"cancelled": "is cancelled", "running": "is still stopping"}
    for each in runs:
        say(f"The run {each.id} {outcomes.get(each.state, f'has ended: it {each.state}')}.")
    if not runs:
        say(f"The pipeline {name} has no run under way.")


@app.command()
def logs(
    name: NameArgument,
    task: Annotated[str | None, typer.Argument(help="Show only this task.")] = None,
    run_id: Annotated[
        str | None,
        typer.Option("--run", metavar="ID", help="A run from `history`. Default: the latest."),
    ] = None,
    notebook: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="On `local`, write the executed notebook to this file."),
    ] = None,
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Show what the tasks of a run returned and printed."""
    with open_workspace(project, target, tolerant=True) as workspace:
        found = workspace.pipelines.logs(name, task, run_id)
    notebooks = {log.task.name: log.notebook for log in found.tasks if log.notebook}
    if notebook:
        if len(notebooks) != 1:
            several = f"Name one of these tasks: {', '.join(notebooks)}."
            none = found.elsewhere or f"{task or 'This run'} executed no notebook."
            raise UsageError(several if notebooks else none)
        [executed] = notebooks.values()
        notebook.write_text(executed, "utf-8")
        say(f"Wrote {notebook}.")
        return
    if output_format is Format.JSON:
        print_json(asdict(found))
        return
    print_logs(found)
    for each in notebooks:
        say(f"`snoweaver pipeline logs {name} {each} --notebook FILE` writes its notebook.", "dim")
    if found.elsewhere:
        say(found.elsewhere, "dim")


@app.command()
def history(
    name: NameArgument,
    limit: Annotated[int, typer.Option(min=1, help="How many runs to show.")] = 10,
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Show the runs of the last seven days, the newest first, with each task and error."""
    with open_workspace(project, target, tolerant=True) as workspace:
        runs = workspace.pipelines.history(name, limit)
    if output_format is Format.JSON:
        print_json([asdict(each) for each in runs])
    elif runs:
        print_history(runs)
    else:
        say(f"The pipeline {name} has not run in the last seven days.")


@app.command("next")
def next_runs(
    name: NameArgument,
    count: Annotated[int, typer.Option(min=1, max=10_000, help="How many times to show.")] = 5,
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Show the schedule in plain words, and the coming run times."""
    with open_workspace(project, target) as workspace:
        status = workspace.pipelines.status(name)
        times = workspace.pipelines.next_times(name, count)
    if output_format is Format.JSON:
        print_json(asdict(status) | {"times": times})
        return
    print_text("\n".join([status.starts, *(f"  {at:%a %Y-%m-%d %H:%M:%S %Z}" for at in times)]))
    if status.state not in ("started", "manual"):
        say(
            f"The pipeline {status.name} is {status.state}, so it will not run by itself.", "yellow"
        )


@app.command()
def graph(
    name: NameArgument,
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: Annotated[
        GraphFormat, typer.Option("--format", case_sensitive=False, help="How to draw it.")
    ] = GraphFormat.TABLE,
) -> None:
    """Draw a pipeline's tasks from its file, for the terminal or as Mermaid."""
    from snoweaver.cli.display.graphs import as_mermaid, as_tree

    with open_workspace(project, target, tolerant=True) as workspace:
        outline = workspace.pipelines.outline(name)
    if output_format is GraphFormat.JSON:
        print_json(asdict(outline))
    elif output_format is GraphFormat.MERMAID:
        print_text(as_mermaid(outline))
    else:
        print_styled(as_tree(outline), end="")
