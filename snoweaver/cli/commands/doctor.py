"""The `doctor` command."""

from contextlib import closing
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from snoweaver.cli.display.output import Format, print_json, print_styled, safe
from snoweaver.cli.options import FormatOption, ProjectOption, TargetOption, open_workspace
from snoweaver.errors import TargetError
from snoweaver.value_text import counted

if TYPE_CHECKING:
    from snoweaver.workspace import Finding

_STYLES = {"ok": "green", "failed": "bold red", "skipped": "yellow"}
_DETAIL_COLUMN = 25


def doctor(
    selftest: Annotated[
        bool,
        typer.Option("--selftest", help="Also deploy and run a scratch project, then drop it."),
    ] = False,
    project: ProjectOption = None,
    target: TargetOption = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Check a target's connection, privileges, packages, secrets and integration."""
    findings = []
    with (
        open_workspace(project, target) as workspace,
        # The self-test must clean up while the session is still open.
        closing(workspace.doctor.examine(selftest=selftest)) as examination,
    ):
        for finding in examination:
            findings.append(finding)
            if output_format is Format.TABLE:
                _print(finding)
    if output_format is Format.JSON:
        print_json([asdict(finding) for finding in findings])
    if failures := sum(finding.status == "failed" for finding in findings):
        raise TargetError(f"{counted(failures, 'check')} failed.")


def _print(finding: "Finding") -> None:
    detail = safe(finding.detail).replace("\n", "\n" + " " * _DETAIL_COLUMN)
    status = (f"{finding.status:9}", _STYLES[finding.status])
    line = Text.assemble(status, f"{finding.check:16}{detail}".rstrip())
    print_styled(line)
