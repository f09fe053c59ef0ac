"""Creates, copies, renames and removes jobs. Each either happens whole or changes nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from snoweaver.editing.changes import change_files, read_file
from snoweaver.editing.job_uses import FileLine, JobUses
from snoweaver.errors import ProjectError, UsageError
from snoweaver.project.bases import Bases, resolved_keys
from snoweaver.project.checks.stored_names import stores_data
from snoweaver.project.files import Files
from snoweaver.project.job_files import read_job
from snoweaver.project.models import Job
from snoweaver.project.project import Project
from snoweaver.project.report import Report
from snoweaver.project.sql_names import numbered_names, refuse_job_name, usable_name
from snoweaver.project.wording import describe, listing
from snoweaver.project.yaml.edits import with_value, without_value


@dataclass(frozen=True)
class Renamed:
    old: str
    new: str
    file: str
    # The name under which its rows, state and files stay, if that is not the new one.
    stored_as: str | None
    updated: list[FileLine] = field(default_factory=list)
    # Places that may name the job. They were not rewritten, since that is uncertain.
    to_review: list[FileLine] = field(default_factory=list)


def file_of(project: Project, name: str) -> str:
    return project.relative(project.job_files[project.job_name(name)])


def check_new_name(
    project: Project, name: str, instance: str = "procedure", *, replacing: str = ""
) -> None:
    for taken in project.job_files:
        if taken.lower() == name.lower() and (taken != replacing or taken == name):
            raise UsageError(
                f"The name {describe(name)} is taken by {file_of(project, taken)}. Choose another."
            )
    if refusal := refuse_job_name(name, instance):
        usable = usable_name(name, "job")
        raise UsageError(f"{refusal[0]} Try {usable}{'_job' * (usable == name.lower())}.")


def new_job_file(project: Project, name: str) -> str:
    folders = (path.name for path in project.root.iterdir() if path.name.lower() == "jobs")
    return f"{next(folders, 'jobs')}/{name}.yml"


def copy_job(project: Project, name: str, new_name: str) -> str:
    """The copy starts with no rows, state or files, and gets recordings of its own."""
    old, job = file_of(project, name), _unchecked_job(project, name)
    check_new_name(project, new_name, job.instance)
    new = _beside(old, new_name)
    text = without_value(read_file(project.root, old), "stored_as", old)
    changes: dict[str, str] = {}
    paths = free_recordings(project, new_name)
    for index, case in enumerate(job.tests):
        if case.recording:
            path = next(paths)
            text = with_value(text, ("tests", index, "recording"), path, old)
            if (recorded := project.root / case.recording).is_file():
                changes[path] = recorded.read_text("utf-8-sig", errors="replace")
    changes[new] = text
    change_files(project.root, changes, expected=dict.fromkeys(changes), origins={new: old})
    return new


def free_recordings(project: Project, name: str) -> Iterator[str]:
    """Paths for a job's new recordings that no file or test case uses yet."""
    cases = (case for job in project.jobs.values() for case in job.tests)
    taken = {case.recording.lower() for case in cases if case.recording}
    for stem in numbered_names(name):
        path = f"recordings/{stem}.json"
        if path.lower() not in taken and not (project.root / path).exists():
            yield path


def rename_job(project: Project, name: str, new_name: str, *, keep_data: bool = True) -> Renamed:
    """No data moves: `stored_as` makes the job go on under its old name, on every target."""
    name = project.job_name(name)
    old, job = file_of(project, name), _unchecked_job(project, name)
    check_new_name(project, new_name, job.instance, replacing=name)
    new, uses = _beside(old, new_name), JobUses(project, name, job.instance)
    expected: dict[str, str | None] = {old: read_file(project.root, old)}
    rewritten = uses.rewritten(new_name)
    expected |= {file: uses.texts[file] for file in rewritten}

    # A job with an unusable name has never run, so it has no data.
    has_data = stores_data(job) and not refuse_job_name(name, job.instance)
    stored = job.stored_as or (name if has_data else None)
    if not keep_data or stored == new_name:
        stored = None
    text = rewritten.get(old, expected[old] or "")
    text = (
        with_value(text, "stored_as", stored, old) if stored else without_value(text, "stored_as")
    )

    changes: dict[str, str | None] = {new: text, **rewritten, old: None}
    if new.lower() != old.lower():
        expected[new] = None
    to_review = uses.mentions(rewritten, in_sql_text=not stored)
    change_files(project.root, changes, expected=expected, origins={new: old})
    return Renamed(
        name,
        new_name,
        new,
        stored,
        [FileLine(new, place.line) if place.file == old else place for place in uses.places],
        [place for place in to_review if place.file != old and name.lower() != new_name.lower()],
    )


def users_of(project: Project, name: str) -> list[FileLine]:
    name = project.job_name(name)
    try:
        instance = _unchecked_job(project, name).instance
    except ProjectError:
        instance = "procedure"
    own = file_of(project, name)
    return [place for place in JobUses(project, name, instance).places if place.file != own]


def require_unused(project: Project, name: str) -> None:
    if places := users_of(project, name):
        raise UsageError(
            f"{project.job_name(name)} is used at {listing(map(str, places))}, "
            "so it was not removed. Take it out of those first."
        )


def remove_job(project: Project, name: str) -> str:
    require_unused(project, name)
    file = file_of(project, name)
    change_files(project.root, {file: None})
    return file


def written_settings(project: Project, name: str) -> dict[str, Any]:
    """A job's keys as its file gives them. Empty if the file is not a YAML mapping."""
    return Files(project.root).read_keys(file_of(project, name))


def resolved_settings(project: Project, name: str) -> dict[str, Any]:
    """A job's keys with all that it inherits, as a file with no base would give them."""
    keys = resolved_keys(project.root, written_settings(project, name))
    return {key: value for key, value in keys.items() if key != "extends"}


def _unchecked_job(project: Project, name: str) -> Job:
    """Reads a job without running its checks, so that one with no host key yet can be edited."""
    report = Report()
    files = Files(project.root)
    written = files.read_yaml(file_of(project, name), report)
    document = written and Bases(files, report).extend(written)
    found = document and read_job(name, document, report)
    if not found or found.unsure:
        raise ProjectError(report.problems)
    return found.job


def _beside(file: str, name: str) -> str:
    return str(PurePosixPath(file).with_stem(name))
