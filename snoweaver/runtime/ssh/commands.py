"""The SSH job: one command, run once."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..definition import Definition
from ..errors import JobError, step
from ..ports import Ports
from ..run import Output, Run
from ..settings import SshSettings
from ..templates import Templates
from ..templates.escaping import shell, windows
from ..templates.text import Part
from .client import PosixCommand, SshClient
from .server import ServerTemplates

_STDERR_IN_MESSAGE = 1000


def _for_any_server(parts: Sequence[Part]) -> str:
    command = PosixCommand(shell.write(parts))
    try:
        command.on_windows = windows.write_unquoted(parts)
    except JobError as error:
        command.on_windows = error
    return command


_WRITERS = {
    None: _for_any_server,
    "posix": shell.write,
    "cmd": windows.write_cmd,
    "powershell": windows.write_powershell,
}


class CommandAction:
    many = False

    def __init__(
        self, definition: Definition, job: SshSettings, templates: Templates, ports: Ports
    ) -> None:
        self.server = ServerTemplates(definition, templates)
        self.ssh = ports.ssh(SshClient(job["timeout"], job["encoding"]))
        self._command = templates.text(job["command"], "command", _WRITERS[job["shell"]])
        self._encoding = job["encoding"]
        self._accept_exit = job["accept_exit"]

    def pages(self, run: Run) -> Iterator[Output]:
        server = self.server.render(run)
        command = self._command(run.names | run.prehook)
        run.record("command", server=str(server.address), command=str(command))
        run.count(requests=1)
        with step("command"):
            result = self.ssh.run_command(server, command, run)
        stdout, stderr = result.stdout, result.stderr
        run.last_reply = page = Output([stdout], exit_code=result.exit_code, stderr=stderr)
        run.record("reply", exit_code=result.exit_code, stdout=stdout, stderr=stderr)
        if result.exit_code not in self._accept_exit:
            # The command itself says that it did not work.
            run.may_have_acted = False
            # Masked before it is cut, so that the cut cannot split a secret.
            stderr = run.masker.mask(stderr).strip()[-_STDERR_IN_MESSAGE:]
            ending = f": {stderr}" if stderr else ", and wrote nothing to standard error."
            raise JobError(f"exited with code {result.exit_code}{ending}", "command")
        if result.undecodable_line:
            raise JobError(
                f"the command ran, but line {result.undecodable_line} of its output is not "
                f"{self._encoding.upper()} text. Set `encoding`, such as cp850 or windows-1252.",
                "command",
            )
        yield page

    def preview(self, run: Run) -> dict[str, Any]:
        return self.server.preview(run) | {"command": str(self._command(run.names | run.prehook))}
