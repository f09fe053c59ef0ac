"""Pooled connections that keep to a deadline.

A socket's timeout starts again with each byte, so a slow drip never trips it. These connections
shorten it before every read and write to what is left of the request's time.
"""

import http.client
import io
import logging
import math
import re
import socket
import ssl
import time
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any

from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.connectionpool import HTTPConnectionPool, HTTPSConnectionPool

from ...threads import DaemonPool
from .messages import Request

# Servers and routers drop idle connections unannounced, and a request may meet one as it closes.
MAX_IDLE_SECONDS = 60
# A POST that fails that way cannot be retried, so it reuses only a connection that was just in use.
MAX_IDLE_SECONDS_BEFORE_POST = 1
MAX_INTERIM_REPLIES = 1000


class Attempt:
    """One try at a request. With `idle_only`, `seconds` limits each silence and not the whole."""

    def __init__(self, request: Request, seconds: float, *, idle_only: bool) -> None:
        self.request = request
        self._seconds = seconds
        self._deadline = None if idle_only else time.monotonic() + seconds
        # Whether the server may have seen any of the request.
        self.sent = False

    def __enter__(self) -> "Attempt":
        self._token = _attempt.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _attempt.reset(self._token)

    def limit(self, sock: socket.socket) -> None:
        sock.settimeout(self.seconds_left())

    def seconds_left(self) -> float:
        left = self._seconds if self._deadline is None else self._deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        return left


_attempt: ContextVar[Attempt] = ContextVar("attempt")

# urllib3 logs whole URLs, unmasked, and Snowflake would keep them in the event table.
for _name in ("connection", "connectionpool", "response"):
    logging.getLogger(f"urllib3.{_name}").addFilter(lambda _: _attempt.get(None) is None)


class _DeadlineReader(io.RawIOBase):
    def __init__(self, stream: io.RawIOBase, sock: socket.socket) -> None:
        self._stream = stream
        self._sock = sock
        self._attempt = _attempt.get()
        self.ended = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        self._attempt.limit(self._sock)
        count = self._stream.readinto(buffer)
        self.ended = not count
        return count

    def close(self) -> None:
        self._stream.close()
        super().close()


class _Response(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self._reader = _DeadlineReader(self.fp.detach(), sock)
        self.fp = io.BufferedReader(self._reader, 64 * 1024)

    def begin(self) -> None:
        for _ in range(MAX_INTERIM_REPLIES):
            super().begin()
            # http.client would take a reply cut off among its headers for a whole, empty one.
            if self._reader.ended:
                raise http.client.RemoteDisconnected("the reply ended among its headers")
            if self.status >= 200:
                return
            # It would also take a 102 or a 103 for the reply, and give the next request this one's.
            self.headers = None  # type: ignore[assignment]
        raise http.client.HTTPException("too many interim replies")


class _PlainConnection(HTTPConnection):
    response_class = _Response
    _answered_at = 0.0
    _keep_alive = math.inf

    @property
    def is_connected(self) -> bool:
        """The pool asks before it uses a connection again."""
        is_idempotent = _attempt.get().request.is_idempotent
        limit = MAX_IDLE_SECONDS if is_idempotent else MAX_IDLE_SECONDS_BEFORE_POST
        idle = time.monotonic() - self._answered_at
        return idle < min(limit, self._keep_alive / 2) and super().is_connected

    def putrequest(self, method: str, url: str, *args: Any, **kwargs: Any) -> None:
        # urllib3 has encoded `url` again, which would break a signature.
        super().putrequest(method, _attempt.get().request.url.target, *args, **kwargs)

    def getresponse(self) -> Any:
        response = super().getresponse()
        stated = re.search(r"\btimeout=(\d{1,9})", response.headers.get("keep-alive", ""), re.I)
        self._keep_alive = int(stated[1]) if stated else self._keep_alive
        self._answered_at = time.monotonic()
        return response

    def _new_conn(self) -> socket.socket:
        """On a thread of its own, since looking up a name takes no timeout."""
        attempt, pool = _attempt.get(), DaemonPool("snoweaver-connect", 1)
        connected = pool.submit(super()._new_conn)
        try:
            sock = connected.result(attempt.seconds_left())
            # The TLS handshake gets only what connecting has left.
            attempt.limit(sock)
        except TimeoutError:
            connected.add_done_callback(_close_unused)
            raise
        finally:
            pool.close()
        return sock

    def send(self, data: Any) -> None:
        if self.sock is None:
            self.connect()
        attempt = _attempt.get()
        # Over TLS, `sendall` would start the timeout again for each record.
        rest = memoryview(data)
        while rest:
            attempt.limit(self.sock)
            attempt.sent = True
            try:
                rest = rest[self.sock.send(rest) :]
            except ssl.SSLEOFError:
                # urllib3 then reads why the server hung up, such as for want of a certificate.
                raise BrokenPipeError from None


def _close_unused(connected: Future[socket.socket]) -> None:
    if not connected.exception():
        connected.result().close()


class _TlsConnection(_PlainConnection, HTTPSConnection):
    pass


class PlainPool(HTTPConnectionPool):
    ConnectionCls = _PlainConnection


class TlsPool(HTTPSConnectionPool):
    ConnectionCls = _TlsConnection
