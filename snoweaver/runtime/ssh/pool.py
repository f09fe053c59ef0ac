"""Keeps connections for the rows and calls that follow.

A connection carries one session at a time. That suits any MaxSessions, and lets a hung command's
connection be closed without harm to another row.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import paramiko

from ..errors import JobError
from ..run import Run
from .connection import NETWORK_ERRORS, SshConnection
from .handshake import WrongHostKey
from .login import LoginRefused, log_in
from .server import Server

# OpenSSH starts to turn clients away when ten are logging in (MaxStartups).
MAX_LOGINS_AT_ONCE = 4
MAX_IDLE_CONNECTIONS = 64
IDLE_SECONDS = 30.0
# How long a reused connection has to answer. A firewall may have dropped it while it was idle.
STALE_SECONDS = 5.0
# How long no login is tried after the server has refused one.
REFUSAL_SECONDS = 30.0


@dataclass
class _ServerUsage:
    """What is known of one server while rows are using it."""

    rows: int = 0
    connections: int = 0
    logins: int = 0
    # Set when the server turns away a connection while it keeps others.
    full_until: float = 0.0
    failure: JobError | None = None
    failed_at: float = 0.0


@dataclass
class _IdleConnection:
    server: Server
    connection: SshConnection
    since: float


class ConnectionPool:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._usage: dict[Server, _ServerUsage] = {}
        self._idle: list[_IdleConnection] = []
        self._sweeping = False

    @contextmanager
    def session(
        self, server: Server, run: Run, timeout: float
    ) -> Iterator[tuple[SshConnection, paramiko.Channel]]:
        """A new channel. A stale connection is replaced here, before any command is sent."""
        with self._using(server) as usage:
            channel = None
            while channel is None:
                connection, reused = self._acquire(server, usage, run, timeout)
                try:
                    channel = _open_channel(connection, reused, run.time_left(timeout))
                finally:
                    if channel is None:
                        connection.close()
                        self._release(server, usage, connection)
            try:
                connection.set_send_timeout(timeout)
                yield connection, channel
            finally:
                with suppress(*NETWORK_ERRORS):
                    channel.close()
                self._release(server, usage, connection)

    @contextmanager
    def _using(self, server: Server) -> Iterator[_ServerUsage]:
        with self._changed:
            usage = self._usage.setdefault(server, _ServerUsage())
            usage.rows += 1
        try:
            yield usage
        finally:
            with self._changed:
                usage.rows -= 1
                self._sweep_later()

    def _acquire(
        self, server: Server, usage: _ServerUsage, run: Run, timeout: float
    ) -> tuple[SshConnection, bool]:
        """A connection, and whether it was used before."""
        arrived = time.monotonic()
        while True:
            with self._changed:
                while True:
                    for idle in reversed(self._idle):
                        if idle.server == server:
                            self._idle.remove(idle)
                            return idle.connection, True
                    _repeat_failure(usage, run, arrived)
                    if _may_log_in(usage):
                        usage.logins += 1
                        break
                    self._changed.wait(run.time_left(timeout))
            if connection := self._log_in(server, usage, run, timeout):
                return connection, False

    def _log_in(
        self, server: Server, usage: _ServerUsage, run: Run, timeout: float
    ) -> SshConnection | None:
        """None when the server takes no more connections, so that the row must wait its turn."""
        connection = failure = None
        try:
            connection = log_in(server, run.time_left(timeout))
        except JobError as error:
            failure = error
        finally:
            with self._changed:
                usage.logins -= 1
                if connection:
                    usage.connections += 1
                    usage.failure = None
                elif usage.connections and not isinstance(failure, WrongHostKey):
                    usage.full_until, failure = time.monotonic() + REFUSAL_SECONDS, None
                else:
                    usage.failure, usage.failed_at = failure, time.monotonic()
                self._changed.notify_all()
        if failure:
            raise failure
        return connection

    def _release(self, server: Server, usage: _ServerUsage, connection: SshConnection) -> None:
        with self._changed:
            if connection.is_active():
                self._idle.append(_IdleConnection(server, connection, time.monotonic()))
                if len(self._idle) > MAX_IDLE_CONNECTIONS:
                    self._close(self._idle[0])
            else:
                usage.connections -= 1
                usage.full_until = 0.0
            self._changed.notify_all()

    def _close(self, idle: _IdleConnection) -> None:
        self._idle.remove(idle)
        self._usage[idle.server].connections -= 1
        idle.connection.close()

    def _sweep_later(self) -> None:
        if self._usage and not self._sweeping:
            self._sweeping = True
            timer = threading.Timer(IDLE_SECONDS, self._sweep)
            timer.daemon = True
            timer.start()

    def _sweep(self) -> None:
        with self._changed:
            now = time.monotonic()
            for idle in [idle for idle in self._idle if now - idle.since >= IDLE_SECONDS]:
                self._close(idle)
            self._usage = {
                server: usage
                for server, usage in self._usage.items()
                if usage.rows or usage.connections or now - usage.failed_at < REFUSAL_SECONDS
            }
            self._sweeping = False
            self._sweep_later()


def _may_log_in(usage: _ServerUsage) -> bool:
    if not usage.connections:
        # The first login goes alone, so that a wrong password is sent once.
        return not usage.logins
    return time.monotonic() >= usage.full_until and usage.logins < MAX_LOGINS_AT_ONCE


def _repeat_failure(usage: _ServerUsage, run: Run, arrived: float) -> None:
    """Fail a row that waited on a login that failed, or that arrives soon after a refusal."""
    failure = usage.failure
    if failure is None:
        return
    # Only a function's rows, which have no session. A new call of a procedure tries again.
    lasting = isinstance(failure, LoginRefused | WrongHostKey) and run.session is None
    if usage.failed_at + (REFUSAL_SECONDS if lasting else 0) > arrived:
        raise JobError(failure.cause, failure.step)


def _open_channel(
    connection: SshConnection, reused: bool, timeout: float
) -> paramiko.Channel | None:
    """None when a reused connection turns out to be stale."""
    try:
        return connection.open_session(timeout=min(timeout, STALE_SECONDS) if reused else timeout)
    except NETWORK_ERRORS as error:
        if reused:
            return None
        reason = str(error).rstrip(".") or "the connection was cut"
        raise JobError(
            f"{connection.address} accepted the login, but opened no session: {reason}.", "connect"
        ) from None
