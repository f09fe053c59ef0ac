"""The side of the jobs page: the preview, a test call and the tests."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from nicegui import ui

from snoweaver.console import widgets
from snoweaver.console.components import Code
from snoweaver.console.context import PageContext, in_thread
from snoweaver.console.file_editor import FileEditor
from snoweaver.console.pages.jobs.live_view import LiveView
from snoweaver.console.pages.jobs.table_preview import draw_table_preview
from snoweaver.console.remedies import for_page
from snoweaver.console.values import show_exchange, show_value
from snoweaver.console.widgets import badge, box, button, duration, empty, notice
from snoweaver.project import Project
from snoweaver.project.models import Job, Variable
from snoweaver.project.yaml.writer import flow
from snoweaver.value_text import counted
from snoweaver.workspace import TestCall

T = TypeVar("T")

_STEP_TITLES = {"prehook": "Pre-hook", "posthook": "Post-hook", "call_proc": "Call of a job"}


class JobPanel:
    def __init__(self, context: PageContext, editor: FileEditor) -> None:
        self._context, self._editor = context, editor
        self._tab = "Preview"

    def draw(self, name: str) -> None:
        self._name = name
        self._arguments: dict[str, str] = {}
        self._samples: dict[str, str] = {}
        self._ran_as: dict[ui.element, object] = {}
        with box("pane side"):
            with box("head tabbed"):
                names = ["Preview", "Test call", "Tests"]
                self._tabs = widgets.tabs(names, self._show_tab, self._tab)
            self._inputs = box("form-grid arguments")
            self._panels = {name: box("body") for name in names}
            with box("foot") as self._table_offer:
                ui.label("Saves the job, and makes a real test call.").classes("hint grow")
                button("Preview the table", self._preview_table, icon="table_chart")
            self._table_offer.set_visibility(False)
        self._preview = LiveView(
            self._panels["Preview"],
            name,
            lambda workspace: workspace.preview(name, dict(self._arguments)),
            _show_preview,
        )
        self._draw_test_call()
        self._draw_tests()
        self._show_tab(self._tab)

    def renew(self) -> None:
        """Follow the file as it stands in the editor, saved or not."""
        checked = self._editor.checked
        if checked is None:
            return
        workspace = checked.workspace
        job = workspace.project.jobs.get(self._name) if workspace else None
        if job:
            self._draw_inputs(job)
        self._table_offer.set_visibility(bool(job and job.load) and self._tab == "Preview")
        prefix = "Save and " if self._editor.is_unsaved else ""
        self._call.set_text(f"{prefix}call".capitalize())
        self._run.set_text(f"{prefix}run the tests".capitalize())
        version_now = _version(workspace.project, job) if workspace and job else None
        for outcome, version in self._ran_as.items():
            outcome.classes(**{"remove" if version == version_now else "add": "outdated"})
        if self._tab == "Preview":
            self._preview.renew(checked)

    async def _save_and_run(
        self, outcome: ui.element, waiting: str, work: Callable[[], T], draw: Callable[[T], None]
    ) -> None:
        """The job's version is noted, so that a later edit can mark the outcome as outdated."""
        await self._editor.save()
        project = self._context.project
        job = project.jobs.get(self._name)
        self._ran_as[outcome] = _version(project, job) if job else None
        outcome.classes(remove="outdated")
        with widgets.filling(outcome, waiting):
            result = await in_thread(work)
            if not outcome.is_deleted:
                with outcome.clear():
                    notice("The job has changed since this ran.", "warning").classes("if-outdated")
                    draw(result)

    def _show_tab(self, tab: str) -> None:
        self._tab = tab
        for name, panel in self._panels.items():
            panel.set_visibility(name == tab)
        self._inputs.set_visibility(tab in ("Preview", "Test call"))
        self.renew()

    def _draw_inputs(self, job: Job) -> None:
        samples = {name: _sample(variable) for name, variable in job.variables.items()}
        if samples == self._samples:
            return
        self._samples = samples
        self._arguments = {k: text for k, text in self._arguments.items() if k in samples}

        def typed(name: str, text: str) -> None:
            self._arguments[name] = text
            if not text:
                del self._arguments[name]
            self.renew()

        with self._inputs.clear():
            for name, sample in samples.items():
                field = widgets.text_field(name, self._arguments.get(name, ""), sample)
                field.on_value_change(lambda e, name=name: typed(name, e.value or ""))

    def _draw_test_call(self) -> None:
        with self._panels["Test call"]:
            with box("line-up"):
                hint = f"Really runs the job, on {self._context.target}. Saves no rows or state."
                ui.label(hint).classes("hint grow")
                self._call = button("Call", self._test_call, icon="play_arrow", look="primary")
            self._steps = box("stack outcome")
        with self._steps:
            empty("route", "No call yet", "Each step will show here, and any table that it loads.")

    async def _preview_table(self) -> None:
        self._tabs.set_value("Test call")
        await self._test_call()

    async def _test_call(self) -> None:
        context, name = self._context, self._name
        call = partial(context.shared.test_call, context.target, name, dict(self._arguments))
        await self._save_and_run(self._steps, f"Calling {name}", call, partial(_show_call, context))

    def _draw_tests(self) -> None:
        with self._panels["Tests"]:
            with box("line-up"):
                ui.label("Tests use canned replies, so nothing is sent.").classes("hint grow")
                self._run = button("Run", self._run_tests, icon="play_arrow", look="primary")
            self._cases = box("stack outcome")
        with self._cases:
            empty("rule", "Not run yet", "These are the cases under `tests` in the job's YAML.")

    async def _run_tests(self) -> None:
        name = self._name

        def run() -> list[Any]:
            # Tests use the variables of `local`, whatever the target.
            with self._context.shared.open() as workspace:
                has_tests = workspace.project.job(name)[1].tests
                return workspace.testing.run_tests(name) if has_tests else []

        await self._save_and_run(self._cases, "Running the tests", run, _show_cases)


