"""Has a job's next run send rows again, as `rows --retry` does."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from nicegui import background_tasks, ui

from snoweaver.console import dialogs, widgets
from snoweaver.console.context import PageContext
from snoweaver.console.pages.tables.filters import jobs_by_stored_name
from snoweaver.console.widgets import box, button, toast
from snoweaver.errors import UsageError
from snoweaver.value_text import counted
from snoweaver.workspace.browsing import TableSource

Reload = Callable[[], Awaitable[None]]

# `failed` is not listed: the next run sends such a row anyway.
_MEANINGS = {
    "rejected": "The server refused it.",
    "unknown": "It may have arrived, so it could arrive twice.",
    "done": "It arrived, so it will arrive twice.",
}


def ask_retry_rows(
    context: PageContext, source: TableSource, stored: str, status: str, reload: Reload
) -> None:
    """The dialog starts on the job and the status that the page shows."""
    ticks: dict[str, ui.checkbox] = {}

    async def draw_statuses() -> None:
        name = job.value
        ticks.clear()
        with widgets.filling(holder, f"Reading {context.target}"):
            counts = await context.use(lambda workspace: workspace.rows(name).counts())
            if name != job.value or holder.is_deleted:
                return
            with holder.clear():
                for each in filter(counts.get, _MEANINGS):
                    text = counted(counts[each], f"{each} row")
                    with box("stack tight"):
                        ticks[each] = widgets.checkbox(text, each == status)
                        ui.label(_MEANINGS[each]).classes("hint")
                failed = counted(counts.get("failed", 0), "failed row")
                ticked = "those that you tick, and " if ticks else ""
                ui.label(f"The next run sends {ticked}{failed}.")

    async def retry() -> None:
        name, statuses = job.value, [each for each, tick in ticks.items() if tick.value]
        if not ticks:
            raise UsageError(f"Failed rows need no retry, and {name} has no others.")
        if not statuses:
            raise UsageError("Tick the rows to send again.")
        count = await context.use(lambda workspace: workspace.rows(name).retry(statuses))
        toast(f"The next run of {name} sends {counted(count, 'row')} again.")
        await reload()

    with dialogs.dialog("Retry rows", "Retry", retry):
        first = jobs_by_stored_name(context.project, source).get(stored.lower(), source.jobs[0])
        job = widgets.select_field("Job", source.jobs, first, on_change=draw_statuses)
        holder = box("stack")
    background_tasks.create(draw_statuses(), name="count rows")


def offer_retry(
    context: PageContext, source: TableSource, row: Mapping[str, Any], reload: Reload
) -> None:
    job = jobs_by_stored_name(context.project, source).get(row["JOB"].lower())
    meaning = _MEANINGS.get(row["STATUS"])

    async def retry() -> None:
        assert job
        text = f"{meaning} The next run of {job} sends it again."
        if await dialogs.confirm("Retry this row?", text, "Retry", "primary"):
            await context.use(lambda workspace: workspace.rows(job).retry(keys=[row["KEY"]]))
            await reload()

    if job and meaning:
        with box("line-up"):
            button("Retry this row", retry, icon="replay")
