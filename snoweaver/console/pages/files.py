"""The DATA stage: list, upload, download and remove."""

import re
import tempfile
import unicodedata
from collections.abc import Awaitable, Callable
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from nicegui import events, ui

from snoweaver.console import dialogs, widgets
from snoweaver.console.context import PageContext
from snoweaver.console.widgets import box, button, empty, icon_button
from snoweaver.errors import UsageError
from snoweaver.project import Project
from snoweaver.value_text import counted

_MOST_LISTED = 200
_COLUMNS = [
    {"name": "path", "label": "Path", "align": "left", "classes": "mono"},
    {"name": "size", "label": "Size", "align": "right", "headerStyle": "width: 110px"},
    {"name": "modified", "label": "Modified", "align": "right", "headerStyle": "width: 200px"},
    {"name": "actions", "label": "", "align": "left", "headerStyle": "width: 110px"},
]
_ROW_ACTIONS = """
<q-td :props="props" class="text-right">
  <q-btn flat dense class="row-action" icon="download" title="Download" type="a" download
         :href="props.row.href" :aria-label="'Download ' + props.row.path" />
  <q-btn flat dense class="row-action" icon="delete_outline" title="Remove"
         :aria-label="'Remove ' + props.row.path"
         @click="$parent.$emit('remove', props.row.path)" />
</q-td>
"""


class FilesPage:
    def __init__(self, context: PageContext) -> None:
        self._context = context
        self._files: list[Any] = []

    async def show(self) -> None:
        with box("pane"):
            with box("head"):
                ui.label("Files").classes("title")
                ui.label("on the DATA stage").classes("muted grow")
                self._search = widgets.text_input("Search files", placeholder="Search files")
                self._search.classes("filter long").on_value_change(self._draw)
                icon_button("refresh", "Refresh", self._load)
                button("Upload", self._ask_upload, icon="upload", look="primary")
            self._body = box("pane")
        await self._load()

    async def _load(self) -> None:
        with widgets.filling(self._body, f"Reading {self._context.target}"):
            self._files = await self._context.use(lambda w: w.stage.ls() if w.is_deployed() else [])
            self._draw()

    def _draw(self) -> None:
        search = _searchable(self._search.value or "").strip()
        found = [file for file in self._files if search in _searchable(file.path)]
        with self._body.clear():
            if not self._files:
                hint = "Jobs write their downloads here, and a deploy copies stage_assets/ here."
                empty("folder_open", "No files yet", hint)
                return
            rows = [
                {
                    "path": file.path,
                    "size": _size(file.size),
                    "modified": self._context.time(file.modified),
                    "href": self._context.prefix + self._context.path("download", path=file.path),
                }
                for file in found[:_MOST_LISTED]
            ]
            columns = [column | {"field": column["name"]} for column in _COLUMNS]
            table = ui.table(columns=columns, rows=rows, row_key="path").classes("table")
            table.props("flat dense hide-bottom hide-no-data")
            table.add_slot("body-cell-actions", _ROW_ACTIONS)
            table.on("remove", lambda event: self._remove(event.args))
            with box("foot"):
                total = f"{counted(len(found), 'file')}, {_size(sum(f.size for f in found))}"
                rest = f". The first {_MOST_LISTED} are shown; search to find the others."
                ui.label(total + rest * (len(found) > _MOST_LISTED)).classes("muted")

    async def _remove(self, path: str) -> None:
        text = f"This deletes {path} from {self._context.target}, and cannot be undone."
        with self._context.client.content, widgets.reporting():
            _refuse_asset(self._context.project, path)
            if await dialogs.confirm("Remove this file?", text, "Remove"):
                await self._context.use(lambda workspace: workspace.stage.remove_files([path]))
                await self._load()

    def _ask_upload(self) -> None:
        _UploadDialog(self._context, self._load)


class _UploadDialog:
    """Files wait in a scratch folder, so an upload that is refused can be sent again."""

    def __init__(self, context: PageContext, on_done: Callable[[], Awaitable[None]]) -> None:
        self._context, self._on_done = context, on_done
        self._scratch = tempfile.TemporaryDirectory(prefix="snoweaver-")
        self._copies: dict[str, Path] = {}
        # By the name that arrives. A browser percent-encodes `"` and line ends but not `%` itself,
        # so that name cannot be decoded.
        self._true_names: dict[str, str] = {}
        with dialogs.dialog(f"Upload to {context.target}", "Upload", self._put) as dialog:
            uploader = ui.upload(
                label="Drop files here, or press +", multiple=True, auto_upload=True
            )
            uploader.props("flat bordered no-thumbnails").classes("uploader")
            uploader.on_upload(self._receive)
            names = "(files) => emit(files.map((file) => file.name))"
            uploader.on("added", lambda event: self._expect(event.args), js_handler=names)
            uploader.on("removed", lambda event: self._forget(event.args), js_handler=names)
            self._count = ui.label().classes("hint")
            self._folder = widgets.text_field("Folder", placeholder="The stage's root")
            self._replace = widgets.checkbox("Replace files of the same name")
        dialog.on_value_change(lambda event: None if event.value else self._scratch.cleanup())

    def _expect(self, names: list[str]) -> None:
        self._true_names |= {re.sub(r'["\r\n]', lambda m: quote(m[0]), n): n for n in names}
        self._show_count()

    def _forget(self, names: list[str]) -> None:
        for sent in [sent for sent, name in self._true_names.items() if name in names]:
            del self._true_names[sent]
            self._copies.pop(sent, None)
        self._show_count()

    async def _receive(self, event: events.UploadEventArguments) -> None:
        copy = Path(tempfile.mkdtemp(dir=self._scratch.name), "file")
        await event.file.save(copy)
        self._copies[event.file.name] = copy
        self._show_count()

    def _show_count(self) -> None:
        self._count.set_text(f"{counted(len(self._copies), 'file')} ready.")

    async def _put(self) -> None:
        if not self._copies or self._true_names.keys() - self._copies.keys():
            raise UsageError("Wait for the files to arrive." if self._true_names else "Add a file.")
        for sent, copy in self._copies.items():
            name = PurePosixPath(self._true_names.get(sent, sent)).name
            self._copies[sent] = copy.rename(copy.with_name(name))
        folder, files = f"{widgets.entered(self._folder)}/", list(self._copies.values())
        for file in files:
            _refuse_asset(self._context.project, folder + file.name)
        overwrite = bool(self._replace.value)
        paths = await self._context.use(
            lambda w: w.stage.put(files, folder, overwrite=overwrite), deploys=True
        )
        widgets.toast(f"Uploaded {paths[0] if len(paths) == 1 else f'{len(paths)} files'}.")
        await self._on_done()


def _refuse_asset(project: Project, path: str) -> None:
    """The next deploy would undo any change to a file that comes from stage_assets/."""
    parts = PurePosixPath(path.lstrip("/")).parts
    path = "/".join(parts[1:] if parts[0].upper() == "@DATA" else parts)
    if path in project.assets:
        raise UsageError(f"{path} comes from stage_assets/{path}. Change that file instead.")


def _searchable(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000 or unit == "GB":
            break
        count /= 1000
    return f"{count:,.{int(unit != 'B')}f} {unit}"
