"""A pipeline's runs, with a timeline of the one that is chosen."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from nicegui import ui

from snoweaver.console import widgets
from snoweaver.console.components import Timeline
from snoweaver.console.context import PageContext
from snoweaver.console.file_editor import FileEditor
from snoweaver.console.pages.pipelines.deployed import PipelineWatcher
from snoweaver.console.pages.pipelines.task_details import show_task_details
from snoweaver.console.remedies import for_page
from snoweaver.console.widgets import badge, box, button, duration, notice
from snoweaver.workspace.pipelines import PipelineRun


class PipelineRuns:
    def __init__(
        self,
        context: PageContext,
        editor: FileEditor,
        watcher: PipelineWatcher,
        on_states: Callable[[dict[str, str]], None],
        on_pick: Callable[[str], None],
    ) -> None:
        self._context, self._editor, self._watcher = context, editor, watcher
        self._on_states, self._on_pick = on_states, on_pick
        self._chosen, self._newest = context.query.get("run", ""), ""
        self._listed: object = None
        with box("pane runs"):
            with box("subhead"):
                ui.label("Runs").classes("subtitle")
                self._hint = ui.label().classes("hint grow ellipsis")
                self._retry = button("Retry failed tasks", self._retry_last, look="quiet")
                self._retry.set_visibility(False)
                refresh = widgets.icon_button("refresh", "Refresh the runs", watcher.reload)
                # On an account, each return to the window would wake a warehouse.
                refresh.classes("renews-on-return" if context.is_local else "")
            self._history = box("split")
        with self._history:
            widgets.waiting(f"Reading {context.target}")
        watcher.listeners.append(self.show)

    def show(self) -> None:
        if self._watcher.error:
            self._listed = None
            with self._history.clear(), box("body"):
                notice(self._watcher.error)
        elif self._watcher.now:
            self._show_runs(self._watcher.now.runs)

    def _show_runs(self, runs: list[PipelineRun]) -> None:
        newest = runs[0].id if runs else "none"
        if self._newest and newest != self._newest:
            self._chosen = newest
        self._newest = newest
        chosen = next((run for run in runs if run.id == self._chosen), runs[0] if runs else None)
        has_failed = chosen is not None and chosen.state in ("failed", "cancelled")
        obstacle = self._retry_obstacle(chosen, runs) if chosen and has_failed else None
        self._retry.set_visibility(has_failed)
        self._retry.set_enabled(not obstacle)
        self._hint.set_text(obstacle or "in the last 7 days")
        self._hint.props["title"] = obstacle or ""
        self._on_states({task.name: task.state for task in chosen.tasks} if chosen else {})
        listed = [(run.id, run.state, run is chosen) for run in runs]
        if listed != self._listed:
            self._listed = listed
            with self._history.clear():
                self._draw_list(runs, chosen)
        if chosen:
            self._timeline.show(tasks=_bars(chosen))

    def _retry_obstacle(self, chosen: PipelineRun, runs: list[PipelineRun]) -> str | None:
        if chosen is not next(run for run in runs if run.state != "skipped"):
            return "Only the latest run can be retried."
        if self._editor.is_unsaved or self._watcher.is_changed:
            return "A retry cannot take in your changes. Run it from the start."
        return self._watcher.now.retry_obstacle if self._watcher.now else None

    async def _retry_last(self) -> None:
        name = self._watcher.name
        await self._context.use(lambda w: w.pipelines.retry_last(name), deploys=True)
        self._watcher.reload()

    def _draw_list(self, runs: list[PipelineRun], chosen: PipelineRun | None) -> None:
        if not chosen:
            hint = "No runs yet. Press Run now, and each task will show here as it goes."
            ui.label(hint).classes("waiting")
            return
        with box("run-list").props("role=listbox aria-label=Runs"):
            for run in runs:
                row = box("run", "button").props("role=option")
                row.props["aria-selected"] = "true" if run is chosen else "false"
                row.props["title"] = f"Started by {run.started_by}"
                with row.on("click", lambda run=run: self._choose(run)):
                    started = self._context.time(run.started_at, "%d %b, %H:%M:%S %Z")
                    ui.label(started).classes("grow")
                    if run.ended_at:
                        ui.label(duration(run.seconds)).classes("muted")
                    badge(run.state)
        self._timeline = Timeline()
        self._timeline.on("pick", lambda event: self._on_pick(event.args))
        self._timeline.on("details", lambda event: self._show_details(chosen.id, event.args))

    async def _show_details(self, run_id: str, task: str) -> None:
        runs = self._watcher.now.runs if self._watcher.now else []
        with self._context.client.content, widgets.reporting():
            for run in (run for run in runs if run.id == run_id):
                await show_task_details(self._context, self._watcher.name, run, task)

    def _choose(self, run: PipelineRun) -> None:
        self._chosen = run.id
        self.show()


def _bars(run: PipelineRun) -> list[dict[str, Any]]:
    """Each attempt of a task, placed by its share of the run. Failures come first."""
    end, attempts = run.ended_at or datetime.now(UTC), [*run.tasks, *run.earlier]
    # Time in which no task ran, as before a retry, takes no room.
    offsets, busy, reached = {}, 0.0, run.started_at
    for start, stop in sorted((t.started_at, t.ended_at or end) for t in attempts if t.started_at):
        offsets[start] = busy - max((reached - start).total_seconds(), 0)
        busy += max((stop - max(start, reached)).total_seconds(), 0)
        reached = max(reached, stop)
    whole, bars = max(busy, 0.001), []
    for task in sorted(attempts, key=lambda task: task not in run.failures):
        is_earlier = task in run.earlier
        name = f"{task.name} (try {task.attempt})" if is_earlier else task.name
        bar: dict[str, Any] = {"name": name, "task": task.name}
        bar |= {"state": task.state, "error": for_page(task.error or "")[0]}
        if task.started_at:
            took = max(((task.ended_at or end) - task.started_at).total_seconds(), 0)
            bar |= {"start": offsets[task.started_at] / whole, "length": took / whole}
            bar |= {"took": duration(took), "hasDetails": not is_earlier}
        bars.append(bar)
    return bars
