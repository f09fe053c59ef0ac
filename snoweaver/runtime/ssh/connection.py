"""One SSH connection. Every use of paramiko's private parts is in this module."""

import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import paramiko
from paramiko.common import cMSG_CHANNEL_REQUEST, cMSG_SERVICE_REQUEST

from ..errors import JobError
from .server import Address

# What paramiko raises when a connection fails under it.
NETWORK_ERRORS = (paramiko.SSHException, OSError, EOFError)

# Enough to fill a long, fast link, and the most that a channel holds unread.
_WINDOW_BYTES = 8 << 20
_PACKET_BYTES = 256 << 10
_KEEPALIVE_SECONDS = 30

# paramiko logs tracebacks and the server's own words, none of them masked.
_silent = logging.getLogger("paramiko.snoweaver")
_silent.setLevel(logging.CRITICAL + 1)


class ConnectionLost(JobError):
    """The connection is closed, so every later request on it fails too."""


class _Socket(socket.socket):
    """Gives up on a server that takes no more data, where paramiko would wait for ever."""

    send_timeout = 60.0

    def send(self, data: Any, flags: int = 0, /) -> int:
        give_up = time.monotonic() + self.send_timeout
        while time.monotonic() < give_up:
            try:
                return super().send(data, flags)
            except TimeoutError:
                continue
        raise BrokenPipeError


class SshConnection(paramiko.Transport):
    server_extensions: dict[str, bytes]

    def __init__(self, address: Address, timeout: float) -> None:
        self._socket = _Socket(fileno=_open_socket(address, timeout).detach())
        # Without this, each small request waits for the acknowledgement of the one before.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().__init__(self._socket, _WINDOW_BYTES, _PACKET_BYTES)
        self.address = address
        self.timed_out = False
        # The algorithms that the server offered, by paramiko's name for each list.
        self.offers: dict[str, Any] = {}
        self._login_started = False
        # Longer than `time_limit`, which ends these waits and knows why.
        self.banner_timeout = self.handshake_timeout = self.auth_timeout = timeout + 1
        self.set_log_channel(_silent.name)
        self.set_keepalive(_KEEPALIVE_SECONDS)
        options = self.get_security_options()
        # GCM is much the fastest, as it needs no separate MAC.
        options.ciphers = sorted(options.ciphers, key=lambda name: "-gcm@" not in name)

    def run(self) -> None:
        # The thread that uses the connection reports its end; this one must print nothing.
        with suppress(Exception):
            super().run()
        self.close()

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        super().close()
        self._socket.close()

    def set_send_timeout(self, seconds: float) -> None:
        self._socket.send_timeout = seconds

    @contextmanager
    def time_limit(self, seconds: float) -> Iterator[None]:
        """Close the connection if the block takes longer: some of paramiko's waits have no end."""
        timer = threading.Timer(seconds, self._expire)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def is_cut(self) -> bool:
        """Whether the connection broke. It waits briefly: paramiko closes its channels first."""
        self.join(0.1)
        return not self.is_active()

    def terminate(self, channel: paramiko.Channel) -> None:
        """Ask the server to end a channel's command, which closing the channel does not do."""
        request = paramiko.Message()
        request.add_byte(cMSG_CHANNEL_REQUEST)
        request.add(channel.remote_chanid, "signal", False, "TERM")
        with suppress(*NETWORK_ERRORS):
            self._send_user_message(request)  # type: ignore[attr-defined]

    def _expire(self) -> None:
        self.timed_out = True
        self.close()

    def _really_parse_kex_init(self, message: Any, ignore_first_byte: bool = False) -> Any:
        parsed = super()._really_parse_kex_init(message, ignore_first_byte)  # type: ignore[misc]
        self.offers = self.offers or parsed
        return parsed

    def _send_message(self, message: paramiko.Message) -> None:
        # paramiko asks for the login service before every method, and strict servers hang up at
        # the second time. Its ServiceRequestingTransport cannot answer a password prompt.
        if not self.authenticated and message.asbytes().startswith(cMSG_SERVICE_REQUEST):
            if self._login_started:
                accepted = paramiko.Message(message.asbytes()[1:])
                self.auth_handler._parse_service_accept(accepted)  # type: ignore[union-attr]
                return
            self._login_started = True
        self.packetizer.send_message(message)


def _open_socket(address: Address, timeout: float) -> socket.socket:
    try:
        return socket.create_connection((address.host, address.port), timeout)
    except (socket.gaierror, UnicodeError):
        cause = f"the name {address.host} does not resolve. Check it, and the network rule."
    except TimeoutError:
        cause = (
            f"{address} did not answer within {timeout:.3g} seconds. Check the port, the network "
            "rule and the server's firewall."
        )
    except ConnectionRefusedError:
        cause = f"{address} refused the connection. Check the port, and that the server is running."
    except OSError as error:
        cause = f"{address} cannot be reached: {error.strerror}."
    raise JobError(cause, "connect")
