"""Edits a project's files. A change is checked against the whole project before it is written.

Each function raises ProjectError, with nothing written, if the change would break something, and
ChangedOnDisk if `expected`, the text from `read_file`, is no longer what the file holds.
"""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from snoweaver.editing.writing import write_together
from snoweaver.errors import Problem, ProjectError, UsageError
from snoweaver.project.checks.ssh_rules import NO_HOST_KEY
from snoweaver.project.files import Files, Overlay, plain_text
from snoweaver.project.loader import find_problems
from snoweaver.project.report import Report
from snoweaver.project.yaml.edits import with_value


class ChangedOnDisk(UsageError):
    def __init__(self, file: str) -> None:
        super().__init__(
            f"{file} has changed on disk since it was read, so nothing was saved. "
            "Open it again and repeat the change."
        )


def read_file(root: Path, path: Path | str) -> str:
    """A project file's text, with plain line ends and no BOM."""
    report = Report()
    text = Files(root.resolve()).read_text(_relative(root, path), report)
    if text is None:
        raise ProjectError(report.problems)
    return text


def set_values(
    root: Path, path: Path | str, values: Mapping[Any, Any], *, expected: str | None = None
) -> None:
    """Each key is given as `retry.attempts`, or as a tuple of its parts."""
    text = original = read_file(root, path) if expected is None else expected
    for key, value in values.items():
        text = with_value(text, key, value, _relative(root, path))
    write_file(root, path, text, expected=original)


def write_file(root: Path, path: Path | str, text: str, *, expected: str | None = None) -> None:
    """Rewrite a file. It keeps its BOM, its line ends and its permissions."""
    change_files(root, {path: text}, expected={} if expected is None else {path: expected})


def remove_file(root: Path, path: Path | str, *, expected: str | None = None) -> None:
    change_files(root, {path: None}, expected={} if expected is None else {path: expected})


def change_files(
    root: Path,
    changes: Mapping[Any, str | None],
    *,
    expected: Mapping[Any, str | None] | None = None,
    origins: Mapping[str, str] | None = None,
) -> None:
    """Write or remove several files as one change, as a rename needs. None stands for no file.

    `origins` gives, for a new file, the one that it was moved or copied from.
    """
    origins = origins or {}
    root = root.resolve()
    overlay = {_relative(root, path): text for path, text in changes.items()}
    _require_unchanged(root, expected or {})
    if problems := new_problems(root, overlay, origins):
        raise ProjectError(problems)
    try:
        write_together(root, overlay, origins, lambda: _require_unchanged(root, expected or {}))
    except OSError as error:
        raise UsageError(f"{', '.join(overlay)} cannot be written: {error.strerror}.") from None


def new_problems(
    root: Path, overlay: Overlay, origins: Mapping[str, str] | None = None
) -> list[Problem]:
    """The problems for which a change would be refused. Those there already do not count."""
    if not (after := find_problems(root, overlay=overlay)):
        return []
    before = find_problems(root)
    for file, origin in (origins or {}).items():
        inherited = [problem for problem in before if problem.file == origin and problem.key]
        before += [replace(problem, file=file) for problem in inherited]
    known = {(problem.file, problem.key, problem.cause) for problem in before}
    broken = {problem.file for problem in before if problem.cause != NO_HOST_KEY}
    unreadable = {problem.file for problem in before if not problem.key}

    def is_excused(problem: Problem) -> bool:
        if problem.cause == NO_HOST_KEY:
            # A new job may lack its key, since `trust` can pin one only for a job that exists.
            return not (root / problem.file).exists() or problem.file in broken
        if problem.file in overlay:
            # A broken file may be mended step by step, as long as it gets no worse.
            old, new = (sum(p.file == problem.file for p in found) for found in (before, after))
            return problem.file in unreadable or (problem.file in broken and new <= old)
        # Mending one file can reveal older errors in the files that use it.
        return all(file in broken and text is not None for file, text in overlay.items())

    return [p for p in after if (p.file, p.key, p.cause) not in known and not is_excused(p)]


def _relative(root: Path, path: Path | str) -> str:
    real_root = root.resolve()
    full = Path(os.path.normpath(real_root / path))
    if not full.is_relative_to(real_root):
        full = full.parent.resolve() / full.name
    if not (full.is_relative_to(real_root) and Files(real_root).is_inside(str(full))):
        raise UsageError(f"{path} is outside the project.")
    return full.relative_to(real_root).as_posix()


def _require_unchanged(root: Path, expected: Mapping[Any, str | None]) -> None:
    for path, text in expected.items():
        file = _relative(root, path)
        if text is None:
            if os.path.lexists(root / file):
                raise UsageError(f"{file} exists already. Choose another name.")
        elif Files(root).read_text(file, Report()) != plain_text(text):
            raise ChangedOnDisk(file)
