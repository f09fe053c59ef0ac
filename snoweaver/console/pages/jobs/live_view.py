"""A view of a job that follows its file as it stands in the editor, saved or not."""

from collections.abc import Callable
from typing import Generic, TypeVar

from nicegui import background_tasks, ui

from snoweaver.console.context import RequestSequence, in_thread
from snoweaver.console.file_editor import CheckResult
from snoweaver.console.widgets import empty, notice
from snoweaver.errors import SnoweaverError
from snoweaver.workspace import Workspace

T = TypeVar("T")


class LiveView(Generic[T]):
    def __init__(
        self,
        panel: ui.element,
        job: str,
        compute: Callable[[Workspace], T],
        show: Callable[[T], object],
    ) -> None:
        self._panel, self._job, self._compute, self._show = panel, job, compute, show
        self._renewals = RequestSequence()
        self._shown = ""

    def renew(self, checked: CheckResult) -> None:
        background_tasks.create(self._draw(checked.workspace, self._renewals.next()), name="view")

    async def _draw(self, workspace: Workspace | None, is_wanted: Callable[[], bool]) -> None:
        outcome: T | SnoweaverError | None = None
        try:
            if workspace and self._job in workspace.project.jobs:
                outcome = await in_thread(lambda: self._compute(workspace))
        except SnoweaverError as error:
            outcome = error
        if not is_wanted() or self._panel.is_deleted or self._shown == repr(outcome):
            return
        self._shown = repr(outcome)
        with self._panel.clear():
            if outcome is None:
                hint = "This fills in once the job and what it uses have no problems."
                empty("hourglass_empty", "Nothing to show yet", hint)
            elif isinstance(outcome, SnoweaverError):
                notice(str(outcome), "warning")
            else:
                self._show(outcome)
