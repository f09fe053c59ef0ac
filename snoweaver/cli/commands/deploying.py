"""Commands that take a project to a target: build, plan and deploy."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from snoweaver.cli.display.output import Format, print_json, print_styled, print_text, safe, say
from snoweaver.cli.display.progress import report, working
from snoweaver.cli.options import (
    FormatOption,
    ProjectOption,
    TargetOption,
    YesOption,
    confirm,
    open_workspace,
)
from snoweaver.errors import TargetError, UsageError
from snoweaver.value_text import counted

if TYPE_CHECKING:
    from snoweaver.workspace import Plan, Workspace

PruneOption = Annotated[
    bool, typer.Option("--prune", help="Also drop what deleted jobs and pipelines left behind.")
]
SkipChecksOption = Annotated[
    bool,
    typer.Option(
        "--skip-access-checks", help="Do not check privileges and integrations beforehand."
    ),
]

_MARKS = {"create": ("+", "green"), "change": ("~", "yellow"), "drop": ("-", "red")}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def build(
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Default: build/ in the project, or build/dcm/."),
    ] = None,
    dcm: Annotated[
        bool,
        typer.Option("--dcm", help="Write a Snowflake DCM project, for --target or every account."),
    ] = False,
    project: ProjectOption = None,
    target: TargetOption = None,
) -> None:
    """Write a deploy as SQL scripts and files, without connecting."""
    with open_workspace(project, target) as workspace:
        write = workspace.write_dcm_project if dcm else workspace.write_build
        for path in write(out or workspace.root / ("build/dcm" if dcm else "build")):
            print_text(str(path))
        if not dcm and target is None and len(workspace.project.target_names) > 1:
            say("This build is for `local`. Name an account with --target.", "yellow")


def plan(
    prune: PruneOption = False,
    skip_access_checks: SkipChecksOption = False,
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Show what a deploy would change. Nothing is touched."""
    with open_workspace(project, target) as workspace:
        shown = _show_plan(workspace, target, prune, skip_access_checks, output_format)
    if shown.blockers:
        raise TargetError("\n".join(["A deploy cannot start yet.", *shown.blockers]))


def deploy(
    yes: YesOption = False,
    prune: PruneOption = False,
    skip_access_checks: SkipChecksOption = False,
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Show what changed, ask, and apply it."""
    with open_workspace(project, target) as workspace:
        shown = _show_plan(workspace, target, prune, skip_access_checks, output_format)
        summary = f"{counted(len(shown.changes), 'change')} to {workspace.project.target.name}"
        if shown.changes and not shown.blockers:
            # Any other command would deploy to `local` without asking.
            confirm(f"Apply {summary}?", yes or (workspace.is_local and not prune))
        with working("Deploying"):
            workspace.apply(shown, lambda c: report(f"{c.action} {c.kind} {c.name}"))
    if shown.changes:
        say(f"Deployed {summary}.", "green")


def _show_plan(
    workspace: "Workspace",
    target: str | None,
    prune: bool,
    skip_access_checks: bool,
    output_format: Format,
) -> "Plan":
    names = workspace.project.target_names
    if target is None and len(names) > 1:
        raise UsageError(f"Say where with --target: {', '.join(names)}.")
    with working(f"Comparing with {workspace.project.target.name}"):
        diffs = output_format is Format.TABLE
        made = workspace.plan(prune=prune, diffs=diffs, check_access=not skip_access_checks)
    if output_format is Format.JSON:
        print_json([{"action": c.action, "kind": c.kind, "name": c.name} for c in made.changes])
    else:
        _print_changes(made)
    if not made.changes and not made.blockers:
        say(f"No changes: {workspace.location} matches the project.")
    for note in made.notes:
        say(note, "yellow")
    return made


def _print_changes(made: "Plan") -> None:
    text = Text()
    # A new runtime, macro or project variable changes many routines in the same way.
    first_with: dict[tuple[str, ...], str] = {}
    for change in made.changes:
        mark, style = _MARKS[change.action]
        text.append(safe(f"{mark} {change.action} {change.kind} {change.name}"), style)
        lines = safe(change.diff).splitlines()
        edits = tuple(line for line in lines if not line.startswith((" ", "@")))
        if edits and edits in first_with:
            text.append(safe(f" (as {first_with[edits]})\n"), "dim")
            continue
        first_with[edits] = change.name
        text.append("\n")
        for line in lines:
            text.append(f"    {line}\n", _DIFF_STYLES.get(line[:1], "dim"))
    print_styled(text, end="")
