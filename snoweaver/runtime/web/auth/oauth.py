"""OAuth 2 tokens: fetched once for all threads, and renewed before they expire."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict
from urllib.parse import quote_plus

from ...errors import JobError, step
from ...run import Deadline, Run
from ...secrets.credential_names import words
from ...secrets.masking import MASK
from ...templates import Names, OutputContext, Trusted
from ...values import dumps, to_text
from ..endpoint import USER_AGENT
from ..http import replies
from ..http.client import PreparedRequest, StatusError
from ..http.messages import Body, Request, basic_authorization, header_value
from ..http.urls import Url, encode_fields, pairs
from ..payloads import FORM, compile_fields
from .base import MAX_LOGINS, AuthContext, Login, Scheme

RENEW_EARLY_SECONDS = 60


class OAuthSettings(TypedDict):
    token_url: str
    scopes: NotRequired[list[str]]
    client_auth: NotRequired[Literal["body", "basic"]]
    token_format: NotRequired[Literal["form", "json"]]
    params: NotRequired[dict[str, Any]]


class TokenRefused(JobError):
    """The server answered, and gave no token for these credentials."""


class TokenRequest(NamedTuple):
    """The run that asks for a token, and the settings as rendered for it."""

    run: Run
    names: Names
    url: Url
    texts: dict[str, str]
    fields: dict[str, Any]


@dataclass(frozen=True, slots=True)
class AccessToken:
    header: str
    renew_at: float
    details: Trusted


@dataclass(slots=True)
class _TokenSlot:
    """The current token for one set of credentials."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    token: AccessToken | None = None
    is_refused: bool = False
    # The last failed fetch: its batch of rows and its cause.
    failure: tuple[Deadline | str, str] | None = None


class _PlaceholderDetails(Trusted):
    """Stands for `_auth` in a preview, where no token is fetched."""

    def __missing__(self, key: str) -> Any:
        name = str(key).replace("_", "-")
        is_url = name.endswith(("url", "uri", "domain"))
        return Trusted({key: f"https://{name}.invalid" if is_url else name})[key]


class _OAuthLogin(Login):
    def __init__(
        self, slot: _TokenSlot, fetch: Callable[[AccessToken | None], AccessToken], run: Run
    ) -> None:
        self._slot = slot
        self._fetch = fetch
        # Identifies a batch of rows: a function's share a deadline, and `for_each`'s a run id.
        self._batch = run.id if run.is_unit else run.deadline

    def names(self, *, offline: bool) -> dict[str, Any]:
        return {"_auth": _PlaceholderDetails({}) if offline else self._token().details}

    def sign(self, request: Request) -> Request:
        return request.authorized(self._token().header)

    def preview(self, request: Request) -> Request:
        return request.authorized(f"Bearer {MASK}")

    def renew(self, refused: Request) -> bool:
        with self._slot.lock:
            # Another thread may have replaced it already.
            if self._slot.token and self._slot.token.header == refused.headers["Authorization"]:
                self._slot.is_refused = True
        return True

    def _token(self) -> AccessToken:
        slot = self._slot
        with slot.lock:
            if slot.token is None or slot.is_refused or time.monotonic() >= slot.token.renew_at:
                # A wrong secret tried once for each row would get the account locked.
                if slot.failure and slot.failure[0] == self._batch:
                    raise JobError(slot.failure[1], "auth")
                try:
                    with step("auth"):
                        slot.token, slot.is_refused = self._fetch(slot.token), False
                except JobError as error:
                    slot.failure = None if self._batch is None else (self._batch, error.cause)
                    raise
            return slot.token


