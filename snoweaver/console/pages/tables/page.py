"""One table, a page at a time, with the chosen row beside it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from nicegui import ui

from snoweaver.console import widgets
from snoweaver.console.components import Grid
from snoweaver.console.context import PageContext, RequestSequence
from snoweaver.console.pages.tables.filters import (
    FilterChoices,
    latest_table,
    read_choices,
    row_filter,
)
from snoweaver.console.pages.tables.retry import ask_retry_rows, offer_retry
from snoweaver.console.pages.tables.rows import cell, draw_row
from snoweaver.console.widgets import box, button, empty, icon_button, notice
from snoweaver.errors import SnoweaverError, UsageError
from snoweaver.project.wording import describe
from snoweaver.value_text import counted
from snoweaver.workspace import Workspace
from snoweaver.workspace.browsing import (
    EXPORT_FORMATS,
    PAGE_SIZE,
    RESULTS,
    ROWS,
    RUNS,
    TableBrowser,
    TablePage,
    table_sources,
)

T = TypeVar("T")

_PLURALS = {"job": "jobs", "scope": "scopes", "status": "statuses", "run": "runs"}
_FILLED_BY = (
    "Rows arrive when a pipeline, SQL or the command line runs a job. A test call adds none."
)


class TableBrowserPage:
    """The address holds the table, the filters and the search."""

    def __init__(self, context: PageContext) -> None:
        self._context, self._is_runs = context, context.page == "runs"
        self._sources = table_sources(context.project)
        self._query = dict(context.query)
        self._table = RUNS if self._is_runs else self._query.pop("table", "")
        if not self._is_runs and "job" in self._query:
            with suppress(UsageError):
                self._query["job"] = context.project.stored_name(self._query["job"])
        self._loads, self._openings = RequestSequence(), RequestSequence()
        self._page = TablePage(1, 0, (), [])

    async def _first_table(self) -> str:
        """An address with filters and no table means RESULTS."""
        if self._query:
            return RESULTS
        waiting = widgets.waiting(f"Reading {self._context.target}")
        try:
            return await self._context.use(latest_table)
        except SnoweaverError:
            # Reading the rows fails in the same way, and says why.
            return RESULTS
        finally:
            waiting.delete()

    async def show(self) -> None:
        self._table = self._table or await self._first_table()
        with box("pane"):
            with box("head"):
                if self._is_runs:
                    ui.label("Runs").classes("title")
                else:
                    names = [name for name in {**self._sources, self._table: None} if name != RUNS]
                    choice = widgets.select("Table", names, self._table)
                    choice.classes("pipeline-choice").on_value_change(self._switch_table)
                hint = "Search for a value, and press Enter"
                self._search = widgets.text_input("Search", self._query.get("search", ""), hint)
                self._search.classes("grow").on("keydown.enter", self._search_now)
                self._search.on_value_change(lambda e: None if e.value else self._search_now())
                icon_button("refresh", "Refresh", self._load)
                with button("Export", icon="download") as self._exporting, ui.menu():
                    for kind, label in EXPORT_FORMATS.items():
                        ui.menu_item(label, lambda kind=kind: self._export(kind))
            self._filters = box("line-up wraps filters")
            with box("split stacks"):
                self._body = box("pane")
                self._side = box("pane side")
        await self._load()

    async def _use(self, work: Callable[[TableBrowser, Workspace], T]) -> T:
        if not (source := self._sources.get(self._table)):
            raise UsageError(f"No job writes to a table {describe(self._table)}.")
        return await self._context.use(lambda w: work(TableBrowser(w.session, source), w))

    async def _switch_table(self, event: Any) -> None:
        self._table, self._query = event.value, {}
        self._search.set_value("")
        await self._load()

    async def _search_now(self) -> None:
        if (search := widgets.entered(self._search)) != self._query.get("search", ""):
            self._query["search"] = search
            await self._load()

    async def _filter(self, name: str, value: str) -> None:
        # Scopes and runs belong to a job, so they go when it changes.
        stale = {"job": ("scope", "run"), "scope": ("run",)}.get(name, ())
        self._query = {k: v for k, v in self._query.items() if k not in stale} | {name: value}
        await self._load()

    def _export(self, kind: str) -> None:
        query = self._query | {"table": self._table, "kind": kind}
        ui.download.from_url(self._context.path("export", **query))

    async def _load(self) -> None:
        context, is_wanted = self._context, self._loads.next()
        context.remember(**self._query | ({} if self._is_runs else {"table": self._table}))

        def read(browser: TableBrowser, workspace: Workspace) -> Any:
            source = self._sources[self._table]
            wanted = row_filter(browser, self._query)
            return browser.types and (
                read_choices(context, workspace, source, browser, wanted),
                browser.page(wanted, 1),
            )

        self._side.set_visibility(False)
        self._exporting.disable()
        with widgets.filling(self._body, f"Reading {context.target}"):
            found = await self._use(read)
            if not is_wanted():
                return
            self._filters.clear()
            self._exporting.set_enabled(bool(found))
            if found:
                self._draw_filters(found[0])
            with self._body.clear():
                if found and (run := found[0].run_without_rows) and not self._query.get("run"):
                    self._draw_run_without_rows(run)
                if not found or not (found[1].total or any(self._query.values())):
                    empty("table_rows", f"No {'runs' if self._is_runs else 'rows'} yet", _FILLED_BY)
                    return
                self._draw_grid()
            await self._show_page(found[1])

    def _draw_filters(self, choices: FilterChoices) -> None:
        with self._filters:
            for name in self._sources[self._table].filters:
                value, labels = self._query.get(name, ""), choices.options.get(name, {})
                if name in choices.options and (labels or value):
                    chosen = {value: value} if value else {}
                    options = {"": f"All {_PLURALS[name]}"} | chosen | labels
                    control = widgets.select(
                        name.capitalize(), options, value, with_input=len(options) > 30
                    )
                    control.classes("filter long" if name == "run" else "filter")
                    control.on_value_change(lambda e, name=name: self._filter(name, e.value or ""))
            if self._table == ROWS:
                box("grow")
                button("Retry rows", self._ask_retry, icon="replay")

    def _ask_retry(self) -> None:
        first = next((row.get("JOB", "") for row in self._page.rows), "")
        job, status = self._query.get("job") or first, self._query.get("status", "")
        ask_retry_rows(self._context, self._sources[ROWS], job, status, self._load)

    def _draw_run_without_rows(self, run: dict[str, Any]) -> None:
        outcomes = {"failed": "failed", "running": "is still running"}
        text = (
            f"The latest run, of {run['JOB']} at {self._context.time(run['START_TIME'])}, "
            f"{outcomes.get(run['STATUS'], 'succeeded')}, and wrote no row here."
        )
        with box("stack notices"), notice(text, "error" if run["STATUS"] == "failed" else "info"):
            ui.link("See the run", self._context.path("runs", run=run["RUN_ID"]))

    def _draw_grid(self) -> None:
        self._grid = Grid().on("pick", lambda event: self._open_row(event.args))
        with box("foot"):
            self._count = ui.label().classes("muted grow")
            self._previous = icon_button("chevron_left", "Previous page", lambda: self._turn(-1))
            self._jump = widgets.text_input("Page").classes("page-number")
            self._jump.on("keydown.enter", self._jump_to_page)
            self._last = ui.label().classes("muted")
            self._next = icon_button("chevron_right", "Next page", lambda: self._turn(1))

    async def _jump_to_page(self) -> None:
        text = (self._jump.value or "").replace(",", "").strip()
        with widgets.reporting():
            await self._turn(int(text[:12]) - self._page.number if text.isdecimal() else 0)

    async def _turn(self, pages: int) -> None:
        is_wanted, number = self._loads.next(), self._page.number + pages
        query = dict(self._query)
        page = await self._use(lambda browser, _: browser.page(row_filter(browser, query), number))
        if is_wanted():
            await self._show_page(page)

    async def _show_page(self, page: TablePage) -> None:
        self._page, source = page, self._sources[self._table]
        first = (page.number - 1) * PAGE_SIZE
        shown = f"{first + 1:,}\N{EN DASH}{first + len(page.rows):,} of " if page.rows else ""
        noun = "run" if self._is_runs else "row"
        self._count.set_text(
            shown + (counted(page.total, noun) if page.total else "Nothing matches.")
        )
        self._jump.set_value(str(page.number))
        self._last.set_text(f"of {page.last:,}")
        self._previous.set_enabled(page.number > 1)
        self._next.set_enabled(page.number < page.last)
        rows = [
            [cell(self._context, row[name], name if source.shown else "") for name in page.columns]
            for row in page.rows
        ]
        self._grid.show(label=source.name, columns=list(page.columns), rows=rows, selected=-1)
        self._side.set_visibility(bool(page.rows))
        await self._open_row(0)

    async def _open_row(self, index: int) -> None:
        if index >= len(self._page.rows):
            return
        is_wanted, shown = self._openings.next(), self._page.rows[index]
        self._grid.show(selected=index)
        with self._side, widgets.reporting():
            row = await self._use(lambda browser, _: browser.row(shown))
            if is_wanted() and self._table in self._sources:
                with self._side.clear(), box("body"):
                    if row is None:
                        notice("This row has been deleted since the page was read.", "info")
                    else:
                        if self._table == ROWS:
                            offer_retry(self._context, self._sources[ROWS], row, self._load)
                        draw_row(self._context, self._sources[self._table], row)
