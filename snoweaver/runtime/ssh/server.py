"""Where a run connects, whom it expects there, and as whom it logs in."""

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..definition import Definition
from ..errors import JobError, step
from ..hosts import Hosts
from ..run import Run
from ..templates import OutputContext, Templates
from .host_keys import Pin, read_pins

_HOST_NAME = re.compile(r"[\w-]+(\.[\w-]+)*\.?")


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True, slots=True)
class SshAccount:
    username: str
    password: str | None = field(repr=False)
    private_key: str | None = field(repr=False)
    passphrase: str | None = field(repr=False)


@dataclass(frozen=True, slots=True)
class Server:
    """Runs share a connection only when all of this is equal."""

    address: Address
    pins: tuple[Pin, ...]
    account: SshAccount


class ServerTemplates:
    """The keys that SSH and SFTP jobs have in common."""

    def __init__(self, definition: Definition, templates: Templates) -> None:
        self._name = definition["name"]
        job = definition["job"]
        assert job["type"] == "ssh" or job["type"] == "sftp"
        self._job = job
        self._hosts = Hosts(definition)
        self._host = templates.text(job["endpoint"], "endpoint", OutputContext.REQUEST)
        self._port = templates.text(str(job["port"]), "port", OutputContext.REQUEST)
        self._username = templates.text(job["username"] or "", "username", OutputContext.REQUEST)
        self._host_keys = [templates.value(key, "host_key") for key in job["host_key"]]

    def render(self, run: Run) -> Server:
        address = self.address(run)
        pins = self.pins(run)
        if not pins and run.ports.needs_host_key:
            raise JobError(f"the job has none. Run `snoweaver trust {self._name}`.", "host_key")
        return Server(address, pins, self._account(run))

    def preview(self, run: Run) -> dict[str, Any]:
        address = self.address(run)
        return {
            "host": address.host,
            "port": address.port,
            "username": self._account(run).username,
            "auth_type": self._job["auth_type"],
            "host_key": [pin.fingerprint for pin in self.pins(run)],
        }

    def address(self, run: Run) -> Address:
        address = Address(_host(self._host(run.names)), _port(self._port(run.names | run.prehook)))
        with step("endpoint"):
            self._hosts.check(str(address))
        return address

    def pins(self, run: Run) -> tuple[Pin, ...]:
        texts: list[str] = []
        for render in self._host_keys:
            # A project variable may hold a list of keys.
            value = render(run.names | run.prehook)
            texts += map(str, value if isinstance(value, list) else [value or ""])
        return read_pins(texts)

    def _account(self, run: Run) -> SshAccount:
        job = self._job
        username = self._username(run.names | run.prehook).strip()
        secret = run.secret_values[job["account_secret"]]
        if isinstance(secret, Mapping):
            username, secret = username or secret["username"].strip(), secret["password"]
        if not username:
            raise JobError("there is no user name. Set `username`.", "login")
        if job["auth_type"] == "password":
            return SshAccount(username, secret, None, None)
        password, passphrase = (
            _secret_text(run, job[key]) for key in ("password_secret", "passphrase_secret")
        )
        return SshAccount(username, password, secret, passphrase)


def _secret_text(run: Run, name: str | None) -> str | None:
    secret = run.secret_values[name] if name else None
    return secret["password"] if isinstance(secret, Mapping) else secret


def _host(text: str) -> str:
    host = text.strip().lower()
    try:
        if _HOST_NAME.fullmatch(host):
            return host.encode("idna").decode()
        return str(ipaddress.ip_address(host.strip("[]")))
    except ValueError:
        raise JobError(
            f"{host[:200]!r} is not a host name. Give the name alone; "
            "`port` and `username` are keys of their own.",
            "endpoint",
        ) from None


def _port(text: str) -> int:
    if re.fullmatch(r"\s*[0-9]{1,5}\s*", text) and 1 <= int(text) <= 65_535:
        return int(text)
    raise JobError(f"{text[:50]!r} is not a number from 1 to 65535.", "port")
