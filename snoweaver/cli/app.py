"""Every command, and what becomes of their failures."""

import atexit
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import typer

from snoweaver.cli.commands import (
    console,
    deploying,
    doctor,
    importing,
    job,
    monitoring,
    pipeline,
    projects,
    rows,
    running,
    scheduler,
    schema,
    secrets,
    stage,
    state,
    testing,
    trust,
)
from snoweaver.cli.display.output import print_error
from snoweaver.errors import INTERRUPTED, SnoweaverError

app = typer.Typer(
    name="snoweaver",
    help="Web, SSH and SFTP jobs for Snowflake, written in YAML and testable on a laptop.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_given: bool) -> None:
    if is_given:
        from importlib.metadata import version

        print(f"snoweaver {version('snoweaver')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


START, WRITE, RUN, DEPLOY = "Start", "Write and try", "Run", "Deploy"

app.command(rich_help_panel=START)(projects.init)
app.command(rich_help_panel=START)(projects.demo)
app.command("import", rich_help_panel=START)(importing.import_)
app.command(rich_help_panel=START)(console.console)
app.add_typer(job.app, name="job", rich_help_panel=WRITE)
app.command(rich_help_panel=WRITE)(projects.check)
app.command(rich_help_panel=WRITE)(testing.preview)
app.command(rich_help_panel=WRITE)(testing.render)
app.command(rich_help_panel=WRITE)(testing.testcall)
app.command(rich_help_panel=WRITE)(testing.test)
app.command(rich_help_panel=WRITE)(trust.trust)
app.command(rich_help_panel=WRITE)(schema.schema)
app.command(rich_help_panel=RUN)(running.sql)
app.command(rich_help_panel=RUN)(running.call)
app.command(rich_help_panel=RUN)(running.results)
app.command(rich_help_panel=RUN)(rows.rows)
app.command(rich_help_panel=RUN)(monitoring.runs)
app.command(rich_help_panel=RUN)(monitoring.status)
app.add_typer(stage.app, name="stage", rich_help_panel=RUN)
app.add_typer(state.app, name="state", rich_help_panel=RUN)
app.add_typer(pipeline.app, name="pipeline", rich_help_panel=RUN)
app.command(rich_help_panel=RUN)(scheduler.scheduler)
app.command(rich_help_panel=DEPLOY)(deploying.build)
app.command(rich_help_panel=DEPLOY)(deploying.plan)
app.command(rich_help_panel=DEPLOY)(deploying.deploy)
app.add_typer(secrets.app, name="secrets", rich_help_panel=DEPLOY)
app.command(rich_help_panel=DEPLOY)(doctor.doctor)


def main(arguments: Sequence[str] | None = None) -> None:
    """Given `arguments`, it always ends in SystemExit."""
    if arguments is None:
        # Imports make many lasting objects, not worth searching for cycles, least of all at exit.
        gc.set_threshold(10_000)
        atexit.register(gc.freeze)
        sys.unraisablehook = _repeat_lost_interrupt
    # The Snowflake connector would otherwise probe cloud metadata addresses.
    os.environ.setdefault("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")
    # Results are UTF-8 whatever the locale, as a pipe on Windows could not hold them otherwise.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app(args=arguments, prog_name="snoweaver")
    except (SnoweaverError, OSError) as error:
        print_error(error)
        sys.exit(getattr(error, "exit_code", 1))
    except SystemExit as stop:
        if arguments is None and stop.code == INTERRUPTED:
            _abandon_threads()
        raise


def _repeat_lost_interrupt(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that arrives in a finalizer, so it is sent again after that ends."""
    if unraisable.exc_type is KeyboardInterrupt:
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(unraisable)


def _abandon_threads() -> None:
    """Python would wait for the rows in flight, which go on retrying and polling meanwhile.

    The command has closed its database by now.
    """
    if threading.active_count() > 1:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(INTERRUPTED)
