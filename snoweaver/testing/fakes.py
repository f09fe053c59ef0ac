"""Fakes of secrets, time and the network, where nothing real may be used."""

import base64
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from snoweaver.project import Project
from snoweaver.project.models import JwtAuth, WebJob
from snoweaver.runtime.ports import Clock
from snoweaver.runtime.secrets.reading import SecretValue
from snoweaver.runtime.values import to_text

# Wherever a case's made-up secret holds this, the job gets a newly made RSA key.
PRIVATE_KEY = "[private key]"

_KEY_NAME = re.compile(r"""\.(\w+)|\[['"](\w+)['"]\]""")
_NETWORK_EVENTS = frozenset(
    {"socket.connect", "socket.sendto", "socket.sendmsg", "socket.getaddrinfo"}
    | {"socket.gethostbyname", "socket.gethostbyaddr"}
)
_refusal: ContextVar[Callable[[], Exception] | None] = ContextVar("refusal", default=None)


class VirtualClock(Clock):
    """Time passes only by sleeping, and sleeping takes none."""

    def __init__(self, start: datetime | None = None) -> None:
        self._start, self._seconds = start, 0.0

    def now(self) -> datetime:
        return (self._start or super().now()) + timedelta(seconds=self._seconds)

    def monotonic(self) -> float:
        return self._seconds

    def sleep(self, seconds: float, until: threading.Event | None = None) -> None:
        self._seconds += seconds


class ShiftedClock(Clock):
    """Real time, counted in whole seconds from another start."""

    def __init__(self, start: datetime) -> None:
        self._start, self._started = start, self.monotonic()

    def now(self) -> datetime:
        return self._start + timedelta(seconds=int(self.monotonic() - self._started))


def secret_label(name: str, secret_type: str) -> SecretValue:
    if secret_type == "password":
        return {"username": f"[{name}.username]", "password": f"[{name}.password]"}
    return f"[{name}]"


def fake_secrets(project: Project, job: str, given: Mapping[str, Any]) -> dict[str, str]:
    """The environment variables that give each of a job's secrets a made-up value."""
    environment: dict[str, str] = {}
    for name in project.secrets_of(job):
        value = _fake_secret(project, job, name)
        if not isinstance(value, dict):
            values = [given.get(name, value)]
        else:
            own = given.get(name, {})
            value = value | (own if isinstance(own, dict) else {"password": own})
            values = [value["username"], value["password"]]
        texts = (to_text(_with_keys(each)) for each in values)
        environment |= zip(project.secret_variables(name), texts, strict=True)
    return environment


def _fake_secret(project: Project, job_name: str, name: str) -> SecretValue:
    """A label, unless the job's templates show that the secret must have a certain form."""
    job, label = project.jobs[job_name], secret_label(name, project.secrets[name].type)
    if not isinstance(job, WebJob):
        return label
    aliases = "|".join(alias for alias, secret in job.secrets.items() if secret == name)
    use = rf"_secrets(?:\.(?:{aliases})\b|\[\W+(?:{aliases})\W+\])"
    signing_key = job.auth.private_key if isinstance(job.auth, JwtAuth) else ""
    if isinstance(label, dict):
        return label | {"password": PRIVATE_KEY} if re.search(use, signing_key) else label
    own = job.model_dump(include={"prehook", "auth", "params", "headers", "payload"})
    source = " ".join([to_text(own), *(project.macros[library] for library in job.macros)])
    value = PRIVATE_KEY if re.search(use, signing_key) else label
    if re.search(rf"json_loads\(\s*{use}|{use}(\s*\|\s*b64decode)?\s*\|\s*json_loads", source):
        keys = {key: f"[{name}.{key}]" for key in _key_names(source.replace('\\"', '"'))}
        value = to_text(_with_keys(keys | dict.fromkeys(_key_names(signing_key)[-1:], PRIVATE_KEY)))
    if re.search(rf"{use}\s*\|\s*b64decode", source):
        return base64.b64encode(_with_keys(value).encode()).decode()
    return value


def _key_names(source: str) -> list[str]:
    return [dotted or quoted for dotted, quoted in _KEY_NAME.findall(source)]


def _with_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_keys(item) for key, item in value.items()}
    if isinstance(value, str) and PRIVATE_KEY in value:
        return value.replace(PRIVATE_KEY, _private_key())
    return value


@cache
def _private_key() -> str:
    from cryptography.hazmat.primitives import serialization as form
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    pem = key.private_bytes(form.Encoding.PEM, form.PrivateFormat.PKCS8, form.NoEncryption())
    return pem.decode()


@contextmanager
def no_sockets(refusal: Callable[[], Exception]) -> Iterator[None]:
    """Stop a run and its threads from reaching the network, as a Python function might."""
    _watch_sockets()
    outer = _refusal.set(refusal)
    try:
        yield
    finally:
        _refusal.reset(outer)


@cache
def _watch_sockets() -> None:
    def watch(event: str, _: tuple[Any, ...]) -> None:
        if event in _NETWORK_EVENTS and (refusal := _refusal.get()):
            raise refusal()

    sys.addaudithook(watch)
