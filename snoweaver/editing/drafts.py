"""The unsaved edits to one file. The console and the terminal's editor both keep theirs here."""

import re
import shutil
import subprocess
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from pathspec import GitIgnoreSpec

from snoweaver.editing.changes import change_files, read_file
from snoweaver.editing.field_paths import FieldPath
from snoweaver.errors import Problem, ProjectError, UsageError
from snoweaver.project.files import YAML_SUFFIXES, Files
from snoweaver.project.models import Secret
from snoweaver.project.project import Project
from snoweaver.project.report import Report
from snoweaver.project.settings.environment import secret_variables
from snoweaver.project.yaml.edits import with_value, without_value
from snoweaver.project.yaml.source import Node, parse_yaml, read_yaml
from snoweaver.project.yaml.values import map_texts
from snoweaver.project.yaml.writer import block, flow


@dataclass(frozen=True)
class NewSecret:
    type: str = "generic_string"
    # The text, or the user name and the password. None leaves one for the user to set.
    values: tuple[str | None, ...] = field(default=(), repr=False)

    def variables(self, name: str) -> dict[str, str | None]:
        """The value for each of the secret's environment variables."""
        names = secret_variables(name, Secret.model_validate({"type": self.type}))
        return dict(zip(names, (*self.values, None, None), strict=False))


@dataclass(frozen=True, order=True)
class UnparsedText(Problem):
    """What was typed into the field of `key`, and cannot go into the file yet."""

    text: str = ""


@dataclass
class Draft:
    """Nothing is written before `save`.

    `typed` is the text as it was last read or typed. `text()` applies `settings` to it afresh each
    time, so a key that is emptied and filled in again keeps its place and its comment.
    """

    project: Project
    # From the project's root, with forward slashes.
    file: str
    # What the file held when it was last read or written. None if there is no file yet.
    saved: str | None = None
    typed: str = ""
    # The YAML values, which fields change in place. Empty unless `is_parsed`.
    settings: dict[str, Any] = field(default_factory=dict)
    is_parsed: bool = True
    # What a job or a base takes from the base that it extends.
    inherited: dict[str, Any] = field(default_factory=dict)
    # By dotted key. Saving is refused while there is any.
    unparsed: dict[str, UnparsedText] = field(default_factory=dict)
    # Values that a choice, such as a job's type, took out. They return if it is undone.
    set_aside: dict[str, Any] = field(default_factory=dict)
    # What saving also declares in the project file.
    secrets: dict[str, NewSecret] = field(default_factory=dict)
    project_variables: dict[str, Any] = field(default_factory=dict)
    # Remarks to show its author, such as a curl option that was left out.
    notes: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, project: Project, path: Path) -> Self:
        text = read_file(project.root, path)
        draft = cls(project, project.relative(path), text)
        draft.retype(text)
        draft.parse()
        return draft

    @property
    def name(self) -> str:
        return Path(self.file).stem

    def retype(self, text: str) -> None:
        self.typed, self.is_parsed = text, False
        self.settings.clear()

    def parse(self) -> None:
        """Take the settings from what was typed, if that is a YAML mapping."""
        if not self.is_parsed and self.file.lower().endswith(YAML_SUFFIXES):
            with suppress(ProjectError):
                if isinstance(values := read_values(self.typed), dict | None):
                    self.settings.update(values or {})
                    self.is_parsed = True

    def inherit(self) -> None:
        """Called after `extends` changes. Only a job's draft has anything to do."""

    def base_keys(self) -> dict[tuple[str, ...], bool]:
        """The path of each key that a base gives, and whether the file inherits it unchanged."""
        return {}

    def revert_to_base(self, path: tuple[str, ...]) -> None:
        self.retype(without_value(self.text(), path, self.file))
        self.parse()

    def saved_settings(self) -> dict[str, Any]:
        saved = type(self)(self.project, self.file, typed=self.saved or "", is_parsed=False)
        saved.parse()
        return saved.settings

    def keep_unparsed(self, key: str, text: str, cause: str) -> None:
        self.unparsed[key] = UnparsedText(self.file, 1, cause, key=key, text=text)

    def unparsed_under(self, key: str) -> list[str]:
        return [each for each in self.unparsed if f"{each}.".startswith(f"{key}.")]

    def rename_key(self, parent: tuple[str, ...], old: str, new: str) -> None:
        """Rename a key of the mapping at `parent`. Its place and its comments stay."""
        text, keys = self._written_keys(parent)
        if not new or (new != old and new in keys):
            raise UsageError(f"The name {new} is taken." if new else "Give it a name.")
        if old not in keys:
            raise UsageError(f"{old} comes from a base or a YAML anchor, so rename it there.")
        self.retype(text[: keys[old].start] + flow(new) + text[keys[old].end :])
        self.parse()
        before, after = (".".join((*parent, name)) for name in (old, new))
        for key in self.unparsed_under(before):
            moved = self.unparsed.pop(key)
            self.keep_unparsed(after + key.removeprefix(before), moved.text, moved.cause)

    def remove_key(self, path: tuple[str, ...]) -> None:
        """Remove an entry, with the comment lines right above it."""
        text, keys = self._written_keys(path[:-1])
        if key := keys.get(path[-1]):
            *lines, indent = text[: key.start].split("\n")
            while lines and not indent.strip() and lines[-1].startswith(f"{indent}#"):
                lines.pop()
            self.typed = "\n".join([*lines, indent]) + text[key.start :]
        FieldPath(self.settings, path).unset()
        for unparsed in self.unparsed_under(".".join(path)):
            del self.unparsed[unparsed]

    def _written_keys(self, path: tuple[str, ...]) -> tuple[str, dict[str, Node]]:
        """The text, and where in it each key of the mapping at `path` stands."""
        text = self.text()
        document = read_yaml(self.file, text, Report())
        trail = document.trail(path) if document else []
        return text, trail[-1].keys if len(trail) > len(path) else {}

    def snapshot(self) -> Self:
        """A copy that another thread can work on while the editing goes on."""
        copies = {
            name: deepcopy(getattr(self, name)) for name in ("settings", "unparsed", "secrets")
        }
        return replace(self, **copies)

    def text(self) -> str:
        return with_value(self.typed, (), self.settings, self.file) if self.settings else self.typed

    def changes(self) -> "FileChanges":
        """All that saving would write."""
        changes = FileChanges(self.project.root)
        changes.declare(self.secrets, self.project_variables)
        changes.old[self.file], changes.new[self.file] = self.saved, self.text()
        return changes

    def secret_news(self) -> list[str]:
        """What to tell the author of each new secret, once the draft is saved."""
        news = []
        for name, secret in self.secrets.items():
            unset = [key for key, value in secret.variables(name).items() if value is None]
            state = f"Set {' and '.join(unset)} in .env." if unset else "Its value is in .env."
            news.append(f"Declared the secret {name}. {state}")
        return news

    def save(self) -> None:
        """Raises, with nothing written, if the project would break or the file has changed."""
        if self.unparsed:
            raise UsageError("\n".join(f"{k}: {text.cause}" for k, text in self.unparsed.items()))
        changes = self.changes()
        change_files(self.project.root, changes.new, expected=changes.old)


