"""One open page: its target, and the way that it does slow work."""

import asyncio
import threading
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import TypeVar
from urllib.parse import urlencode

from nicegui import Client, ui

from snoweaver.errors import SnoweaverError
from snoweaver.project import Project
from snoweaver.workspace import Overview, Workspace
from snoweaver.workspace.shared import SharedProject

T = TypeVar("T")


async def in_thread(work: Callable[[], T]) -> T:
    """A daemon thread for each call: slow jobs cannot fill a pool, or hold up Ctrl-C."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except SnoweaverError as error:
                future.set_exception(error)
            except (OSError, SystemExit) as error:
                future.set_exception(SnoweaverError(f"{type(error).__name__}: {error}"))
            except Exception:
                traceback.print_exc()
                fault = "This is a fault in Snoweaver. The console's terminal has the details."
                future.set_exception(SnoweaverError(fault))

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


class RequestSequence:
    """Numbers requests, so that a reply can be dropped once a later request has been made."""

    def __init__(self) -> None:
        self._count = 0

    def next(self) -> Callable[[], bool]:
        """Start a request. The function that it gives says whether that is still the latest."""
        self._count = mine = self._count + 1
        return lambda: self._count == mine


@dataclass
class PageContext:
    shared: SharedProject
    client: Client
    # The token, as the start of a path.
    prefix: str
    page: str
    query: dict[str, str]
    target: str
    # As last read. `refresh` renews it.
    project: Project
    # The browser's time zone.
    zone: tzinfo
    on_files_changed: list[Callable[[], Awaitable[None] | None]] = field(default_factory=list)

    # Puts an overview's failures in the top bar.
    show_failures: Callable[[Overview | None], None] = lambda _: None

    @property
    def is_local(self) -> bool:
        return self.target == "local"

    async def use(self, work: Callable[[Workspace], T], *, deploys: bool = False) -> T:
        """Runs `work` in a thread. Pass `deploys` only to run something, never to read."""

        def run() -> T:
            with self.shared.open(self.target, deploys=deploys) as workspace:
                return work(workspace)

        return await in_thread(run)

    async def refresh(self) -> None:
        project = await in_thread(lambda: self.shared.project(self.target))
        if project is not self.project:
            self.project = project
            for listener in self.on_files_changed:
                if pending := listener():
                    await pending

    async def count_failures(self, *, max_age: float = 0) -> None:
        try:
            overview = await in_thread(lambda: self.shared.overview(self.target, max_age=max_age))
        except SnoweaverError:
            overview = None
        self.show_failures(overview)

    def time(self, time: datetime | None, pattern: str = "%Y-%m-%d %H:%M:%S %Z") -> str:
        return time.astimezone(self.zone).strftime(pattern) if time else ""

    def path(self, page: str, **query: str) -> str:
        return f"/{page}?{urlencode({'target': self.target} | query)}"

    def remember(self, **query: str) -> None:
        """Put what is selected into the address, so that a reload shows it again."""
        self.query = {key: value for key, value in query.items() if value}
        with self.client:
            ui.navigate.history.replace(self.prefix + self.path(self.page, **self.query))
