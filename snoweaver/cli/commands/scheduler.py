"""The `scheduler` command."""

import signal
from typing import TYPE_CHECKING

from rich.text import Text

from snoweaver.cli.display.output import messages, safe, say
from snoweaver.cli.display.runs import local_time, styled
from snoweaver.cli.options import ProjectOption, TargetOption, open_workspace
from snoweaver.errors import UsageError

if TYPE_CHECKING:
    from snoweaver.workspace.scheduler import Event


def scheduler(project: ProjectOption = None, target: TargetOption = None) -> None:
    """Run the started pipelines of the local engine on time, until Ctrl-C."""
    from snoweaver.workspace.scheduler import LocalScheduler

    with open_workspace(project, target) as workspace:
        if not workspace.is_local:
            raise UsageError("Snowflake keeps its own schedules: `pipeline resume` starts one.")
        started = [each for each in workspace.pipelines.statuses() if each.state == "started"]
        running = LocalScheduler(workspace, on_event=_print_event)
        stops = 0

        def stop(*_: object) -> None:
            nonlocal stops
            stops += 1
            running.stop(cancel=stops > 1)

        previous = {kind: signal.signal(kind, stop) for kind in (signal.SIGINT, signal.SIGTERM)}
        try:
            for status in started:
                say(f"{status.name}: {status.starts}")
            if not started:
                say("No pipeline is started yet. `snoweaver pipeline resume NAME` starts one.")
            say(
                "Ctrl-C stops once the runs under way have ended; a second one cancels them.", "dim"
            )
            running.run()
        finally:
            for kind, handler in previous.items():
                signal.signal(kind, handler)
    say("The scheduler has stopped.")


def _print_event(event: "Event") -> None:
    subject = safe(" ".join(filter(None, (event.pipeline, event.task))))
    cause = safe(f": {event.error}") if event.error else ""
    messages.print(
        Text.assemble((local_time(event.at), "dim"), f"  {subject} ", styled(event.state), cause)
    )
