"""What every page has: the navigation, the target, and the project's problems."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Protocol
from zoneinfo import ZoneInfo

from fastapi import Request
from fastapi.responses import RedirectResponse
from nicegui import Client, app, ui

from snoweaver.console.components import Prose
from snoweaver.console.context import PageContext, in_thread
from snoweaver.console.dialogs import dialog
from snoweaver.console.remedies import for_page
from snoweaver.console.widgets import box, button, empty, icon_button, notice, toast
from snoweaver.errors import Problem, SnoweaverError
from snoweaver.value_text import counted
from snoweaver.workspace import Overview
from snoweaver.workspace.shared import SharedProject

_POLL_SECONDS = 1.5
# Reading an account's status wakes a warehouse, so the result is kept this long.
_ACCOUNT_STATUS_SECONDS = 300
_PROBLEMS_SHOWN = 100


class View(Protocol):
    async def show(self) -> None: ...


@dataclass(frozen=True)
class Route:
    name: str
    title: str
    view: Callable[[PageContext], View]


def add_pages(pages: list[Route], shared: SharedProject, default_target: str) -> None:
    def add(page: Route) -> None:
        @ui.page(f"/{page.name}", title=f"{page.title} · Snoweaver", response_timeout=60)
        async def build(request: Request, client: Client) -> None:
            await _Layout(pages, page, request, client).show(shared, default_target)

    for page in pages:
        add(page)

    @app.get("/")
    def first_page(request: Request) -> RedirectResponse:
        return RedirectResponse(f"{request.scope['root_path']}/{pages[0].name}")


class _Layout:
    def __init__(self, pages: list[Route], page: Route, request: Request, client: Client) -> None:
        self._pages, self._page, self._client = pages, page, client
        self._prefix = request.scope["root_path"]
        self._query = dict(request.query_params)

    async def show(self, shared: SharedProject, default_target: str) -> None:
        ui.add_head_html(
            f'<link rel="stylesheet" href="{self._prefix}/static/console.css">'
            f'<script src="{self._prefix}/static/console.js"></script>'
        )
        self._bar = box("bar", "header")
        self._banner = box("banner")
        main = box("main")
        with self._bar:
            ui.element("img").classes("logo").props(f'src={self._prefix}/static/logo.svg alt=""')
            ui.label("Snoweaver").classes("brand")
        await self._client.connected(timeout=60)
        target = self._query.pop("target", default_target)
        try:
            project = await in_thread(lambda: shared.project(target))
        except SnoweaverError as error:
            with main, empty("error_outline", "The project cannot be opened", "Mend this first:"):
                notice(str(error))
                button("Try again", lambda: ui.navigate.to(f"/{self._page.name}"))
            return
        self._context = PageContext(
            shared,
            self._client,
            self._prefix,
            self._page.name,
            self._query,
            project.target.name,
            project,
            await self._browser_zone(),
        )
        self._last_notice = shared.last_notice
        self._fill_bar()
        self._context.on_files_changed.append(self._show_problem_count)
        ui.timer(_POLL_SECONDS, self._look_for_changes, immediate=False)
        self._context.show_failures = self._show_failures
        with main:
            await self._page.view(self._context).show()
        if self._page is not self._pages[0]:
            await self._count_failures()

    async def _count_failures(self) -> None:
        max_age = 0 if self._context.is_local else _ACCOUNT_STATUS_SECONDS
        await self._context.count_failures(max_age=max_age)

    def _show_failures(self, overview: Overview | None) -> None:
        """None is a target that could not be read."""
        items = overview.items if overview else []
        troubled = [item.health for item in items if item.needs_attention]
        stale = troubled.count("stale")
        counts = {"failing": len(troubled) - stale, "stale": stale}
        text = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
        state = "is-failed" if counts["failing"] else "is-stale" if stale else ""
        if not self._failures.is_deleted:
            self._failures.set_text(text if overview else "Status unknown")
            self._failures.classes(replace=f"badge failures {state}")

    async def _browser_zone(self) -> tzinfo:
        script = "Intl.DateTimeFormat().resolvedOptions().timeZone"
        try:
            return ZoneInfo(str(await self._client.run_javascript(script, timeout=60)))
        except (LookupError, ValueError, OSError):
            return UTC

    def _fill_bar(self) -> None:
        context = self._context
        with self._bar:
            ui.label(context.project.name).classes("project-name")
            with box("nav", "nav"):
                for page in self._pages:
                    link = ui.link(page.title, context.path(page.name))
                    if page is self._page:
                        link.props("aria-current=page")
            self._failures = ui.link("", context.path(self._pages[0].name))
            self._failures.classes(replace="badge failures")
            if context.is_local and self._page is not self._pages[0]:
                box("renews-on-return hidden").on("click", self._count_failures)
            self._problems = button("", self._list_problems, icon="error_outline", look="danger")
            self._show_problem_count()
            self._target_menu()
            icon_button("contrast", "Switch between light and dark").on(
                "click", js_handler="() => snoweaver.switchTheme()"
            )

    def _target_menu(self) -> None:
        context, is_local = self._context, self._context.is_local
        chip = button(f"Target: {context.target}", icon="laptop" if is_local else "cloud")
        chip.classes("target" if is_local else "target account").props("icon-right=expand_more")

        def switch(name: str) -> None:
            ui.navigate.to(context.path(context.page, **context.query, target=name))

        with chip, ui.menu():
            for name in context.project.target_names:
                ui.menu_item(name, lambda name=name: switch(name))
            if len(context.project.target_names) == 1:
                hint = "Add a Snowflake account under `targets` in snoweaver.yml."
                Prose(hint).classes("hint menu-hint")

    async def _look_for_changes(self) -> None:
        if not self._client.has_socket_connection:
            return
        if self._context.shared.last_notice != self._last_notice:
            self._last_notice = self._context.shared.last_notice
            toast(self._last_notice[1], "info")
        try:
            await self._context.refresh()
        except SnoweaverError as error:
            with self._banner.clear():
                notice(str(error))
        else:
            if self._banner.default_slot.children:
                self._banner.clear()

    def _show_problem_count(self) -> None:
        count = len(self._context.project.problems)
        self._problems.set_text(counted(count, "problem")).set_visibility(bool(count))

    def _list_problems(self) -> None:
        problems = self._context.project.problems
        with dialog(counted(len(problems), "problem"), is_wide=True):
            ui.label("A broken file is left out. All the others still work.").classes("hint")
            with box("stack"):
                for problem in problems[:_PROBLEMS_SHOWN]:
                    with box("stack tight"):
                        place = f"{problem.file}:{problem.line}"
                        path = self._path_to(problem)
                        (ui.link(place, path) if path else ui.label(place)).classes("mono")
                        Prose(for_page(problem.message)[0])
                if len(problems) > _PROBLEMS_SHOWN:
                    Prose("`snoweaver check` lists the rest.").classes("hint")

    def _path_to(self, problem: Problem) -> str | None:
        context, project = self._context, self._context.project
        path: Path = project.root / problem.file
        for page, files in (("jobs", project.job_files), ("pipelines", project.pipeline_files)):
            if files.get(path.stem) == path:
                return context.path(page, name=path.stem)
        shared = (project.base_files, project.macro_files, project.function_files)
        if any(path in files.values() for files in shared) or path.suffix.lower() == ".sql":
            return context.path("macros", name=problem.file)
        return None
