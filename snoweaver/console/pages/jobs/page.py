"""The jobs: a list, one job's form or YAML, and the ways to try it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from snoweaver.console import dialogs
from snoweaver.console.context import PageContext
from snoweaver.console.file_editor import CheckResult
from snoweaver.console.pages.file_list import FileListPage
from snoweaver.console.pages.jobs.editor import JobEditor
from snoweaver.console.pages.jobs.new import ask_new_job
from snoweaver.console.pages.jobs.panel import JobPanel
from snoweaver.console.widgets import box, button, empty, toast
from snoweaver.errors import Problem


class JobsPage(FileListPage):
    title, noun, new_label = "Jobs", "job", "New job"

    def __init__(self, context: PageContext) -> None:
        super().__init__(context)
        self._panel = JobPanel(context, self._editor)
        self._tabs = JobEditor(context, self._editor, ["Form", "YAML", "SQL"])

    def _files(self) -> Mapping[str, Path]:
        return self._context.project.job_files

    def _item(self, name: str, path: Path) -> dict[str, Any]:
        job = self._context.project.jobs.get(name)
        return {"tag": job.type, "note": job.description} if job else {"broken": True, "note": ""}

    def _draw_empty(self) -> None:
        hint = "A job is a web request, a template, an SSH command or an SFTP transfer."
        with empty("bolt", "No jobs yet", hint):
            button("Create the first job", self._ask_new, look="primary")

    def _draw_file(self) -> None:
        with box("pane"):
            self._add_heading({"Copy": self._copy, "Rename": self._rename, "Remove": self._remove})
            self._tabs.draw()
        self._panel.draw(self._name)

    def _checked(self, checked: CheckResult) -> Sequence[Problem]:
        self._panel.renew()
        return self._tabs.show_checked(checked)

    def _before_save(self) -> None:
        self._tabs.hide_credentials()

    async def _ask_new(self) -> None:
        if await self._editor.may_leave():
            ask_new_job(self._context, self._show_new)

    async def _copy(self) -> None:
        async def copy(new_name: str) -> None:
            await self._context.use(lambda workspace: workspace.jobs.copy(self._name, new_name))
            await self._show_new(new_name)

        if await self._editor.may_leave():
            dialogs.ask_name(f"Copy {self._name}", "Copy", f"{self._name}_copy", copy)

    async def _rename(self) -> None:
        async def rename(new_name: str) -> None:
            renamed = await self._context.use(lambda w: w.jobs.rename(self._name, new_name))
            await self._show_new(renamed.new)
            if stored := renamed.stored_as:
                text = f"Its state, results and files stay under {stored}, the name that SQL needs."
                toast(text, "info")
            if places := ", ".join(map(str, renamed.to_review)):
                toast(f"The old name may still be meant at {places}.", "warning")

        if await self._editor.may_leave():
            dialogs.ask_name(f"Rename {self._name}", "Rename", self._name, rename)

    async def _remove(self) -> None:
        name = self._name
        text = f"This deletes {self._editor.draft.file}. Its saved results and files are kept."
        if await dialogs.confirm(f"Remove {name}?", text, "Remove"):
            await self._context.use(lambda workspace: workspace.jobs.remove(name))
            await self._show_new("")
            toast(f"Removed {name}.")
