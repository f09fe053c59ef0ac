"""Reads the files of an export, and their keys."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from snoweaver.errors import Problem, UsageError
from snoweaver.project.files import YAML_SUFFIXES, Files
from snoweaver.project.models.base import spelling
from snoweaver.project.report import Report
from snoweaver.project.wording import choose_from, describe
from snoweaver.project.yaml.source import Document, KeyPath

# For each key's current name, its earlier ones.
Spellings = Mapping[str, tuple[str, ...]]

JOB, LIBRARY, FUNCTION = "job_definition", "macro_lib", "function"
_FILE_NAMES = f"{JOB}_NAME.yaml, {LIBRARY}_NAME.yaml or {FUNCTION}_NAME.yaml"
_STEM = re.compile(rf"({JOB}|{LIBRARY}|{FUNCTION})_(.+)", re.I)
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_EMPTY: tuple[Any, ...] = (None, [], {})


@dataclass
class ExportedFile:
    """One file of the export. Its report's warnings tell what the import changes or drops."""

    kind: str
    name: str
    file: str
    report: Report = field(default_factory=Report)
    document: Document | None = None

    def keys(self, spellings: Spellings) -> "ExportedKeys":
        return ExportedKeys(self, (), self.document and self.document.data, spellings)


def read_export(directory: Path, report: Report) -> list[ExportedFile]:
    if not directory.is_dir():
        raise UsageError(f"{directory} is not a folder. Name the one that holds {_FILE_NAMES}.")
    entries: dict[tuple[str, str], ExportedFile] = {}
    for path in sorted(directory.iterdir()):
        if path.name.startswith(".") or path.suffix.lower() not in YAML_SUFFIXES:
            continue
        if not (named := _STEM.fullmatch(path.stem)):
            report.warn(
                Problem(path.name, 1, f"This file is not named {_FILE_NAMES}, so it is skipped.")
            )
            continue
        entry = ExportedFile(named[1].lower(), named[2], path.name)
        twin = entries.setdefault((entry.kind, entry.name.lower()), entry)
        if twin is not entry:
            cause = f"{path.name} has this name too."
            twin.report.error(Problem(twin.file, 1, cause, "Remove or rename one."))
        else:
            entry.document = Files(directory).read_yaml(path.name, entry.report)
    if not entries:
        raise UsageError(f"{directory} is no export: it has no file named {_FILE_NAMES}.")
    return list(entries.values())


class ExportedKeys:
    """A mapping of the export, read by the keys' current names. An empty key counts as absent."""

    def __init__(self, entry: ExportedFile, path: KeyPath, data: Any, spellings: Spellings) -> None:
        self.entry, self._path = entry, path
        self._written: dict[str, str] = {}
        self._values: dict[str, Any] = {}
        self._is_mapping = isinstance(data, dict)
        if not self._is_mapping:
            self.refuse("", f"This must be a mapping of keys, not {describe(data)}.")
            return
        current = {old: key for key, earlier in spellings.items() for old in (key, *earlier)}
        for written, value in data.items():
            key = current.get(spelling(written))
            if key is None:
                self._unknown(written, value)
            elif self._written.setdefault(key, written) == written:
                self._values[key] = value
            elif value != self._values[key]:
                cause = f"`{written}` and `{self._written[key]}` are one key, with two values."
                self.refuse(written, cause, "Remove one.")

    def note(self, key: str, cause: str, remedy: str = "") -> None:
        self.entry.report.warn(self.problem(key, cause, remedy))

    def refuse(self, key: str, cause: str, remedy: str = "Correct it in the export.") -> None:
        if self.entry.document:
            self.entry.report.error(self.problem(key, cause, remedy))

    def problem(self, key: str, cause: str, remedy: str, text_line: int = 0) -> Problem:
        assert self.entry.document
        path = (*self._path, self._written.get(key, key))
        problem = self.entry.document.problem(path, cause, remedy, text_line=text_line)
        return replace(problem, key="")

    def has(self, key: str) -> bool:
        return not _is_empty(self._values.get(key))

    def require(self, *keys: str) -> None:
        for key in keys:
            if self._is_mapping and not self.has(key):
                self.refuse(key, f"`{key}` is missing or empty.")

    def text(self, key: str) -> str:
        value = self._values.get(key)
        if not isinstance(value, str) and value not in _EMPTY:
            self._mistyped(key, "text")
        return str(value) if isinstance(value, str) else ""

    def choice(self, key: str, choices: Mapping[str, Any], default: Any = None) -> Any:
        if not (word := spelling(self.text(key))):
            return default
        if word not in choices:
            cause = f"`{self._written[key]}` cannot be {describe(self._values[key])}."
            self.refuse(key, cause, choose_from(word, choices))
        return choices.get(word, default)

    def flag(self, key: str) -> bool:
        return bool(self.choice(key, _FLAGS))

    def words(self, key: str) -> list[str]:
        items = self._list(key)
        if all(isinstance(item, str) for item in items):
            return [item.strip() for item in items]
        self._mistyped(key, "a list of plain values")
        return []

    def items(self, key: str, spellings: Spellings) -> Iterator["ExportedKeys"]:
        for index, item in enumerate(self._list(key)):
            yield ExportedKeys(
                self.entry, (*self._path, self._written[key], index), item, spellings
            )

    def _list(self, key: str) -> list[Any]:
        if not self.has(key):
            return []
        if isinstance(value := self._values[key], list):
            return value
        self._mistyped(key, "a list")
        return []

    def _mistyped(self, key: str, expected: str) -> None:
        cause = f"`{self._written[key]}` must be {expected}, not {describe(self._values[key])}."
        self.refuse(key, cause)

    def _unknown(self, key: str, value: Any) -> None:
        if _is_empty(value):
            self.note(key, f"The unknown key {describe(key)} is empty, and is dropped.")
        else:
            remedy = "Remove it from the export, and carry its effect over by hand."
            self.refuse(key, f"The importer does not know the key {describe(key)}.", remedy)


def _is_empty(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else value in _EMPTY
