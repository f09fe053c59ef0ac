"""SFTP requests and replies on one channel, from any number of threads.

paramiko's own client waits for most replies one by one, is not safe for threads, drops the limits
that a server announces, and cannot list a folder that holds a name in another encoding.
"""

import itertools
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import paramiko
from paramiko import sftp

from ...errors import JobError
from ..connection import NETWORK_ERRORS, ConnectionLost, SshConnection

# Every server takes this much in one request. More is asked only of one that states its limits.
_SAFE_REQUEST_BYTES = 32 << 10
_MAX_REQUEST_BYTES = 255 << 10
_MAX_REPLY_BYTES = 4 << 20
_RECEIVE_BYTES = 16 << 20
_PROTOCOL_VERSION = 3
_LIMITS = "limits@openssh.com"
_HEADER = struct.Struct(">IBI")

Argument = str | bytes | int


class Offset(int):
    """An argument of 64 bits."""


class SftpError(JobError):
    """The server answered a request with a failure."""

    def __init__(self, cause: str, code: int = sftp.SFTP_FAILURE) -> None:
        super().__init__(cause)
        self.code = code

    @property
    def missing(self) -> bool:
        return self.code == sftp.SFTP_NO_SUCH_FILE


class SftpSession:
    def __init__(
        self, connection: SshConnection, channel: paramiko.Channel, timeout: float
    ) -> None:
        self._connection = connection
        self._channel = channel
        self._timeout = timeout
        self._numbers = itertools.count(1)
        self._sending = threading.Lock()
        self._arrived = threading.Condition()
        self._receiving = False
        self._buffer = bytearray()
        self._replies: dict[int, tuple[int, bytes]] = {}
        self._lost: str | None = None
        self.extensions = self._start()
        self.read_bytes, self.write_bytes = self._request_sizes()

    def request(self, kind: int, *arguments: Argument) -> paramiko.Message:
        return paramiko.Message(self.reply(self.send(kind, *arguments)))

    def send(self, kind: int, *arguments: Argument) -> int:
        """Send a request without waiting, and give its number for `reply`."""
        fields = [field for argument in arguments for field in _encode(argument)]
        with self._sending, self._abandon_on_error():
            number = next(self._numbers)
            header = _HEADER.pack(5 + sum(map(len, fields)), kind, number)
            # A view, since paramiko slices off what is left after every packet.
            self._channel.sendall(memoryview(b"".join([header, *fields])))  # type: ignore[arg-type]
        return number

    def reply(self, number: int) -> bytes:
        """A reply's fields. It raises SftpError for a failure, and for the end of a file too."""
        kind, body = self._wait_for(number)
        if kind != sftp.CMD_STATUS:
            return body
        status = paramiko.Message(body)
        code = status.get_int()
        if code == sftp.SFTP_OK:
            return b""
        words = status.get_binary().decode(errors="replace").strip()[:200]
        if not words:
            words = sftp.SFTP_DESC[code] if code < len(sftp.SFTP_DESC) else f"error {code}"
        raise SftpError(words.rstrip("."), code)

    def abandon(self, cause: str) -> ConnectionLost:
        """End the session for every thread. The first cause is the one that they all report."""
        self._lost = self._lost or cause
        self._connection.close()
        return ConnectionLost(self._lost)

    def _start(self) -> set[str]:
        connection = self._connection
        self._channel.settimeout(self._timeout)
        with self._abandon_on_error(), connection.time_limit(self._timeout):
            try:
                self._channel.invoke_subsystem("sftp")
            except paramiko.SSHException:
                if connection.is_cut():
                    raise
                raise self.abandon(f"{connection.address} does not offer SFTP.") from None
            self._channel.sendall(_HEADER.pack(5, sftp.CMD_INIT, _PROTOCOL_VERSION))
        # The greeting has the server's version where a reply has its number.
        [(kind, body), *_] = self._receive().values()
        if kind != sftp.CMD_VERSION:
            raise self._not_sftp()
        pairs, names = paramiko.Message(body), set()
        while name := pairs.get_binary():
            names.add(name.decode(errors="replace"))
            pairs.get_binary()
        return names

    def _request_sizes(self) -> tuple[int, int]:
        read = write = 0
        if _LIMITS in self.extensions:
            with suppress(SftpError):
                limits = self.request(sftp.CMD_EXTENDED, _LIMITS)
                _, read, write = (limits.get_int64() for _ in range(3))
        return (
            min(read or _SAFE_REQUEST_BYTES, _MAX_REQUEST_BYTES),
            min(write or _SAFE_REQUEST_BYTES, _MAX_REQUEST_BYTES),
        )

    def _wait_for(self, number: int) -> tuple[int, bytes]:
        """One waiting thread at a time reads for all of them."""
        while True:
            with self._arrived:
                self._arrived.wait_for(lambda: number in self._replies or not self._receiving)
                if number in self._replies:
                    return self._replies.pop(number)
                self._receiving = True
            replies = {}
            try:
                replies = self._receive()
            finally:
                with self._arrived:
                    self._replies |= replies
                    self._receiving = False
                    self._arrived.notify_all()

    def _receive(self) -> dict[int, tuple[int, bytes]]:
        """At least one whole reply."""
        buffer = self._buffer
        replies: dict[int, tuple[int, bytes]] = {}
        while not replies:
            with self._abandon_on_error():
                chunk = self._channel.recv(_RECEIVE_BYTES)
                if not chunk:
                    raise EOFError
            buffer += chunk
            start = 0
            with memoryview(buffer) as view:
                while len(view) - start >= _HEADER.size:
                    length, kind, number = _HEADER.unpack_from(view, start)
                    if not 5 <= length <= _MAX_REPLY_BYTES:
                        raise self._not_sftp()
                    end = start + 4 + length
                    if end > len(view):
                        break
                    replies[number] = kind, bytes(view[start + _HEADER.size : end])
                    start = end
            del buffer[:start]
        return replies

    def _not_sftp(self) -> ConnectionLost:
        return self.abandon(
            f"{self._connection.address} sent {bytes(self._buffer[:60])!r}, which is not SFTP. "
            "A login script that prints text can cause this."
        )

    @contextmanager
    def _abandon_on_error(self) -> Iterator[None]:
        if self._lost:
            raise ConnectionLost(self._lost)
        connection = self._connection
        try:
            yield
        except NETWORK_ERRORS as error:
            if isinstance(error, TimeoutError) or connection.timed_out:
                raise self.abandon(
                    f"{connection.address} was silent for {self._timeout:g} seconds. Raise "
                    "`timeout`; or, if it stalls under many requests, lower `read_ahead`."
                ) from None
            raise self.abandon(f"the connection to {connection.address} was cut.") from None


def _encode(argument: Argument) -> tuple[bytes, ...]:
    if isinstance(argument, int):
        return (argument.to_bytes(8 if isinstance(argument, Offset) else 4),)
    data = argument.encode(errors="surrogateescape") if isinstance(argument, str) else argument
    return len(data).to_bytes(4), data
