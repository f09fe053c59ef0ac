"""The state of a deployed pipeline, and the buttons that run, pause and resume it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from nicegui import background_tasks, ui

from snoweaver.console import dialogs, widgets
from snoweaver.console.context import PageContext, RequestSequence
from snoweaver.console.file_editor import FileEditor
from snoweaver.console.widgets import badge, box, button, notice
from snoweaver.errors import SnoweaverError
from snoweaver.project.wording import listing
from snoweaver.workspace import Workspace
from snoweaver.workspace.pipelines import PipelineRun, Status
from snoweaver.workspace.shared.deployment import read_deployment

_RUNS_SHOWN = 20


@dataclass(frozen=True)
class PipelineState:
    """What `pipeline list`, `next` and `history` print."""

    status: Status
    next_times: list[datetime]
    runs: list[PipelineRun]
    retry_obstacle: str | None = None

    @property
    def is_running(self) -> bool:
        return any(run.state == "running" for run in self.runs)


class PipelineWatcher:
    """Reads a pipeline's state for its listeners. It polls only while a run is under way, so an
    idle page holds no lock on the local database and keeps no warehouse awake."""

    def __init__(self, context: PageContext, name: str, holder: ui.element) -> None:
        self._context, self.name, self._holder = context, name, holder
        self._loads = RequestSequence()
        self.now: PipelineState | None = None
        self.error = ""
        # The latest run's id and state. When they change, the top bar counts failures again.
        self._outcomes: list[tuple[str, Any]] | None = None
        # What a deploy would change, of the pipeline and the jobs that it calls.
        self.undeployed: list[str] = []
        self.is_changed = False
        self.listeners: list[Callable[[], None]] = []

    def reload(self) -> None:
        background_tasks.create(self._follow(self._loads.next()), name="follow a pipeline")

    async def _follow(self, is_latest: Callable[[], bool]) -> None:
        context = self._context

        def publish(now: PipelineState | None, error: str = "") -> bool:
            if is_wanted := is_latest() and not self._holder.is_deleted:
                self.now, self.error = now, error
                with context.client:
                    for listener in self.listeners:
                        listener()
            return is_wanted

        try:
            if not publish(now := await context.use(self._read)):
                return
            if now.is_running:
                self._outcomes = []
            changes = await context.use(self._read_changes)
            if is_latest():
                self.is_changed, self.undeployed = changes
            while publish(now) and now.is_running:
                await asyncio.sleep(0.3 if context.is_local else 3)
                if context.client.has_socket_connection:
                    now = await context.use(self._read_running)
            outcomes = [(run.id, run.state) for run in now.runs[:1]]
            if self._outcomes not in (None, outcomes):
                await context.count_failures()
            self._outcomes = outcomes
        except SnoweaverError as error:
            publish(self.now, str(error))

    def _read(self, workspace: Workspace) -> PipelineState:
        pipelines = workspace.pipelines
        status = pipelines.status(self.name)
        if status.state == "not deployed":
            return PipelineState(status, [], [])
        times = pipelines.next_times(self.name) if status.state == "started" else []
        runs = pipelines.history(self.name, _RUNS_SHOWN)
        has_failure = any(run.state in ("failed", "cancelled") for run in runs)
        obstacle = pipelines.retry_obstacle(self.name) if has_failure else None
        return PipelineState(status, times, runs, obstacle)

    def _read_running(self, workspace: Workspace) -> PipelineState:
        assert self.now
        runs = [
            workspace.pipelines.run(self.name, run.id) if run.state == "running" else run
            for run in self.now.runs
        ]
        now = replace(self.now, runs=runs)
        return now if now.is_running else self._read(workspace)

    def _read_changes(self, workspace: Workspace) -> tuple[bool, list[str]]:
        if self.name not in workspace.project.pipelines:
            return False, []
        deployment, outline = read_deployment(workspace), workspace.pipelines.outline(self.name)
        called = {s.subject.lower() for s in (*outline.tasks, *outline.handlers) if s.kind == "job"}
        is_changed = self.name.lower() in deployment.pending("pipeline")
        jobs = [f"the job {name}" for name in sorted(called & deployment.pending("job"))]
        return is_changed, ["this pipeline"] * is_changed + jobs


class PipelineControls:
    def __init__(self, context: PageContext, editor: FileEditor, watcher: PipelineWatcher) -> None:
        self._context, self._editor, self._watcher = context, editor, watcher
        self._name = watcher.name
        self._notice_text = ""
        watcher.listeners.append(self.show)

    def add_buttons(self) -> None:
        with box("line-up grow pipeline-state"):
            self._state = badge("")
            self._note = ui.label().classes("hint ellipsis")
        self._pause = button("Pause", self._suspend, icon="pause")
        self._resume = button("Resume", self._resume_schedule, icon="schedule")
        self._stop = button("Stop the run", self._cancel, icon="stop", look="danger")
        self._run = button("Run now", self._start, icon="play_arrow")

    def add_notice(self) -> None:
        self._notices = box("stack notices")
        self.show()

    def show(self) -> None:
        now, is_local = self._watcher.now, self._context.is_local
        state = now.status.state if now else ""
        widgets.set_badge(self._state, widgets.STATE_WORDS.get(state, state), state)
        note = _note(now.status) if now else ""
        if is_local and state == "started":
            note += ", while snoweaver scheduler runs"
        self._note.set_text(note)
        self._note.props["title"] = note
        self._pause.set_visibility(state == "started")
        # On `local`, resuming deploys first, so the file decides whether there is a schedule.
        written = self._context.project.pipelines.get(self._name)
        can_start = state == "suspended"
        if is_local and written and state not in ("", "started"):
            can_start = written.can_start
        self._resume.set_visibility(can_start)
        self._stop.set_visibility(bool(now and now.is_running))
        self._run.set_text("Save and run" if is_local and self._editor.is_unsaved else "Run now")
        self._run.set_enabled(is_local or state != "not deployed")
        self._show_notice(state)

    def _show_notice(self, state: str) -> None:
        context, undeployed, text = self._context, self._watcher.undeployed, ""
        if self._name not in context.project.pipeline_files:
            text = f"{self._name} has no file, and is still deployed to {context.target}."
        elif state == "not deployed" and not context.is_local:
            text = f"{self._name} is not deployed to {context.target}."
        elif undeployed and state != "not deployed":
            text = f"{context.target} still has an earlier version of {listing(undeployed)}."
        if text != self._notice_text:
            self._notice_text = text
            with self._notices.clear():
                if text:
                    with notice(text, "warning"):
                        if context.is_local and undeployed:
                            button(
                                "Deploy now", lambda: self._act(lambda w: w.ready(), deploys=True)
                            )
                        else:
                            ui.link("Go to Deploy", context.path("deploy"))

    async def _act(self, work: Callable[[Workspace], object], *, deploys: bool = False) -> None:
        try:
            await self._context.use(work, deploys=deploys)
        finally:
            self._watcher.reload()

    async def _start(self) -> None:
        context = self._context
        if context.is_local:
            await self._editor.save()
        elif not await dialogs.confirm(
            f"Run {self._name} on {context.target}?",
            "It runs as it was last deployed there.",
            "Run",
            "primary",
        ):
            return
        await self._act(lambda workspace: workspace.pipelines.start(self._name), deploys=True)

    async def _cancel(self) -> None:
        text = "Its running tasks are cancelled, and the rest do not start."
        if await dialogs.confirm(f"Stop the run of {self._name}?", text, "Stop"):
            await self._act(lambda workspace: workspace.pipelines.cancel(self._name))

    async def _suspend(self) -> None:
        await self._act(lambda workspace: workspace.pipelines.suspend(self._name))

    async def _resume_schedule(self) -> None:
        await self._act(lambda workspace: workspace.pipelines.resume(self._name), deploys=True)


def _note(status: Status) -> str:
    """Why Snowflake paused a pipeline, or else what starts it."""
    if status.suspended_because not in (None, "", "USER_SUSPENDED"):
        return str(status.suspended_because).replace("_", " ").capitalize()
    return "" if status.state in ("manual", "not deployed") else status.starts