class FileChanges:
    """New text for some files, and the text that each had when it was read."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.old: dict[str, str | None] = {}
        self.new: dict[str, str | None] = {}

    def text(self, file: str) -> str:
        if file not in self.old:
            exists = Files(self._root).exists(file)
            self.old[file] = read_file(self._root, file) if exists else None
        return self.new.get(file, self.old[file]) or ""

    def add_lines(self, file: str, lines: list[str]) -> None:
        text = self.text(file)
        gap = "\n" if text and not text.endswith("\n") else ""
        self.new[file] = text + gap + "".join(f"{line}\n" for line in lines)

    def declare(self, secrets: dict[str, NewSecret], variables: dict[str, Any]) -> None:
        """Add them to the project file, and the secrets' values to .env."""
        file = Files(self._root).project_files()[0]
        declared = {("variables", name): value for name, value in variables.items()}
        for name, secret in secrets.items():
            declared["secrets", name] = {"type": secret.type}
        lines = [
            f"{variable}={_env_text(value)}"
            for name, secret in secrets.items()
            for variable, value in secret.variables(name).items()
            if value is not None
        ]
        if lines:
            self._keep_env_private()
            self.add_lines(".env", lines)
        for key, value in declared.items():
            self.new[file] = with_value(self.text(file), key, value, file)

    def _keep_env_private(self) -> None:
        if _is_tracked(self._root, ".env"):
            raise UsageError(
                "Git tracks .env, so a secret saved there would be committed. "
                "Run `git rm --cached .env` first. Nothing was changed."
            )
        if not GitIgnoreSpec.from_lines(self.text(".gitignore").split("\n")).match_file(".env"):
            self.add_lines(".gitignore", [".env"])


def read_values(text: str) -> Any:
    """A piece of YAML. Aliases become copies, so that changing one value changes no other."""
    return map_texts(parse_yaml("YAML", text).data, lambda text, _: text)


def write_values(value: Any) -> str:
    head, lines = block(value, 2)
    return "\n".join([head, *(f"  {line}" for line in lines)] if head else lines)


def _is_tracked(root: Path, file: str) -> bool:
    command = ["git", "ls-files", "--", file]
    return bool(
        shutil.which("git") and subprocess.run(command, cwd=root, capture_output=True).stdout
    )


def _env_text(value: str) -> str:
    if re.fullmatch(r"[\w.:/+=@%,-]*", value, re.ASCII):
        return value
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"}
    return '"' + value.translate(str.maketrans(escapes)) + '"'
