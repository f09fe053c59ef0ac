"""`function`: a project's function gives a `requests` auth object, and that signs each try."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any, TypedDict
from urllib.parse import unquote_plus

from ...errors import JobError, step
from ...run import Run
from ...secrets.credential_names import is_credential_name
from ...templates import Names
from ...templates.functions import ProjectFunction, current_log
from ...values import dumps
from ..http.messages import Body, Request, find_header, header_value
from ..http.urls import Url
from ..payloads import compile_fields
from .base import MAX_LOGINS, AuthContext, Login, Scheme


class FunctionSettings(TypedDict):
    function: str
    args: dict[str, Any]


@dataclass(slots=True)
class _SignerSlot:
    """The auth object of one set of arguments. It may hold a token, and need not be thread-safe."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    signer: Any = None


class RequestsAuth(Scheme):
    def __init__(self, settings: FunctionSettings, context: AuthContext) -> None:
        super().__init__(settings, context)
        self._name = name = settings["function"]
        self._function = ProjectFunction(name, context.definition["functions"][name])
        self._args = compile_fields(settings["args"], "auth.args", context.templates)
        self._slot = lru_cache(MAX_LOGINS)(lambda arguments: _SignerSlot())
        self._lock = threading.Lock()

    def login(self, run: Run, names: Names) -> Login:
        arguments = self._args(names)
        with self._lock:
            slot = self._slot(dumps(arguments))

        def make() -> Any:
            signer = self._function(**arguments)
            if not (callable(signer) or (isinstance(signer, tuple) and len(signer) == 2)):
                found = type(signer).__name__
                raise JobError(f"{self._name} must return a `requests` auth object, not {found}.")
            return signer

        return _FunctionLogin(run, slot, make)


@dataclass
class _FunctionLogin(Login):
    """A preview calls nothing, since the function or its object may fetch a token."""

    run: Run
    slot: _SignerSlot
    make_signer: Callable[[], Any]
    this_thread: threading.local = field(default_factory=threading.local)

    def sign(self, request: Request) -> Request:
        slot = self.slot
        with slot.lock, step("auth"), _printing_to(self.run):
            if slot.signer is None:
                slot.signer = self.make_signer()
            self.this_thread.signer = slot.signer
            signed = _signed(request, slot.signer)
        return signed.carrying(*_added_credentials(request, signed))

    def renew(self, refused: Request) -> bool:
        with self.slot.lock:
            # Another thread may have replaced it already.
            if self.slot.signer is self.this_thread.signer:
                self.slot.signer = None
        return True


def _signed(request: Request, signer: Any) -> Request:
    import requests

    prepared: Any = requests.PreparedRequest()
    prepared.method, prepared.url = request.method, str(request.url)
    prepared.prepare_headers(request.headers)
    prepared.prepare_cookies(None)
    given: IO[bytes] | bytes | None
    with ExitStack() as files:
        match request.body.parts if request.body else None:
            case None:
                given = None
            case [Path() as path]:
                given = files.enter_context(path.open("rb"))
            case parts:
                given = b"".join(p if isinstance(p, bytes) else p.read_bytes() for p in parts)
        prepared.body = given
        prepared.prepare_auth(signer if isinstance(signer, tuple) else partial(_apply, signer))
    headers = {
        _text(name): header_value(_text(name), _text(value))
        for name, value in prepared.headers.items()
        if _text(name).lower() != "content-length"
    }
    body = request.body
    if prepared.body is not given and prepared.body:
        content = prepared.body.encode() if isinstance(prepared.body, str) else prepared.body
        body = Body((content,), find_header(headers, "content-type") or "")
    signed = replace(request, url=Url.parse(_text(prepared.url)), headers=headers, body=body)
    if signed.url.origin != request.url.origin:
        raise JobError(f"the auth object moved the request to {signed.url.origin}.")
    if prepared.hooks["response"] and signed == request:
        raise JobError(
            "the auth object signs nothing, and waits for a challenge as Digest and NTLM do. "
            "Only objects that sign a request work here."
        )
    return signed


def _added_credentials(request: Request, signed: Request) -> Iterator[str]:
    for name, value in signed.headers.items():
        if is_credential_name(name) and value != request.headers.get(name):
            yield value.split(" ", 1)[-1]
    for name, pair in signed.url.fields() if signed.url != request.url else ():
        if is_credential_name(name):
            yield unquote_plus(pair.partition("=")[2])


def _apply(signer: Any, prepared: Any) -> Any:
    if (signed := signer(prepared)) is None:
        raise JobError("the auth object must return the request that it has signed.")
    return signed


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value


@contextmanager
def _printing_to(run: Run) -> Iterator[None]:
    outer = current_log.set(run.log)
    try:
        yield
    finally:
        current_log.reset(outer)
