"""Lists the files of a folder that may leave the machine."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from snoweaver.errors import Problem, UsageError
from snoweaver.project.report import Report

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


def uploadable_files(root: Path, folder: Path, report: Report) -> dict[str, Path]:
    """The files under `folder`, by their path from it, in order.

    Left out are dotfiles, whatever git ignores, and links that lead to either or out of `root`.
    """
    if not os.path.lexists(folder):
        return {}
    listing = _Listing(root.resolve(), report)
    start = listing.root / os.path.relpath(folder, root)
    return {path.relative_to(start).as_posix(): path for path in sorted(listing.walk(start, ()))}


class _Listing:
    def __init__(self, root: Path, report: Report) -> None:
        self.root, self._report = root, report
        self._rules: dict[Path, list[tuple[Path, GitIgnoreSpec]]] = {}
        self._private: dict[Path, bool] = {root: False}

    def walk(self, path: Path, above: tuple[Path, ...]) -> Iterator[Path]:
        if self._is_private(path):
            return
        real = Path(os.path.realpath(path))
        if self._is_private(real):
            self._skip(path, "it leads out of the project, or to a dotfile or git-ignored file")
        elif real in above:
            self._skip(path, "it leads back to a folder above it")
        elif real.is_file():
            yield path
        elif not real.is_dir():
            self._skip(path, "it is not a file or a folder")
        else:
            for child in self._children(path):
                yield from self.walk(child, (*above, real))

    def _children(self, folder: Path) -> list[Path]:
        try:
            return [child for child in folder.iterdir() if child.name != "__pycache__"]
        except OSError as error:
            self._skip(folder, f"it cannot be read ({error.strerror})")
            return []

    def _skip(self, path: Path, reason: str) -> None:
        file = path.relative_to(self.root).as_posix()
        remedy = "Put a copy of its content here, or remove it."
        self._report.warn(Problem(file, 1, f"This is not uploaded, as {reason}.", remedy))

    def _is_private(self, path: Path) -> bool:
        if path not in self._private:
            self._private[path] = (
                not path.is_relative_to(self.root)
                or path.name.startswith(".")
                or self._is_private(path.parent)
                or _is_ignored(path, self._rules_in(path.parent))
            )
        return self._private[path]

    def _rules_in(self, folder: Path) -> "list[tuple[Path, GitIgnoreSpec]]":
        if folder not in self._rules:
            above = self._outer_rules if folder == self.root else self._rules_in(folder.parent)
            self._rules[folder] = [*above, *_read_rules(folder, folder / ".gitignore")]
        return self._rules[folder]

    @cached_property
    def _outer_rules(self) -> "list[tuple[Path, GitIgnoreSpec]]":
        """The rules of the repository that holds the project, weakest first."""
        folders = [self.root, *self.root.parents]
        top = next((folder for folder in folders if (folder / ".git").exists()), None)
        if top is None:
            return []
        rules = [rule for file in _exclude_files(top) for rule in _read_rules(top, file)]
        for depth in range(folders.index(top), 0, -1):
            rules += _read_rules(folders[depth], folders[depth] / ".gitignore")
            if _is_ignored(folders[depth - 1], rules):
                # The outer repository ignores the whole project, so its rules do not apply.
                return []
        return rules


def _exclude_files(repository: Path) -> list[Path]:
    config = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))  # noqa: PTH111
    return [
        repository
        / (_git(repository, "config", "--path", "core.excludesFile") or config / "git/ignore"),
        repository
        / (_git(repository, "rev-parse", "--git-path", "info/exclude") or ".git/info/exclude"),
    ]


def _git(repository: Path, *arguments: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "-C", str(repository), *arguments]
        return os.fsdecode(subprocess.run(command, capture_output=True, timeout=10).stdout).strip()
    return ""


def _read_rules(base: Path, file: Path) -> "list[tuple[Path, GitIgnoreSpec]]":
    if not file.is_file():
        return []
    from pathspec import GitIgnoreSpec

    try:
        text = file.read_text("utf-8-sig", errors="surrogateescape")
    except OSError as error:
        raise UsageError(
            f"{file} cannot be read, so nothing is uploaded: {error.strerror}."
        ) from None
    patterns: list[Any] = []
    for line in text.splitlines():
        # Git skips a pattern that it cannot parse.
        with suppress(ValueError):
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return [(base, GitIgnoreSpec(patterns))]


def _is_ignored(path: Path, rules: "list[tuple[Path, GitIgnoreSpec]]") -> bool:
    for base, spec in reversed(rules):
        name = path.relative_to(base).as_posix() + ("/" if path.is_dir() else "")
        if (verdict := spec.check_file(name).include) is not None:
            return verdict
    return False
