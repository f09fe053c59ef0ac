"""The `schema` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from snoweaver.cli.display.output import print_text, say
from snoweaver.cli.options import ProjectOption


def schema(
    kind: Annotated[
        Literal["project", "job", "base", "pipeline"] | None,
        typer.Argument(
            metavar="[KIND]",
            case_sensitive=False,
            help="Print one schema instead: project, job, base or pipeline.",
        ),
    ] = None,
    project: ProjectOption = None,
) -> None:
    """Write JSON Schemas to .schemas/, and point each YAML file at its own for your editor."""
    from snoweaver.editing.schema_files import write_schemas
    from snoweaver.editing.schemas import schema_text
    from snoweaver.project import find_root

    if kind:
        print_text(schema_text(kind))
        return
    written = write_schemas(find_root(project or Path()))
    for file in written:
        print_text(file)
    say("Your editor can now complete and check the YAML." if written else "All is up to date.")
