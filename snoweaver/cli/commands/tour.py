"""Runs the demo: the same commands that a user would type."""

import os
import shlex
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from unittest import mock

from rich.text import Text

from snoweaver.cli.commands.console import require_console, run_console
from snoweaver.cli.display.output import print_code, results_console, say
from snoweaver.demo.example import example_project, save_environment
from snoweaver.demo.servers import sample_servers
from snoweaver.demo.tour import TOUR
from snoweaver.errors import UsageError


def run_demo(
    directory: Path | None,
    main: Callable[..., int | None],
    *,
    serve: bool,
    console: bool,
    port: int | None,
) -> None:
    """`main` runs a command line, and gives its exit code."""
    if console:
        require_console()
    elif port is not None:
        raise UsageError("--port is the console's port, so it needs --console.")
    # With --serve or --console the user may edit the project, so it is kept afterwards.
    with example_project(directory, keep=serve or console) as root, sample_servers() as environment:
        if console:
            save_environment(root, environment)
            say(f"The example project is in {root}, and its sample servers are up.")
            run_console(root, "local", port)
            return
        if serve:
            save_environment(root, environment)
            _serve(root, environment["SAMPLE_API"])
            return
        with mock.patch.dict(os.environ, environment):
            for title, command in TOUR:
                _show_step(title, command, root, main)
    say("\nTo try the jobs yourself, run `snoweaver demo --serve`.")


def _show_step(title: str, command: list[str], root: Path, main: Callable[..., int | None]) -> None:
    results_console().print(Text(f"\n{title}", "bold cyan"))
    if command[0] == "sql":
        print_code(command[1], "sql")
    else:
        results_console().print(Text(f"$ snoweaver {shlex.join(command)}", "dim"))
    sys.stdout.flush()
    if code := main([*command, "--project", str(root)], standalone_mode=False):
        sys.exit(code)
    sys.stdout.flush()


def _serve(root: Path, api: str) -> None:
    say(
        f"The sample servers are up, with the API at {api}. In another terminal:\n"
        f"  cd {shlex.quote(str(root))}\n"
        '  snoweaver sql "CALL get_user(7)"\n'
        "Ctrl-C stops them."
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        threading.Event().wait()
