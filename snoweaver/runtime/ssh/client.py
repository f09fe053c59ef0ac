"""What SSH and SFTP jobs ask of the network. Job tests replace it with a fake."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import paramiko

from ..errors import JobError
from ..run import Run
from .connection import NETWORK_ERRORS, SshConnection
from .pool import ConnectionPool
from .server import Server
from .sftp.remote_files import RemoteFiles
from .sftp.session import SftpSession

# The most that a VARCHAR holds.
MAX_OUTPUT_BYTES = 128 << 20
# Of standard error, only the end is kept.
MAX_STDERR_BYTES = 8 << 20
_READ_BYTES = 16 << 20
_POLL_SECONDS = 0.05
_NO_EXIT_CODE = -1
_MAY_HAVE_RUN = "It may have run in part or in full, so it was not sent again."


class PosixCommand(str):
    """A command of a job that names no shell. A Windows server gets `on_windows` instead."""

    on_windows: str | JobError


class CommandResult(NamedTuple):
    stdout: str
    stderr: str
    exit_code: int
    # Where standard output stopped being text in the job's encoding.
    undecodable_line: int | None = None


class SshClient:
    def __init__(self, timeout: float, encoding: str = "utf-8") -> None:
        self._timeout = float(timeout)
        self._encoding = encoding
        self._pool = ConnectionPool()

    def run_command(self, server: Server, command: str, run: Run) -> CommandResult:
        with self._pool.session(server, run, self._timeout) as (connection, channel):
            if isinstance(command, PosixCommand) and "windows" in connection.remote_version.lower():
                if isinstance(command.on_windows, JobError):
                    raise command.on_windows
                command = command.on_windows
            seconds = run.time_left(self._timeout)
            run.may_have_acted = True
            try:
                stdout, stderr = _run(connection, channel, command, seconds)
            except BaseException:
                with connection.time_limit(1):
                    connection.terminate(channel)
                connection.close()
                # Raises the better error if the function's whole batch is out of time.
                run.time_left(seconds)
                raise
        # Standard error is for people, so a stray byte in it is shown and fails nothing.
        result = CommandResult(
            "", stderr.decode(self._encoding, "backslashreplace"), channel.exit_status
        )
        try:
            return result._replace(stdout=stdout.decode(self._encoding))
        except UnicodeDecodeError as error:
            return result._replace(undecodable_line=stdout.count(b"\n", 0, error.start) + 1)

    @contextmanager
    def open_files(self, server: Server, read_ahead: int, run: Run) -> Iterator[RemoteFiles]:
        with self._pool.session(server, run, self._timeout) as (connection, channel):
            session = SftpSession(connection, channel, run.time_left(self._timeout))
            yield RemoteFiles(session, read_ahead)


def _run(
    connection: SshConnection, channel: paramiko.Channel, command: str, seconds: float
) -> tuple[bytearray, bytearray]:
    deadline = time.monotonic() + seconds
    started = False
    try:
        # Just after the deadline, so that the connection is still there to stop the command.
        with connection.time_limit(seconds + 0.5):
            channel.exec_command(command)
            started = True
            # A command that reads its input finds the end at once.
            channel.shutdown_write()
            stdout, stderr = _drain(channel, deadline)
            if not channel.status_event.wait(max(deadline - time.monotonic(), 0)):
                raise TimeoutError
        if channel.exit_status != _NO_EXIT_CODE and (
            channel.eof_received or not connection.is_cut()
        ):
            return stdout, stderr
    except TimeoutError:
        raise _too_slow(seconds) from None
    except NETWORK_ERRORS:
        pass
    if connection.timed_out:
        raise _too_slow(seconds)
    if connection.is_cut():
        raise JobError(
            f"the connection to {connection.address} was cut before the command ended. "
            + _MAY_HAVE_RUN
        )
    if not started:
        raise JobError(f"{connection.address} refused to run a command. It may allow only SFTP.")
    raise JobError(f"ended with no exit code, as when a signal kills it. {_MAY_HAVE_RUN}")


def _drain(channel: paramiko.Channel, deadline: float) -> tuple[bytearray, bytearray]:
    """Read both streams together: they share a window, so one left unread would stop the other."""
    stdout, stderr = bytearray(), bytearray()
    channel.settimeout(_POLL_SECONDS)
    while time.monotonic() < deadline:
        try:
            chunk = channel.recv(_READ_BYTES)
        except TimeoutError:
            chunk = None
        if channel.recv_stderr_ready():
            stderr += channel.recv_stderr(_READ_BYTES)
            del stderr[:-MAX_STDERR_BYTES]
        if chunk == b"":
            return stdout, stderr
        stdout += chunk or b""
        if len(stdout) > MAX_OUTPUT_BYTES:
            raise JobError(
                f"wrote more than {MAX_OUTPUT_BYTES >> 20} MB, which Snowflake cannot return. "
                "Write to a file on the server, and download that with an SFTP job."
            )
    raise TimeoutError


def _too_slow(seconds: float) -> JobError:
    return JobError(
        f"did not finish within {seconds:.4g} seconds, so the server was asked to stop it. "
        "Raise `timeout` if it needs longer."
    )
