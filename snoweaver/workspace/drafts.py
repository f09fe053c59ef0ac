"""The project as it would be with a draft saved, read quickly enough to keep up with typing."""

import re
import textwrap
from contextlib import suppress
from typing import Any

from snoweaver.compiler.routines.statements import compile_routine
from snoweaver.editing.changes import read_file
from snoweaver.editing.drafts import Draft
from snoweaver.editing.pipelines import sql_files
from snoweaver.errors import ProjectError
from snoweaver.project import Project, inspect_project
from snoweaver.workspace.jobs import example_call, sample_arguments
from snoweaver.workspace.workspace import Workspace


def draft_workspace(draft: Draft, *, require_host_keys: bool = True) -> Workspace:
    """A workspace to check and preview with, and never to deploy: it leaves out the pipelines
    and jobs that the draft has nothing to do with."""
    project, target, new = draft.project, draft.project.target.name, draft.changes().new
    texts = [new[draft.file] or ""]
    # A SQL file is checked only as part of a pipeline.
    users = sql_files(project).get(draft.file, []) if draft.file.lower().endswith(".sql") else []
    texts += [read_file(project.root, project.pipeline_files[name]) for name in users]
    needed = _jobs_named(project, "\n".join(texts))
    if project.root / draft.file in project.base_files.values():
        # A base is checked only as part of its jobs, and those may call any other.
        needed = {name.lower() for name in project.job_files}
    others = [path for name, path in project.job_files.items() if name.lower() not in needed]
    others += [path for name, path in project.pipeline_files.items() if name not in users]
    overlay = dict.fromkeys(project.relative(path) for path in others) | new
    workspace = Workspace(project.root, target, tolerant=True)
    workspace.project = inspect_project(
        project.root, target, overlay=overlay, require_host_keys=require_host_keys
    )
    return workspace


def preview_draft(draft: Draft) -> dict[str, Any]:
    """What a job would send. A variable with no test value gets a sample of its type."""
    workspace = draft_workspace(draft, require_host_keys=False)
    name, job = workspace.project.job(draft.name)
    return workspace.preview(name, sample_arguments(job))


def job_sql(workspace: Workspace, job: str) -> str:
    """The statement that creates a job's routine, after an example of a call."""
    name, model = workspace.project.job(job)
    example = textwrap.indent(example_call(name, model), "-- ")
    return f"{example}\n\n{compile_routine(workspace.project, name).create}"


def try_library(draft: Draft, template: str) -> Any:
    """Render a template with the project's macros and functions, including the draft's."""
    workspace = draft_workspace(draft)
    if problems := workspace.project.problems_in(draft.project.root / draft.file):
        raise ProjectError(problems)
    # Where two libraries define a macro, the last one wins.
    if (macros := workspace.project.macros).get(draft.name) == draft.text():
        macros[draft.name] = macros.pop(draft.name)
    return workspace.testing.render(template=template)


def _jobs_named(project: Project, text: str) -> set[str]:
    """The jobs that the text, any macro or any base mentions, and those that they mention."""
    files = {name.lower(): path for name, path in project.job_files.items()}
    found: set[str] = set()
    unread = [*project.macro_files.values(), *project.base_files.values()]

    def scan(source: str) -> None:
        named = set(re.findall(r"\w+", source.lower())) & files.keys() - found
        found.update(named)
        unread.extend(files[name] for name in named)

    scan(text)
    while unread:
        with suppress(ProjectError):
            scan(read_file(project.root, unread.pop()))
    return found
