"""A page that lists files on the left, and edits the chosen one beside the list."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from nicegui import ui

from snoweaver.console.components import Picker
from snoweaver.console.context import PageContext
from snoweaver.console.file_editor import CheckResult, FileEditor
from snoweaver.console.widgets import box, button, notice
from snoweaver.errors import Problem, SnoweaverError, UsageError
from snoweaver.project.wording import describe, find_name


class FileListPage(ABC):
    title: ClassVar[str]
    noun: ClassVar[str]
    new_label: ClassVar[str]

    def __init__(self, context: PageContext) -> None:
        self._context = context
        self._editor = FileEditor(context, self._redraw, self._checked, self._before_save)
        # The key in `_files` of the file that is open.
        self._name = ""

    @abstractmethod
    def _files(self) -> Mapping[str, Path]: ...

    @abstractmethod
    def _item(self, name: str, path: Path) -> dict[str, Any]:
        """What the list shows of a file."""

    @abstractmethod
    def _draw_file(self) -> None: ...

    @abstractmethod
    def _draw_empty(self) -> None: ...

    @abstractmethod
    async def _ask_new(self) -> None: ...

    def _checked(self, checked: CheckResult) -> Sequence[Problem]:
        return checked.problems

    def _before_save(self) -> None:
        return None

    async def show(self) -> None:
        with box("pane list"):
            with box("head"):
                ui.label(self.title).classes("title grow")
                button(self.new_label, self._ask_new, icon="add")
            self._picker = Picker(f"Search {self.title.lower()}", self._pick)
        self._detail = box("split stacks")
        self._context.on_files_changed.append(self._list)
        self._list()
        await self._open(self._context.query.get("name", ""))

    def _list(self) -> None:
        files = self._files().items()
        self._picker.show(
            items=[{"id": name, "name": path.stem} | self._item(name, path) for name, path in files]
        )

    async def _pick(self, name: str) -> None:
        if (name != self._name or not self._editor.is_open) and await self._editor.may_leave():
            await self._open(name)

    async def _open(self, name: str) -> None:
        files = self._files()
        self._name = find_name(name, files) or name or next(iter(files), "")
        self._picker.show(selected=self._name)
        self._context.remember(name=self._name)
        if not self._name:
            self._editor.close()
            with self._detail.clear(), box("pane"):
                self._draw_empty()
            return
        try:
            if self._name not in files:
                raise UsageError(f"There is no {self.noun} {describe(name)}. Pick one on the left.")
            await self._editor.open(files[self._name])
        except SnoweaverError as error:
            self._editor.close()
            with self._detail.clear(), box("pane"), box("body"):
                notice(str(error))

    async def _show_new(self, name: str) -> None:
        self._editor.close()
        await self._context.refresh()
        await self._open(name)

    def _redraw(self) -> None:
        with self._detail.clear():
            self._draw_file()

    def _add_heading(self, actions: Mapping[str, Callable[[], Awaitable[None]]]) -> None:
        path = self._editor.draft.file
        with box("head"):
            with box("grow"):
                ui.label(Path(path).stem).classes("title ellipsis").props("role=heading")
                ui.label(path).classes("hint ellipsis")
            self._editor.add_controls(actions)
