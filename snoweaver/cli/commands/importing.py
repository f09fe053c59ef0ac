"""The `import` command."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from snoweaver.cli.display.output import Format, print_json, print_problems, print_text, say
from snoweaver.cli.options import FormatOption, ProjectOption, open_workspace
from snoweaver.errors import INTERRUPTED, ProjectError
from snoweaver.value_text import counted

if TYPE_CHECKING:
    from snoweaver.importer import Imported


def import_(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The export's folder.")],
    partial: Annotated[
        bool, typer.Option("--partial", help="Leave out the files that cannot be carried over.")
    ] = False,
    project: ProjectOption = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Add an export of the commercial Snoweaver to this project."""
    try:
        with open_workspace(project) as workspace:
            imported = workspace.import_export(directory, partial=partial)
    except KeyboardInterrupt:
        say("Interrupted. Nothing was changed.")
        raise typer.Exit(INTERRUPTED) from None
    except ProjectError as error:
        print_problems(error.problems, "error", "red")
        hint = "" if partial else " --partial imports the files that have none."
        say(f"{counted(len(error.problems), 'error')}, so nothing was changed.{hint}")
        raise typer.Exit(error.exit_code) from None
    if output_format is Format.JSON:
        print_json(asdict(imported))
        return
    print_text("\n".join(imported.files))
    print_problems(imported.notes, "note", "yellow")
    print_problems(imported.left_out, "left out", "red")
    say(f"Imported {counted(len(imported.files), 'file')}.", "green")
    _print_next_steps(imported)


def _print_next_steps(imported: "Imported") -> None:
    steps = {
        "Give these project variables their values in snoweaver.yml:": imported.variables,
        "Add these there too, if their fallbacks will not do:": imported.optional_variables,
        "Put the secrets' values in .env. Change `type` in snoweaver.yml for any that is oauth2:": [
            f"{variable}=" for variables in imported.secrets.values() for variable in variables
        ],
        "Have these integrations allow the project's secrets, or remove `integration` from the "
        "jobs to use the project's own:": imported.integrations,
    }
    for step, names in steps.items():
        if names:
            say("\n  ".join([f"\n{step}", *names]))