def _show_call(context: PageContext, call: TestCall) -> None:
    if call.error:
        notice(call.error)
    else:
        rows = "" if call.rows is None else f", with {counted(call.rows, 'record')}"
        notice(f"Succeeded in {duration(call.seconds)}{rows}.", "success")
    draw_table_preview(context, call)
    for step in call.steps:
        _show_step(step)
    if not call.error:
        with box("stack step success"):
            ui.label("Output").classes("subtitle")
            show_value("Output", call.output)


def _show_cases(results: list[Any]) -> None:
    if not results:
        hint = "Add cases under `tests`: the arguments, a reply, and what to expect."
        empty("rule", "This job has no tests", hint)
    for result in results:
        state = "passed" if result.passed else "failed"
        with box(f"stack step is-{state}"):
            with box("line-up"):
                ui.label(result.name).classes("subtitle grow")
                ui.label(duration(result.seconds)).classes("hint")
                badge(state)
            for failure in result.failures:
                ui.label(for_page(failure.message)[0]).classes("prose")
                if failure.diff:
                    Code("Difference", failure.diff, "diff")


def _version(project: Project, job: Job) -> object:
    """All that decides how a job behaves."""
    libraries = [project.macros[name] for name in job.macros]
    functions = [project.functions[name] for name in job.all_functions]
    return job, libraries, functions, project.variables


def _sample(variable: Variable) -> str:
    if not (variable.has_test_value or variable.has_default):
        return variable.type
    value = variable.test_value if variable.has_test_value else variable.default
    return value if isinstance(value, str) else flow(value)


def _show_preview(request: Mapping[str, Any]) -> None:
    show_exchange(request)
    hint = "This follows your edits. Nothing is sent, and no secret is read."
    ui.label(hint).classes("hint")


def _show_step(step: Mapping[str, Any]) -> None:
    with box("stack step"):
        with box("line-up"):
            title = _STEP_TITLES.get(step["step"], step["step"].capitalize())
            ui.label(title).classes("subtitle grow")
            if "seconds" in step:
                ui.label(f"at {duration(float(step['seconds']))}").classes("hint")
        show_exchange({key: value for key, value in step.items() if key not in ("step", "seconds")})
