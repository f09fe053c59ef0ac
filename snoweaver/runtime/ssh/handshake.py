"""Opens a connection and learns who is at the other end, before any credential is sent."""

import random
import time
from collections.abc import Collection, Iterator, Sequence

from paramiko.ssh_exception import IncompatiblePeer

from ..errors import JobError
from .connection import SshConnection
from .host_keys import HostKey, Pin, key_type_of
from .server import Address

# OpenSSH drops new connections at random while many are logging in (MaxStartups).
_RETRY_PAUSES = (0.1, 0.3, 0.9)
_ALGORITHM_LISTS = {
    "kex": ("key exchange", "kex_algo_list"),
    "host key": ("host key", "server_key_algo_list"),
    "ciphers": ("cipher", "client_encrypt_algo_list"),
    "macs": ("MAC", "client_mac_algo_list"),
}
SHA1_REMEDY = (
    "Paramiko 5 has dropped SHA-1. Have the server updated, or set `packages: [paramiko<5]`."
)


class WrongHostKey(JobError):
    pass


def connect_verified(address: Address, pins: Sequence[Pin], timeout: float) -> SshConnection:
    """A connection to a server that has proved to hold one of the pinned keys."""
    fingerprints = {pin.fingerprint for pin in pins}
    types = {pin.type for pin in pins}
    seen = []
    for connection, key in _each_key(address, types, timeout):
        if key.fingerprint in fingerprints:
            return connection
        connection.close()
        seen.append(f"{key.type} {key.fingerprint}")
    raise WrongHostKey(
        f"the key of {address} is not the one that the job trusts, so no credential was sent. "
        f"The server has {', '.join(seen)}. If its owner confirms that, run `snoweaver trust` on "
        "the job.",
        "host_key",
    )


def fetch_host_keys(address: Address, timeout: float) -> list[HostKey]:
    """All of a server's keys, the best first."""
    keys = []
    for connection, key in _each_key(address, {None}, timeout):
        connection.close()
        keys.append(key)
    return keys


def _each_key(
    address: Address, types: Collection[str | None], timeout: float
) -> Iterator[tuple[SshConnection, HostKey]]:
    """A handshake shows just one key, so make one for each wanted type. None stands for any."""
    deadline = time.monotonic() + timeout
    tried: set[str] = set()
    while True:
        connection = _handshake(address, types, tried, deadline)
        tried.add(key_type_of(str(connection.host_key_type)))
        shown = connection.host_key
        assert shown is not None
        yield connection, HostKey(shown.get_name(), shown.asbytes())
        usable = set(connection.get_security_options().key_types)
        offered = usable.intersection(connection.offers["server_key_algo_list"])
        left = set(map(key_type_of, offered)) - tried
        if not any(kind in types or None in types for kind in left):
            return


def _handshake(
    address: Address, wanted: Collection[str | None], tried: Collection[str], deadline: float
) -> SshConnection:
    pauses = iter(_RETRY_PAUSES)
    while True:
        timeout = max(deadline - time.monotonic(), 0.01)
        connection = SshConnection(address, timeout)
        options = connection.get_security_options()
        options.key_types = sorted(
            (name for name in options.key_types if key_type_of(name) not in tried),
            key=lambda name: key_type_of(name) not in wanted,
        )
        try:
            with connection.time_limit(timeout):
                connection.start_client()
            return connection
        # paramiko passes on whatever its thread met while reading the server's bytes.
        except Exception as error:
            connection.close()
            hung_up = not connection.remote_version and not connection.timed_out
            pause = next(pauses, None)
            if not hung_up or pause is None or time.monotonic() + 2 * pause > deadline:
                raise JobError(_cause(connection, error, timeout), "connect") from None
            time.sleep(pause * random.uniform(0.5, 1.5))


def _cause(connection: SshConnection, error: Exception, timeout: float) -> str:
    address = connection.address
    if connection.timed_out:
        return (
            f"{address} took the connection, but did not finish the SSH greeting within "
            f"{timeout:.2g} seconds. Check that it is an SSH port."
        )
    if not connection.remote_version:
        return (
            f"{address} sent no SSH greeting. It may be too busy, refuse this address, or speak "
            "another protocol, such as FTP."
        )
    if isinstance(error, IncompatiblePeer):
        for words, (kind, offers) in _ALGORITHM_LISTS.items():
            if f"no acceptable {words}" in str(error):
                names = connection.offers[offers]
                old = any(
                    name in ("ssh-rsa", "ssh-dss") or name.endswith("-sha1") for name in names
                )
                return (
                    f"{address} has no {kind} algorithm in common with this client. "
                    f"It offers: {', '.join(names)}. {SHA1_REMEDY if old else ''}"
                ).rstrip()
    reason = str(error) or "the server closed the connection"
    return f"the SSH handshake with {address} failed: {reason.rstrip('.')}."
