"""The tabs in which a job or a base is edited."""

from collections.abc import Sequence
from copy import deepcopy

from snoweaver.console import widgets
from snoweaver.console.components import Code
from snoweaver.console.context import PageContext
from snoweaver.console.file_editor import CheckResult, FileEditor
from snoweaver.console.forms.form import Form
from snoweaver.console.pages.jobs.form import JobForm
from snoweaver.console.pages.jobs.live_view import LiveView
from snoweaver.console.widgets import box
from snoweaver.editing.curl.literals import hide_credentials
from snoweaver.errors import Problem
from snoweaver.workspace.drafts import job_sql


class JobEditor:
    def __init__(self, context: PageContext, editor: FileEditor, tabs: Sequence[str]) -> None:
        self._context, self._editor, self._names = context, editor, tabs
        self._form: Form | None = None
        self._sql: LiveView[str] | None = None
        self._tab = tabs[0]

    def draw(self) -> None:
        with box("subhead"):
            self._tabs = widgets.tabs(self._names, self._show_tab, self._tab)
        self._editor.add_notices()
        self._body = box("body flush")
        self._show_tab(self._tab)

    def show_checked(self, checked: CheckResult) -> Sequence[Problem]:
        if self._sql:
            self._sql.renew(checked)
        return self._form.show_problems(checked.problems) if self._form else checked.problems

    def hide_credentials(self) -> None:
        draft = self._editor.draft
        draft.parse()
        before = deepcopy(draft.settings)
        hide_credentials(draft)
        if draft.settings != before:
            self._show_tab(self._tab)

    def _show_tab(self, tab: str) -> None:
        self._tab, self._form, self._sql = tab, None, None
        draft = self._editor.draft
        draft.parse()
        with self._body.clear():
            if tab == "YAML":
                self._editor.add_text_editor("YAML")
            elif tab == "SQL":
                self._sql = LiveView(
                    box("body flush"),
                    draft.name,
                    lambda workspace: job_sql(workspace, draft.name),
                    lambda sql: Code("Generated SQL", sql, "SQL", fills=True),
                )
            elif not draft.is_parsed:
                self._editor.add_yaml_error("form", self._tabs)
            else:
                self._form = JobForm(self._context, self._editor).form
        self._editor.check()
