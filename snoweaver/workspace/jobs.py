"""Lists, describes and edits a project's jobs, even while other files are broken."""

import builtins
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from snoweaver.compiler.loads import loaded_table
from snoweaver.compiler.routines.statements import compile_routine
from snoweaver.compiler.sql import CALL_FORMS, identifier, literal
from snoweaver.editing import changes, job_edits
from snoweaver.editing.job_drafts import JobDraft
from snoweaver.editing.job_edits import Renamed
from snoweaver.editing.typed_values import with_typed
from snoweaver.errors import Problem
from snoweaver.project import Project, inspect_project
from snoweaver.project.models import Job
from snoweaver.project.models.base import spelling
from snoweaver.project.yaml.edits import without_value
from snoweaver.project.yaml.scalars import typed
from snoweaver.workspace.base import Area

_SAMPLE_VALUES = {"text": "text", "number": 1, "boolean": True, "object": {}, "array": []}


@dataclass(frozen=True)
class JobSummary:
    name: str
    # From the project's root.
    file: str
    type: str
    instance: str
    description: str
    problems: list[Problem]


@dataclass(frozen=True)
class JobDetails(JobSummary):
    """For a broken job, the fields that come from compiling it are empty."""

    # The keys that its file gives.
    properties: dict[str, Any]
    # As file:line.
    used_by: list[str]
    signature: str = ""
    example_call: str = ""
    sql: str = ""
    hosts: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    # The table that it loads: in full, and quoted for SQL.
    table: str | None = None


class Jobs(Area):
    """An edit raises UsageError or ProjectError, with nothing written, if it cannot be made."""

    def project(self) -> Project:
        """The project as it is on disk now, with its broken files left out."""
        return inspect_project(self._workspace.root, self._workspace.target)

    def list(self) -> builtins.list[JobSummary]:
        project = self.project()
        return [_summary(project, name) for name in project.job_files]

    def show(self, name: str, *, resolved: bool = False) -> JobDetails:
        """With `resolved`, its properties include what it inherits."""
        project = self.project()
        name = project.job_name(name)
        settings = job_edits.resolved_settings if resolved else job_edits.written_settings
        known: dict[str, Any] = vars(_summary(project, name)) | {
            "properties": typed(settings(project, name)),
            "used_by": [str(place) for place in job_edits.users_of(project, name)],
        }
        if name not in project.jobs:
            return JobDetails(**known)
        routine, table = compile_routine(project, name), loaded_table(project, name)
        return JobDetails(
            **known,
            signature=routine.signature,
            example_call=example_call(name, project.jobs[name]),
            sql=routine.create,
            hosts=project.hosts_of(name),
            secrets=project.secrets_of(name),
            table=table.name if table else None,
        )

    def draft(self, name: str, *, is_new: bool) -> JobDraft:
        """A job to put together or change step by step, with checks and previews on the way."""
        project = self._project_for_edit()
        if is_new:
            return JobDraft.new(project, name)
        return JobDraft.read(project, project.job_files[project.job_name(name)])

    def set_typed(self, name: str, values: Mapping[str, str]) -> str:
        """Set dotted keys, all or none. Each value is text, as typed on a command line."""
        file = job_edits.file_of(self._project_for_edit(), name)
        original = changes.read_file(self._workspace.root, file)
        text = with_typed(original, values, file, self._workspace.root)
        changes.write_file(self._workspace.root, file, text, expected=original)
        return file

    def unset(self, name: str, *keys: str) -> bool:
        """Remove dotted keys, and say whether the file had any of them."""
        file = job_edits.file_of(self._project_for_edit(), name)
        text = original = changes.read_file(self._workspace.root, file)
        for key in keys:
            text = without_value(text, key, file)
        changes.write_file(self._workspace.root, file, text, expected=original)
        return text != original

    def copy(self, name: str, new_name: str) -> str:
        return job_edits.copy_job(self._project_for_edit(), name, new_name)

    def rename(self, name: str, new_name: str, *, keep_data: bool = True) -> Renamed:
        return job_edits.rename_job(self._project_for_edit(), name, new_name, keep_data=keep_data)

    def removable(self, name: str) -> str:
        """The file that `remove` would delete. It refuses as `remove` does."""
        project = self.project()
        job_edits.require_unused(project, name)
        return job_edits.file_of(project, name)

    def remove(self, name: str) -> str:
        """Refuses while a pipeline, a job or a macro calls it. Its rows and files are kept."""
        return job_edits.remove_job(self._project_for_edit(), name)

    def _project_for_edit(self) -> Project:
        """The edit will make the workspace's own copy of the project stale, so that is dropped."""
        self._workspace.reload()
        return self.project()


def sample_arguments(job: Job) -> dict[str, Any]:
    """Test values, and a sample for any other variable that has no default."""
    return {
        key: variable.test_value if variable.has_test_value else _SAMPLE_VALUES[variable.type]
        for key, variable in job.variables.items()
        if variable.has_test_value or not variable.has_default
    }


def example_call(name: str, job: Job) -> str:
    """SQL that calls a job with its test values, leaving out what has a default."""
    given = sample_arguments(job)
    arguments = ", ".join(f"{identifier(key)} => {literal(value)}" for key, value in given.items())
    return CALL_FORMS[job.instance].format(f"{identifier(name)}({arguments})")


def _summary(project: Project, name: str) -> JobSummary:
    job = project.jobs.get(name)
    keys = vars(job) if job else job_edits.resolved_settings(project, name)
    return JobSummary(
        name,
        job_edits.file_of(project, name),
        spelling(keys.get("type") or ""),
        spelling(keys.get("instance") or "procedure"),
        str(keys.get("description") or ""),
        project.problems_in(project.job_files[name]),
    )
