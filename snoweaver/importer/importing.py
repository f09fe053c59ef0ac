"""Checks the converted files against the project, and adds them as one change."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from snoweaver.editing.changes import change_files, new_problems, read_file
from snoweaver.errors import Problem, ProjectError, UsageError
from snoweaver.importer.conversion import Converted, convert
from snoweaver.importer.declarations import Declarations
from snoweaver.importer.export import read_export
from snoweaver.importer.jobs import ImportedJob
from snoweaver.project import Project, inspect_project
from snoweaver.project.files import Files
from snoweaver.project.models import Secret
from snoweaver.project.report import Report
from snoweaver.project.settings.environment import secret_variables


@dataclass(frozen=True)
class Imported:
    """Problems are at their places in the export."""

    files: list[str]
    # What was changed or dropped on the way.
    notes: list[Problem]
    # Why files were left out of a partial import.
    left_out: list[Problem]
    # Project variables that are now declared as unset, and those that have a fallback instead.
    variables: list[str]
    optional_variables: list[str]
    # For each new secret, the environment variables that take its value.
    secrets: dict[str, list[str]]
    integrations: list[str]


def import_export(directory: Path, root: Path, *, partial: bool = False) -> Imported:
    """Raises ProjectError if any file cannot be carried over, unless `partial` leaves those out."""
    project, report = inspect_project(root), Report()
    entries = read_export(directory, report)
    wanted = _not_yet_there(convert(entries, project), project)
    settings_file = Files(project.root).project_files()[0]
    settings = read_file(root, settings_file)

    # Leaving out one file can break those that use it.
    while True:
        jobs = [each.origin for each in wanted if isinstance(each.origin, ImportedJob)]
        declared = Declarations(project, jobs, (k for each in wanted for k in each.library_keys))
        changes = {each.path: each.text for each in wanted}
        if (text := declared.added_to(settings, settings_file)) != settings:
            changes[settings_file] = text
        _check(wanted, root, changes)
        valid = [each for each in wanted if not each.entry.report.problems]
        if not partial or len(valid) == len(wanted):
            break
        wanted = valid

    problems = sorted({problem for entry in entries for problem in entry.report.problems})
    if problems and not (partial and wanted):
        raise ProjectError(problems)
    if not wanted:
        raise UsageError(f"All of {directory} exists in the project already. Nothing was changed.")
    notes = [*report.warnings, *(note for each in wanted for note in each.entry.report.warnings)]
    imported = Imported(
        files=sorted(each.path for each in wanted),
        notes=sorted(set(notes)),
        left_out=problems,
        variables=declared.variables,
        optional_variables=declared.optional_variables,
        secrets={
            name: secret_variables(name, Secret.model_validate(secret))
            for name, secret in sorted(declared.secrets.items())
        },
        integrations=sorted({job.settings["integration"] for job in jobs} - {""}),
    )
    expected = dict.fromkeys(changes) | {settings_file: settings}
    change_files(project.root, changes, expected=expected)
    return imported


def _not_yet_there(converted: list[Converted], project: Project) -> list[Converted]:
    """Skips what an earlier import wrote, and refuses any other name that is taken."""
    named = {
        "jobs": project.job_files,
        "macros": project.macro_files,
        "functions": project.function_files,
    }
    taken = {
        (folder, name.lower()): project.relative(path)
        for folder, paths in named.items()
        for name, path in paths.items()
    }
    wanted = []
    for each in converted:
        path = Path(each.path)
        name = (path.parent.name, path.stem.lower())
        if name not in taken:
            taken[name] = each.entry.file
            wanted.append(each)
        elif Files(project.root).read_text(taken[name], Report()) != each.text:
            cause = f"The name `{path.stem}` is already taken by {taken[name]}."
            each.entry.report.error(Problem(each.entry.file, 1, cause, "Rename or remove one."))
    return wanted


def _check(converted: list[Converted], root: Path, changes: Mapping[str, str]) -> None:
    """Adds what `check` would say of each file to its report, unless that has errors already."""
    by_path = {each.path: each for each in converted}
    is_broken = {each.path for each in converted if each.entry.report.problems}
    for problem in new_problems(root, changes):
        if problem.file in by_path and problem.file not in is_broken:
            by_path[problem.file].entry.report.error(by_path[problem.file].in_export(problem))
