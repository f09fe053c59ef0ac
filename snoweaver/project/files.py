"""A project's source files, as they are on disk or as they would be after unsaved edits."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from snoweaver.errors import Problem, UsageError
from snoweaver.project.report import Report
from snoweaver.project.yaml.source import Document, read_yaml
from snoweaver.project.yaml.values import mapping_at

PROJECT_FILES = ("snoweaver.yml", "snoweaver.yaml")
YAML_SUFFIXES = (".yml", ".yaml")
MAX_FILE_BYTES = 4_000_000

# New text for files, by their path from the root with forward slashes. None removes a file.
Overlay = Mapping[str, str | None]

_LEFT_BY_TOOLS = re.compile(r"^[.#~]|^__\w+__(\.py)?$|~$|\.(bak|orig|rej|sw[op]|tmp|old)$", re.I)
_LOOKALIKES = {".jinja", ".jinja2", ".json", ".j2", ".yml", ".yaml", ""}


def find_root(start: Path) -> Path:
    """The nearest folder at or above `start` that holds a project file."""
    start = start.resolve()
    for folder in (start, *start.parents):
        if Files(folder).project_files():
            return folder
    raise UsageError(
        f"There is no snoweaver.yml in {start} or above it. "
        "Run `snoweaver init` to start a project, or name one with --project."
    )


def plain_text(text: str) -> str:
    """Without a BOM, and with `\\n` as every line end."""
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


@dataclass(frozen=True)
class Files:
    root: Path
    overlay: Overlay = field(default_factory=dict)

    def project_files(self) -> list[str]:
        names = self._top_names() | set(self.overlay)
        found = (name for name in names if name.lower() in PROJECT_FILES)
        return sorted(filter(self.exists, found), reverse=True)

    def exists(self, file: str) -> bool:
        if file in self.overlay:
            return self.overlay[file] is not None
        return os.path.isfile(self.root / file)  # noqa: PTH113 - Path.is_file can raise

    def is_inside(self, file: str) -> bool:
        """Whether a path stays in the project, once `..` and links are followed."""
        return "\0" not in file and Path(os.path.realpath(self.root / file)).is_relative_to(
            self.root
        )

    def read_text(self, file: str, report: Report) -> str | None:
        """The file's text with plain line ends, or None with the reason reported."""
        try:
            content = self._read_bytes(file)
            if len(content) <= MAX_FILE_BYTES:
                return plain_text(content.decode())
            cause = f"This file is larger than {MAX_FILE_BYTES // 1_000_000} MB."
            report.error(Problem(file, 1, cause, "Move large data to stage_assets/."))
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            report.error(Problem(file, line, "This file is not UTF-8 text.", "Save it as UTF-8."))
        except OSError as error:
            cause = f"This file cannot be read: {error.strerror}."
            report.error(Problem(file, 1, cause, "Check that it exists and is yours to read."))
        return None

    def read_yaml(self, file: str, report: Report) -> Document | None:
        text = self.read_text(file, report)
        return None if text is None else read_yaml(file, text, report)

    def read_keys(self, file: str) -> dict[str, Any]:
        """A YAML file's keys and values, unchecked. Empty if the file is not a mapping."""
        document = self.read_yaml(file, Report())
        return mapping_at(document and document.data)

    def named(self, folder: str, suffixes: tuple[str, ...], report: Report) -> dict[str, str]:
        """The path of each source file under `folder`, by its name without the suffix."""
        found: dict[str, str] = {}
        taken: dict[str, str] = {}
        for file in sorted(self._under(folder, report)):
            path = PurePosixPath(file)
            if any(_LEFT_BY_TOOLS.search(part) for part in path.parts):
                continue
            if path.suffix.lower() not in suffixes:
                if _looks_misnamed(path, suffixes):
                    remedy = f"If it is meant to be read, end its name with {suffixes[0]}."
                    report.warn(Problem(file, 1, "This file is ignored.", remedy))
            elif other := taken.get(path.stem.lower()):
                cause = f"The name `{path.stem}` is taken by {other}."
                remedy = "Rename one. Folders and letter case do not tell names apart."
                report.error(Problem(file, 1, cause, remedy))
            else:
                found[path.stem] = taken[path.stem.lower()] = file
        return dict(sorted(found.items()))

    def _read_bytes(self, file: str) -> bytes:
        if (text := self.overlay.get(file)) is not None:
            return text.encode(errors="surrogatepass")
        if not self.exists(file):
            raise OSError(0, "it is not a regular file")
        with (self.root / file).open("rb") as stream:
            return stream.read(MAX_FILE_BYTES + 1)

    def _under(self, folder: str, report: Report) -> set[str]:
        unsaved = {file for file in self.overlay if file.startswith(f"{folder}/")}
        removed = {file for file in unsaved if self.overlay[file] is None}
        spellings = [name for name in self._top_names() if name.lower() == folder]
        saved = {file for name in spellings for file in self._walk(name, report)}
        return (saved | unsaved) - removed

    def _top_names(self) -> set[str]:
        try:
            return {path.name for path in self.root.iterdir()}
        except OSError:
            return set()

    def _walk(self, folder: str, report: Report) -> Iterator[str]:
        # Skipping an unreadable folder would make its jobs look deleted.
        def refuse(error: OSError) -> None:
            file = Path(error.filename).relative_to(self.root).as_posix()
            cause = f"This folder cannot be read: {error.strerror}."
            report.error(Problem(file, 1, cause, "Check that it is a folder, and yours to read."))

        seen = set()
        for parent, folders, names in os.walk(self.root / folder, onerror=refuse, followlinks=True):
            if (real := os.path.realpath(parent)) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not _LEFT_BY_TOOLS.search(name))
            prefix = Path(parent).relative_to(self.root).as_posix()
            yield from (f"{prefix}/{name}" for name in names)


def _looks_misnamed(path: PurePosixPath, suffixes: tuple[str, ...]) -> bool:
    """True for `a.yml.txt`, and for a lookalike such as `a.jinja` right in the folder."""
    if PurePosixPath(path.stem).suffix.lower() in suffixes:
        return True
    return len(path.parts) == 2 and path.suffix.lower() in _LOOKALIKES and not path.name.isupper()
