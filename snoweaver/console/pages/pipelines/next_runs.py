"""When a pipeline will run: by the schedule that is deployed, and by the one in its draft."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from nicegui import ui

from snoweaver.console.context import PageContext
from snoweaver.console.pages.pipelines.deployed import PipelineState
from snoweaver.console.widgets import box
from snoweaver.editing.pipelines import coming_runs
from snoweaver.errors import UsageError

_WHY_NONE = {
    "suspended": "None, as it is paused.",
    "manual": "None, as it has no schedule there.",
    "not deployed": "None, as it is not deployed.",
    "half deployed": "None until its deploy is finished.",
}


def draw_next_runs(context: PageContext, now: PipelineState | None, schedule: Any) -> None:
    is_deployed = now is not None and now.status.state != "not deployed"
    if now:
        hint = _WHY_NONE.get(now.status.state, now.status.starts)
        _draw(context, f"Next runs on {context.target}", hint, now.next_times).classes("deployed")
    try:
        described, times = coming_runs(schedule)
    except UsageError:
        return
    if described and not (now and is_deployed and now.status.starts.split(", if ")[0] == described):
        _draw(context, "Once this schedule is deployed and active", described, times)


def _draw(context: PageContext, caption: str, hint: str, times: Sequence[datetime]) -> ui.element:
    with box("stack tight coming") as element:
        ui.label(caption).classes("caption")
        ui.label(hint).classes("hint")
        for time in times:
            # A cron schedule's own zone, and otherwise the browser's.
            shown = time if isinstance(time.tzinfo, ZoneInfo) else time.astimezone(context.zone)
            ui.label(f"{shown:%a %d %b %Y, %H:%M:%S %Z}".replace(":00 ", " ")).classes("mono")
    return element
