"""The files that jobs and pipelines share: bases, macro libraries, functions and SQL files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nicegui import ui

from snoweaver.console import dialogs, widgets
from snoweaver.console.components import Code, Language
from snoweaver.console.context import PageContext, in_thread
from snoweaver.console.file_editor import CheckResult
from snoweaver.console.pages.file_list import FileListPage
from snoweaver.console.pages.jobs.editor import JobEditor
from snoweaver.console.values import show_value
from snoweaver.console.widgets import box, button, captioned, empty
from snoweaver.editing.libraries import create_shared_file, sample_call
from snoweaver.editing.pipelines import sql_files
from snoweaver.errors import Problem, UsageError
from snoweaver.project.wording import listing
from snoweaver.value_text import counted
from snoweaver.workspace.drafts import try_library

_LANGUAGES: dict[str, Language] = {"function": "Python", "macros": "Jinja", "SQL": "SQL"}
_KINDS = {
    "base": "Base (keys that jobs extend)",
    "macros": "Macro library (Jinja)",
    "function": "Function (Python)",
}


class SharedFilesPage(FileListPage):
    title, noun, new_label = "Shared", "file", "New"

    def __init__(self, context: PageContext) -> None:
        super().__init__(context)
        self._templates: dict[str, str] = {}
        self._sql_files_of: object = None
        self._base = JobEditor(context, self._editor, ["Form", "YAML"])

    def _files(self) -> Mapping[str, Path]:
        project = self._context.project
        groups = (project.base_files, project.macro_files, project.function_files)
        paths = (path for group in groups for path in group.values())
        named = {project.relative(path): path for path in paths}
        return named | {file: project.root / file for file in self._sql_files()}

    def _sql_files(self) -> dict[str, list[str]]:
        if self._sql_files_of is not self._context.project:
            self._sql_files_of = self._context.project
            self._sql_users = sql_files(self._context.project)
        return self._sql_users

    def _kind(self, file: str) -> str:
        if file in self._sql_files():
            return "SQL"
        return {".py": "function", ".j2": "macros"}.get(Path(file).suffix.lower(), "base")

    def _users(self, file: str) -> list[str]:
        """The jobs or the pipelines that name a file."""
        kind, name = self._kind(file), Path(file).stem
        if kind == "SQL":
            return self._sql_files()[file]
        jobs = self._context.project.jobs.items()
        if kind == "base":
            return [n for n, job in jobs if (job.extends or "").lower() == name.lower()]
        return [n for n, j in jobs if name in (j.macros if kind == "macros" else j.all_functions)]

    def _item(self, name: str, path: Path) -> dict[str, Any]:
        kind = self._kind(name)
        users = counted(len(self._users(name)), "pipeline" if kind == "SQL" else "job")
        is_broken = bool(self._context.project.problems_in(path))
        return {"tag": kind, "note": f"Used by {users}", "broken": is_broken}

    def _draw_empty(self) -> None:
        hint = "Jobs can share keys, Jinja macros and Python functions, by naming them."
        with empty("functions", "No bases, macros or functions yet", hint):
            button("Create the first", self._ask_new, look="primary")

    def _draw_file(self) -> None:
        kind = self._kind(self._name)
        with box("pane"):
            self._add_heading({"Remove": self._remove})
            if kind == "base":
                self._base.draw()
            else:
                self._editor.add_notices()
                self._editor.add_text_editor(_LANGUAGES[kind])
        if kind in ("base", "SQL"):
            return
        with box("pane side"):
            with box("head"):
                ui.label("Try it").classes("subtitle grow")
                button("Render", self._try, icon="play_arrow", look="primary")
            with box("body"):
                self._draw_try_it()

    def _checked(self, checked: CheckResult) -> Sequence[Problem]:
        is_base = self._kind(self._name) == "base"
        return self._base.show_checked(checked) if is_base else checked.problems

    def _before_save(self) -> None:
        if self._kind(self._name) == "base":
            self._base.hide_credentials()

    def _draw_try_it(self) -> None:
        path = self._name
        template = self._templates.setdefault(path, sample_call(path, self._editor.draft.typed))
        with captioned("Template"):
            Code(
                "Template", template, "Jinja", lambda text: self._templates.update({path: text})
            ).classes("tall")
            hint = "It runs on this machine, with the code as it stands here, saved or not."
            ui.label(hint).classes("hint")
        self._outcome = box("stack outcome")
        with self._outcome:
            empty("play_circle", "Not rendered yet", "Put in some arguments, and press Render.")

    async def _try(self) -> None:
        outcome, draft = self._outcome, self._editor.draft.snapshot()
        template = self._templates[self._name]
        with widgets.filling(outcome, "Rendering"):
            output = await in_thread(
                lambda: self._context.shared.mask(try_library(draft, template))
            )
            if not outcome.is_deleted:
                with outcome.clear(), captioned("Output"):
                    show_value("Output", output)

    async def _ask_new(self) -> None:
        async def create() -> None:
            project, wanted = self._context.project, widgets.entered(name)
            path = await in_thread(lambda: create_shared_file(project, wanted, kind.value))
            await self._show_new(path)

        if await self._editor.may_leave():
            with dialogs.dialog("New shared file", "Create", create):
                name = widgets.text_field("Name").props("autofocus")
                kind = widgets.select_field("Kind", _KINDS, "macros")

    async def _remove(self) -> None:
        draft = self._editor.draft
        if users := self._users(draft.file):
            raise UsageError(
                f"{draft.name} is used by {listing(users)}, so it was not removed. "
                "Take it out of those first."
            )
        if await dialogs.confirm("Remove this file?", f"This deletes {draft.file}.", "Remove"):
            await self._editor.remove()
            await self._show_new("")
