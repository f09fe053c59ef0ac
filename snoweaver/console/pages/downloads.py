"""The routes that send a file: one from the DATA stage, or the rows that a table's page selects."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from fastapi import Request, Response
from fastapi.responses import FileResponse, PlainTextResponse
from nicegui import app
from starlette.background import BackgroundTask

from snoweaver.console.pages.tables.filters import row_filter
from snoweaver.errors import SnoweaverError, UsageError
from snoweaver.project.wording import describe
from snoweaver.workspace import Workspace
from snoweaver.workspace.browsing import EXPORT_FORMATS, export_text
from snoweaver.workspace.shared import SharedProject


def add_download_routes(shared: SharedProject) -> None:
    @app.get("/download")
    def download(target: str, path: str) -> Response:
        def write(workspace: Workspace, copy: Path) -> str:
            [file] = workspace.stage.select([path])
            workspace.stage.get(file, copy)
            return PurePosixPath(file).name

        return _send_file(shared, target, write)

    @app.get("/export")
    def export(request: Request, target: str, table: str, kind: str) -> Response:
        def write(workspace: Workspace, copy: Path) -> str:
            browser = workspace.table(table)
            if not (browser.types and kind in EXPORT_FORMATS):
                raise UsageError(f"There is no table {describe(table)} to export as that.")
            batches = browser.batches(row_filter(browser, request.query_params))
            with copy.open("w", encoding="utf-8", newline="") as file:
                file.writelines(export_text(batches, kind, shared.mask))
            return f"{table.lower()}.{kind}"

        return _send_file(shared, target, write)


def _send_file(
    shared: SharedProject, target: str, write: Callable[[Workspace, Path], str]
) -> Response:
    """`write` fills a scratch file and returns the name to send it under. It finishes before
    anything is sent, so a failure cannot look like a shorter file."""
    scratch = TemporaryDirectory(prefix="snoweaver-")
    copy, clean_up = Path(scratch.name, "file"), BackgroundTask(scratch.cleanup)
    try:
        with shared.open(target) as workspace:
            name = write(workspace, copy)
    except SnoweaverError as error:
        return PlainTextResponse(shared.mask(str(error)), 404, background=clean_up)
    # With a type such as HTML, a browser would run the file with the console's rights.
    return FileResponse(
        copy, media_type="application/octet-stream", filename=name, background=clean_up
    )