class OAuth(Scheme, ABC):
    def __init__(self, settings: OAuthSettings, context: AuthContext) -> None:
        super().__init__(settings, context)
        templates = context.templates
        self._uses_basic = settings.get("client_auth") == "basic"
        self._sends_json = settings.get("token_format") == "json"
        self._url = templates.text(settings["token_url"], "auth.token_url", OutputContext.URL)
        scopes = " ".join(settings.get("scopes", []))
        self._scope = templates.text(scopes, "auth.scopes", OutputContext.REQUEST)
        self._params = compile_fields(settings.get("params"), "auth.params", templates)
        self._slot = lru_cache(MAX_LOGINS)(lambda credentials: _TokenSlot())
        self._lock = threading.Lock()

    def login(self, run: Run, names: Names) -> Login:
        grant = TokenRequest(
            run,
            names,
            Url.parse(self._url(names)),
            {key: render(names) for key, render in self._texts.items()},
            {"scope": self._scope(names) or None, **self._params(names)},
        )
        # Credentials can depend on a row's arguments, and no row may get another's token.
        identity = dumps([str(grant.url), grant.texts, grant.fields, self._subject(names)])
        with self._lock:
            slot = self._slot(identity)
        return _OAuthLogin(slot, partial(self._fetch, grant), run)

    @abstractmethod
    def _fetch(self, grant: TokenRequest, stale: AccessToken | None) -> AccessToken:
        """A token other than `stale`, which has expired or was refused."""

    def _subject(self, names: Names) -> Any:
        """Any further settings that say whose token it is, such as a JWT's claims."""

    def _ask(
        self, grant: TokenRequest, fields: dict[str, str], before_each_try: Login | None = None
    ) -> dict[str, Any]:
        """The token reply, whose tokens are masked from now on."""
        run, masker = grant.run, self._context.masker
        headers = {"User-Agent": USER_AGENT, "Accept": "application/json"}
        # A secret that was read from a file often ends with a line break.
        client = {k: grant.texts.get(k, "").strip() for k in ("client_id", "client_secret")}
        masker.add(client["client_secret"])
        if self._uses_basic:
            headers["Authorization"] = basic_authorization(*map(quote_plus, client.values()))
            masker.add(headers["Authorization"].partition(" ")[2])
        else:
            fields = fields | {key: value for key, value in client.items() if value}
        body = self._body(fields | grant.fields)
        headers["Content-Type"] = body.content_type
        request = Request("POST", grant.url, headers, body, asks_for_token=True)
        prepared = PreparedRequest(
            run, request, lambda status: 200 <= status < 300, grant.url.origin, before_each_try
        )
        try:
            reply = self._context.token_client.fetch(prepared)
        except StatusError as error:
            if error.status in (400, 401, 403):
                raise TokenRefused(error.cause) from None
            raise
        # This body never goes into an error: it may hold a token under a name unknown to us.
        try:
            answer = replies.read_json(reply, None, run.masker)
        except JobError:
            raise JobError(f"the reply to {request} is not JSON.") from None
        answer = answer if isinstance(answer, dict) else {}
        self._mask_tokens(answer)
        return answer

    def _body(self, fields: dict[str, Any]) -> Body:
        if self._sends_json:
            given = {name: value for name, value in fields.items() if value is not None}
            return Body((dumps(given).encode(),), "application/json")
        return Body((encode_fields(pairs(fields)).encode(),), FORM)

    def _mask_tokens(self, answer: dict[str, Any]) -> None:
        for key, value in answer.items():
            if _is_token(key) and isinstance(value, str):
                self._context.masker.add(value)

    def _token(self, answer: dict[str, Any], age: float = 0) -> AccessToken:
        details = {key: value for key, value in answer.items() if not _is_token(key)}
        if not isinstance(answer.get("access_token"), str) or not answer["access_token"]:
            said = details.get("error_description") or details.get("error")
            found = (
                f"It says: {to_text(said)}"
                if said
                else f"It has: {', '.join(answer) or 'nothing'}."
            )
            raise TokenRefused(f"the reply from `token_url` has no access_token. {found}")
        header = header_value("Authorization", f"Bearer {answer['access_token']}")
        renew_at = time.monotonic() - age + useful_life(details.get("expires_in"))
        return AccessToken(header, renew_at, Trusted(details))


def _is_token(key: str) -> bool:
    return words(key)[-1:] == ["token"]


def useful_life(expires_in: Any) -> float:
    """A token with no stated life is kept until a server refuses it."""
    try:
        seconds = float(expires_in)
    except (TypeError, ValueError):
        return math.inf
    return seconds - min(RENEW_EARLY_SECONDS, seconds / 4) if seconds > 0 else math.inf
