"""One pipeline's file while it is checked."""

import posixpath
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from snoweaver.project.files import Files
from snoweaver.project.models import Job, Target
from snoweaver.project.report import Report
from snoweaver.project.uploads import uploadable_files
from snoweaver.project.wording import describe
from snoweaver.project.yaml.source import Document, KeyPath


class ProjectParts(NamedTuple):
    """The parts of a project that its pipelines refer to."""

    target: Target
    target_names: list[str]
    variables: dict[str, Any]
    jobs: dict[str, Job]
    job_files: dict[str, str]


@dataclass
class PipelineFile:
    document: Document
    project: ProjectParts
    files: Files
    report: Report
    _uploads: dict[PurePosixPath, dict[str, Path]] = field(default_factory=dict)

    def error(self, path: KeyPath, cause: str, remedy: str = "") -> None:
        self.report.error(self.document.problem(path, cause, remedy))

    def warn(self, path: KeyPath, cause: str, remedy: str = "") -> None:
        self.report.warn(self.document.problem(path, cause, remedy))

    def existing_file(self, path: KeyPath, written: str) -> str | None:
        """The file that a key names, by its path from the project's root."""
        files, file = self.files, posixpath.normpath(written.replace("\\", "/"))
        if posixpath.isabs(file) or not files.is_inside(file):
            remedy = "Move the file into the project, and give its path from the root."
            self.error(path, f"{describe(written)} is not a path inside the project.", remedy)
            return None
        if not files.exists(file):
            beside = posixpath.join(posixpath.dirname(self.document.file), file)
            hint = f" Did you mean `{beside}`?" if files.exists(beside) else ""
            remedy = f"Paths start at the project's root.{hint}"
            self.error(path, f"There is no file {describe(written)}.", remedy)
            return None
        return file

    def uploads(self, folder: PurePosixPath) -> dict[str, Path]:
        if folder not in self._uploads:
            root = self.files.root
            self._uploads[folder] = uploadable_files(root, root / folder, self.report)
        return self._uploads[folder]
