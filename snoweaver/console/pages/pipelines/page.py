"""The pipelines: one at a time, as a canvas with a side panel and its runs below."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from nicegui import ui

from snoweaver.console import dialogs, widgets
from snoweaver.console.components import Canvas
from snoweaver.console.context import PageContext, in_thread
from snoweaver.console.file_editor import CheckResult, FileEditor
from snoweaver.console.pages.pipelines.deployed import PipelineControls, PipelineWatcher
from snoweaver.console.pages.pipelines.panel import (
    START,
    PipelinePanel,
    ask_new_task,
    is_subject_broken,
)
from snoweaver.console.pages.pipelines.runs import PipelineRuns
from snoweaver.console.widgets import box, button, empty, notice
from snoweaver.editing.pipelines import GraphEditor, coming_runs, create_pipeline, rename_pipeline
from snoweaver.errors import Problem, SnoweaverError, UsageError
from snoweaver.project import Project
from snoweaver.project.pipelines.kinds import TASK_KINDS
from snoweaver.project.pipelines.outline import Step
from snoweaver.project.wording import describe, find_name


class PipelinesPage:
    def __init__(self, context: PageContext) -> None:
        self._context = context
        self._editor = FileEditor(context, self._draw_pipeline, self._checked)
        self._name, self._tab, self._selected = "", "Canvas", START
        self._canvas: Canvas | None = None
        self._panel: PipelinePanel | None = None
        self._states: dict[str, str] = {}
        self._choice: ui.select | None = None
        self._watcher: PipelineWatcher | None = None
        self._without_file: list[str] = []

    async def show(self) -> None:
        self._page = box("pane")
        self._context.on_files_changed.append(self._follow_disk)
        await self._open(self._context.query.get("name", ""))
        await self._find_deployed()

    async def _find_deployed(self) -> None:
        """Pipelines whose files are gone stay listed, so that they can still be paused."""
        # The runs pane reports a target that cannot be read.
        with suppress(SnoweaverError):
            statuses = await self._context.use(lambda workspace: workspace.pipelines.statuses())
            files = self._context.project.pipeline_files
            self._without_file = [status.name for status in statuses if status.name not in files]
        self._list()

    async def _follow_disk(self) -> None:
        if not self._name and self._context.project.pipeline_files:
            await self._open("")
        elif self._watcher and self._editor.is_open:
            self._watcher.reload()
        await self._find_deployed()

    def _list(self) -> None:
        if self._choice and not self._choice.is_deleted:
            names = {name: name for name in (*self._context.project.pipeline_files, self._name)}
            self._choice.set_options(names | {n: f"{n} (no file)" for n in self._without_file})

    async def _pick(self, name: str) -> None:
        if name == self._name:
            return
        if await self._editor.may_leave():
            await self._open(name)
        elif self._choice:
            self._choice.set_value(self._name)

    async def _open(self, name: str) -> None:
        files = self._context.project.pipeline_files
        if not (find_name(name, files) or (files and not name)):
            await self._find_deployed()
        known = [*files, *self._without_file]
        self._name = find_name(name, known) or name or next(iter(known), "")
        self._selected, self._watcher, self._canvas, self._panel = START, None, None, None
        self._editor.close()
        try:
            if self._name in files:
                await self._editor.open(files[self._name])
            elif self._name in known:
                self._draw_without_file()
            elif self._name:
                raise UsageError(f"There is no pipeline {describe(name)}. Pick one above.")
            else:
                hint = "A pipeline runs jobs, SQL and notebooks in order, on a schedule or by hand."
                with self._page.clear(), empty("account_tree", "No pipelines yet", hint):
                    button("Create the first pipeline", self._ask_new, look="primary")
        except SnoweaverError as error:
            with self._page.clear():
                with box("head"):
                    self._add_choice()
                with box("body"):
                    notice(str(error))
        self._context.remember(name=self._name)

    def _add_choice(self) -> None:
        self._choice = widgets.select("Pipeline", [self._name], self._name)
        self._choice.classes("pipeline-choice").on_value_change(lambda e: self._pick(e.value))
        self._list()
        widgets.icon_button("add", "New pipeline", self._ask_new)

    def _draw_head(self) -> PipelineWatcher:
        with box("head") as head:
            self._watcher = PipelineWatcher(self._context, self._name, head)
            self._controls = PipelineControls(self._context, self._editor, self._watcher)
            self._add_choice()
            self._controls.add_buttons()
            if self._editor.is_open:
                box("divider")
                actions = {"Copy": self._copy, "Rename": self._rename, "Remove": self._remove}
                self._editor.add_controls(actions)
        self._controls.add_notice()
        self._watcher.reload()
        return self._watcher

    def _add_runs(self, watcher: PipelineWatcher) -> None:
        self._runs = PipelineRuns(
            self._context, self._editor, watcher, self._show_states, self._select
        )

    def _draw_without_file(self) -> None:
        with self._page.clear():
            self._add_runs(self._draw_head())

    def _draw_pipeline(self) -> None:
        self._states = {}
        with self._page.clear():
            watcher = self._draw_head()
            self._editor.add_notices()
            with box("pipeline"):
                with box("pane graph"):
                    with box("subhead"):
                        self._tabs = widgets.tabs(["Canvas", "YAML"], self._show_tab, self._tab)
                        box("grow")
                        self._add = button("Add task", self._ask_task, icon="add")
                    self._body = box("pane")
                self._side = box("pane side narrow")
                self._add_runs(watcher)
        watcher.listeners.append(lambda: self._panel.show_next_runs() if self._panel else None)
        self._show_tab(self._tab)

    def _show_tab(self, tab: str) -> None:
        self._tab, self._canvas, self._panel = tab, None, None
        self._editor.draft.parse()
        with self._body.clear():
            if tab == "YAML":
                self._editor.add_text_editor("YAML")
            elif not self._editor.draft.is_parsed:
                self._editor.add_yaml_error("canvas", self._tabs)
            else:
                self._canvas = Canvas()
                self._canvas.on("pick", lambda event: self._select(event.args))
                self._canvas.on("link", lambda event: self._relink(self._graph.link, event.args))
                self._canvas.on("unlink", lambda e: self._relink(self._graph.unlink, e.args))
        for part in (self._add, self._side):
            part.set_visibility(bool(self._canvas))
        self._side.clear()
        if self._canvas:
            self._draw_panel(self._selected)
        self._editor.check()

    @property
    def _graph(self) -> GraphEditor:
        return GraphEditor(self._editor.draft.settings)

    def _draw_graph(self) -> None:
        if not self._canvas:
            return
        graph, checked, project = self._graph, self._editor.checked, self._context.project
        keys = [problem.key for problem in checked.problems] if checked else []
        broken = {key.removeprefix("tasks.").partition(".")[0] for key in keys}

        def node(step: Step, role: str) -> dict[str, Any]:
            shown = {"id": step.name, "name": step.name, "subject": step.subject[:200]}
            is_broken = step.name in broken or is_subject_broken(project, step.kind, step.subject)
            rules = [f"if {step.run_if}".replace("_", " ")] * bool(step.run_if)
            rules += [f"only on {', '.join(step.targets)}"] * bool(step.targets)
            shown["rule"] = " · ".join(rules)
            return shown | {"role": role, "icon": TASK_KINDS[step.kind].icon, "broken": is_broken}

        steps = graph.steps()
        start = {"id": START, "name": "Start", "role": "start", "icon": "schedule"}
        self._canvas.show(
            nodes=[
                start | {"subject": self._start_text(), "broken": "schedule" in broken},
                *(node(step, "task") for step in steps),
                *(node(step, "handler") for step in graph.handlers()),
            ],
            edges=[
                {"from": parent, "to": step.name, "implied": not step.after}
                for step in steps
                for parent in step.after or [START]
            ],
            selected=self._selected,
            states=self._states,
        )

    def _start_text(self) -> str:
        values = self._editor.draft.settings
        try:
            described, _ = coming_runs(values.get("schedule"), 0)
        except UsageError:
            return "On a schedule"
        return described or ("On a condition" if values.get("when") else "By hand")

    def _show_states(self, states: dict[str, str]) -> None:
        self._states = states
        if self._canvas:
            self._canvas.show(states=states)

    def _select(self, name: str) -> None:
        if self._canvas and (name or START) != self._selected:
            self._draw_panel(name or START)
            if self._editor.checked and self._editor.checked.problems:
                self._editor.check()

    def _draw_panel(self, name: str) -> None:
        graph, watcher = self._graph, self._watcher
        assert watcher
        known = name in graph.tasks or name in [step.name for step in graph.handlers()]
        self._selected = name if known else START
        with self._side.clear():
            self._panel = PipelinePanel(
                self._context,
                self._editor,
                watcher,
                self._selected,
                self._draw_graph,
                self._edited,
            )
        self._draw_graph()

    def _edited(self, selected: str) -> None:
        self._draw_panel(selected)
        self._editor.changed()

    def _relink(self, change: Callable[[str, str], None], link: dict[str, str]) -> None:
        with widgets.reporting():
            change(link["from"], link["to"])
            self._edited(link["to"])

    def _ask_task(self) -> None:
        ask_new_task(self._graph, self._context.project, self._edited)

    def _checked(self, checked: CheckResult) -> Sequence[Problem]:
        self._draw_graph()
        self._controls.show()
        self._runs.show()
        return self._panel.form.show_problems(checked.problems) if self._panel else checked.problems

    async def _ask_new(self) -> None:
        await self._ask_name("New pipeline", "Create", "", create_pipeline)

    async def _copy(self) -> None:
        copy = partial(create_pipeline, copy_of=self._name)
        await self._ask_name(f"Copy {self._name}", "Copy", f"{self._name}_copy", copy)

    async def _rename(self) -> None:
        old = self._name
        hint = f"Where {old} is deployed, it stays, with its history, until a deploy drops it."
        await self._ask_name(
            f"Rename {old}", "Rename", old, lambda p, new: rename_pipeline(p, old, new), hint
        )

    async def _ask_name(
        self,
        title: str,
        verb: str,
        name: str,
        write: Callable[[Project, str], None],
        hint: str = "",
    ) -> None:
        async def act(new_name: str) -> None:
            await in_thread(lambda: write(self._context.project, new_name))
            await self._show_new(new_name)

        if await self._editor.may_leave():
            dialogs.ask_name(title, verb, name, act, hint)

    async def _remove(self) -> None:
        draft, now = self._editor.draft, self._watcher and self._watcher.now
        text = (
            f"This deletes {draft.file}. Where it is deployed, it keeps running until you pause it "
            "or a deploy drops it."
        )
        if await dialogs.confirm(f"Remove {self._name}?", text, "Remove"):
            await self._editor.remove()
            await self._show_new(self._name if now and now.status.state != "not deployed" else "")

    async def _show_new(self, name: str) -> None:
        self._editor.close()
        await self._context.refresh()
        await self._open(name)
