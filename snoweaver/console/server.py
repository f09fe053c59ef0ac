"""Serves the console on loopback."""

import errno
import secrets
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from nicegui import app, core, ui

from snoweaver.console import layout
from snoweaver.console.guard import Guard
from snoweaver.console.pages import deploy, downloads, files
from snoweaver.console.pages.jobs.page import JobsPage
from snoweaver.console.pages.overview import OverviewPage
from snoweaver.console.pages.pipelines.page import PipelinesPage
from snoweaver.console.pages.shared_files import SharedFilesPage
from snoweaver.console.pages.tables.page import TableBrowserPage
from snoweaver.errors import UsageError
from snoweaver.project.files import MAX_FILE_BYTES
from snoweaver.workspace.shared import SharedProject

DEFAULT_PORT = 8760

_STATIC = Path(__file__).parent / "static"
_PAGES = [
    layout.Route("overview", "Overview", OverviewPage),
    layout.Route("jobs", "Jobs", JobsPage),
    layout.Route("macros", "Shared", SharedFilesPage),
    layout.Route("pipelines", "Pipelines", PipelinesPage),
    layout.Route("runs", "Runs", TableBrowserPage),
    layout.Route("results", "Results", TableBrowserPage),
    layout.Route("files", "Files", files.FilesPage),
    layout.Route("deploy", "Deploy", deploy.DeployPage),
]


def serve(directory: Path, target: str, port: int | None, on_ready: Callable[[str], None]) -> None:
    """Blocks until it is interrupted. `on_ready` gets the address to open, with its token."""
    with closing(SharedProject(directory)) as shared, _listen(port) as listener:
        target = shared.project(target).target.name
        token = secrets.token_hex(20)
        config = uvicorn.Config(
            Guard(_application(shared, target, token), token, shared.mask),
            log_level="error",
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=1,
            ws_per_message_deflate=False,
        )
        with suppress(KeyboardInterrupt):
            on_ready(f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}")
            uvicorn.Server(config).run([listener])


def _listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        cause = "another program is using it" if error.errno == errno.EADDRINUSE else error.strerror
        raise UsageError(
            f"The console cannot listen on port {port}: {cause}. "
            "Give another --port, or leave it out to get a free one."
        ) from None
    # Connections inherit this. Without it, each small reply waits for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _application(shared: SharedProject, target: str, token: str) -> FastAPI:
    layout.add_pages(_PAGES, shared, target)
    downloads.add_download_routes(shared)
    app.add_static_files("/static", _STATIC)
    # Long polling would bypass the guard's masking.
    app.config.socket_io_js_transports = ["websocket"]
    core.sio.eio.transports = ["websocket"]
    core.sio.eio.max_http_buffer_size = 2 * MAX_FILE_BYTES
    outer = FastAPI(openapi_url=None)
    ui.run_with(
        outer,
        mount_path=f"/{token}",
        title="Snoweaver",
        favicon=_STATIC / "logo.svg",
        dark=None,
        language="en-US",
        tailwind=False,
        binding_refresh_interval=None,
        # How long a page keeps its unsaved edits after the browser disconnects.
        reconnect_timeout=600,
        gzip_middleware_factory=None,
        show_welcome_message=False,
    )
    return outer
