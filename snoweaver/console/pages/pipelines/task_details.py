"""What one task of a run returned and printed."""

import json
from typing import Any

from nicegui import ui

from snoweaver.console.components import Code, Prose
from snoweaver.console.context import PageContext
from snoweaver.console.dialogs import dialog
from snoweaver.console.pages.tables.rows import link_to_rows
from snoweaver.console.widgets import badge, box, button, captioned, facts, notice
from snoweaver.value_text import counted
from snoweaver.workspace import Workspace
from snoweaver.workspace.pipeline_logs import RunLogs
from snoweaver.workspace.pipelines import PipelineRun

_JOB_RUNS_READ, _JOB_RUNS_SHOWN = 1000, 10
_CHANGES = ("inserted", "updated", "deleted", "done", "failed", "rejected", "unknown")


async def show_task_details(
    context: PageContext, pipeline: str, run: PipelineRun, name: str
) -> None:
    def read(workspace: Workspace) -> tuple[RunLogs, list[dict[str, Any]]]:
        # One task does the work of both `on_failure` and `finally`.
        stored = f"{pipeline}${'finally' if name == 'on_failure' else name}".upper()
        calls = workspace.monitor.runs(pipeline_run=run.id, limit=_JOB_RUNS_READ).records()
        own = [call for call in calls if call["CALLING_TASK"] == stored]
        return workspace.pipelines.logs(pipeline, name, run.id), own[:_JOB_RUNS_SHOWN]

    logs, calls = await context.use(read)
    [log], mask = logs.tasks, context.shared.mask_data
    task = log.task
    with dialog(f"{name}, in the run of {context.time(run.started_at)}", is_wide=True):
        with box("line-up"):
            badge(task.state)
            if (task.attempt or 1) > 1:
                ui.label(f"on try {task.attempt}").classes("hint")
        times = {"Started": task.started_at, "Ended": task.ended_at}
        facts({label: context.time(time) for label, time in times.items() if time})
        if task.error:
            notice(task.error, "info" if task.state == "skipped" else "error")
        for caption, text in (("Returned", log.returned), ("Printed", log.printed)):
            if text:
                with captioned(caption):
                    Code(caption, mask(text).removesuffix("\n"), "")
        for call in calls:
            _draw_job_run(context, call)
        if log.notebook:
            _draw_notebook(name, context.shared.mask(log.notebook))
        Prose(logs.elsewhere or "").classes("hint")


def _draw_job_run(context: PageContext, run: dict[str, Any]) -> None:
    counts = {"record": run["RECORDS"], "request": run["REQUESTS"]}
    summary = run["SUMMARY"] if isinstance(run["SUMMARY"], dict) else {}
    changes = summary | summary.get("each", {})
    with box(f"stack tight step is-{run['STATUS']}"):
        with box("line-up"):
            ui.label(f"The job {run['JOB']}").classes("subtitle")
            badge(run["STATUS"])
            totals = [counted(count, noun) for noun, count in counts.items() if count is not None]
            totals += [f"{changes[word]:,} {word}" for word in _CHANGES if changes.get(word)]
            ui.label(", ".join(totals)).classes("hint")
        with box("line-up wraps links"):
            ui.link("See the run", context.path("runs", run=run["RUN_ID"]))
            link_to_rows(context, run["JOB"], run["RUN_ID"])


def _draw_notebook(name: str, notebook: str) -> None:
    with box("line-up"):
        ui.label("Notebook").classes("caption grow")
        button("Download", lambda: ui.download.content(notebook, f"{name}.ipynb"), icon="download")
    for cell in json.loads(notebook).get("cells", []):
        with box("stack step"):
            if cell["cell_type"] == "code":
                Code("Cell", "".join(cell["source"]), "Python")
            else:
                Prose("".join(cell["source"]))
            for output in cell.get("outputs", []):
                _draw_output(output)


def _draw_output(output: dict[str, Any]) -> None:
    """Text and PNG pictures. HTML is never shown as such, since it could run scripts."""
    data = output.get("data", {})
    if "image/png" in data:
        picture = ui.element("img").classes("plot").props('alt="A picture that the cell drew"')
        picture.props["src"] = f"data:image/png;base64,{''.join(data['image/png'])}"
        return
    text = output.get("text") or data.get("text/plain") or output.get("evalue") or ""
    ui.label("".join(text)).classes("mono prose")
