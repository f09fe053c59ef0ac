"""Shows a table's values: as a page's cells, and one row in full."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any

from nicegui import ui

from snoweaver.console.context import PageContext
from snoweaver.console.remedies import for_page
from snoweaver.console.values import show_value
from snoweaver.console.widgets import box, captioned, facts
from snoweaver.workspace.browsing import REJECTS, RUNS, TableSource, json_text, table_sources

_CELL_CHARACTERS = 200
_LONGEST_FACT = 80
# The columns that a reader most likely wants, which are shown first.
_FIRST = ("ERROR", "REASON", "OUTPUT", "RECORD", "SUMMARY")
_STATES = {"done": "succeeded", "rejected": "skipped", "unknown": "skipped"}


def cell(context: PageContext, value: Any, own_column: str = "") -> tuple[str, str]:
    """Its text and its class. `own_column` is its column's name, if the table is one of ours."""
    text = _text(context, value)[:_CELL_CHARACTERS]
    if own_column == "STATUS":
        return text, f"state is-{_STATES.get(text, text)}"
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return text, "number"
    return text, "mono" if own_column == "OUTPUT" or isinstance(value, dict | list) else ""


def draw_row(context: PageContext, source: TableSource, row: Mapping[str, Any]) -> None:
    blocks, lines = {}, {}
    for name, value in row.items():
        is_nested = isinstance(value, dict | list)
        text = "" if is_nested else _text(context, value)
        is_block = is_nested or len(text) > _LONGEST_FACT or "\n" in text
        if value is not None and (is_block or name in _FIRST):
            blocks[name] = context.shared.mask_data(value) if is_nested else text
            if (source.name, name) == (RUNS, "ERROR"):
                blocks[name] = for_page(blocks[name])[0]
        else:
            lines[name] = "NULL" if value is None else text
    run_id = row.get(source.filters.get("run", ""))
    with box("line-up wraps links"):
        if source.name == RUNS:
            _link_to_caller(context, row)
            link_to_rows(context, row["JOB"], row["RUN_ID"])
        elif run_id:
            ui.link("The run that wrote it", context.path("runs", run=run_id))

    def draw_blocks(names: list[str]) -> None:
        for name in names:
            with captioned(name):
                show_value(name.capitalize(), blocks[name])

    draw_blocks([name for name in _FIRST if name in blocks])
    facts(lines)
    draw_blocks([name for name in blocks if name not in _FIRST])


def link_to_rows(context: PageContext, job: str, run_id: str) -> None:
    """A link for each table that a job writes."""
    for source in table_sources(context.project).values():
        if job.lower() in map(str.lower, source.jobs):
            path = context.path("results", table=source.name, run=run_id)
            ui.link("Its rejects" if source.name == REJECTS else f"Its rows in {source.name}", path)


def _link_to_caller(context: PageContext, run: Mapping[str, Any]) -> None:
    if run.get("PIPELINE_RUN_ID"):
        pipeline = str(run["CALLING_TASK"]).partition("$")[0].lower()
        path = context.path("pipelines", name=pipeline, run=run["PIPELINE_RUN_ID"])
        ui.link(f"The run of {pipeline}", path)
    if run.get("CALLING_RUN_ID"):
        ui.link(f"The run of {run['CALLING_JOB']}", context.path("runs", run=run["CALLING_RUN_ID"]))
    ui.link("Open the job", context.path("jobs", name=run["JOB"]))


def _text(context: PageContext, value: Any) -> str:
    if isinstance(value, datetime):
        return context.time(value) if value.tzinfo else value.isoformat(" ")
    if isinstance(value, bytes | bytearray):
        return value.hex()
    value = context.shared.mask_data(value)
    if isinstance(value, dict | list | bool | Decimal):
        return json_text(value, indent=None)
    return "" if value is None else str(value)
