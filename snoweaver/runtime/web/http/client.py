"""Sends one request until its reply is final: hosts, rate, credentials, retries and redirects."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from ...definition import Definition
from ...errors import JobError
from ...hosts import Hosts
from ...run import Output, Run
from ...settings import WebSettings
from . import replies
from .exposure import REMEMBERED_REQUESTS, mask_cookies, mask_echoes, mask_signatures
from .links import Links, is_redirect
from .messages import Reply, Request
from .rate_limiter import RateLimiter
from .retry import retry_delay
from .transport import NetworkError, TlsError, Transport
from .urls import Origin

MAX_REDIRECTS = 10
_NOT_ACTED_ON = frozenset((307, 308, *range(400, 500), 503))


class StatusError(JobError):
    """A final reply that the job does not accept."""

    def __init__(self, cause: str, status: int) -> None:
        super().__init__(cause)
        self.status = status


class Credentials(Protocol):
    def sign(self, request: Request) -> Request: ...

    def renew(self, refused: Request) -> bool: ...


@dataclass(slots=True)
class PreparedRequest:
    """A request, and what else the client needs to know about it."""

    run: Run
    request: Request
    accepts: Callable[[int], bool]
    # The endpoint's origin: the only one that gets the credentials and the client certificate.
    home: Origin
    credentials: Credentials | None = None
    # Set when nobody waits for the reply any more.
    abandoned: threading.Event | None = None
    # The value of `_page` that the request was rendered with.
    page: Any = None
    # The job's own reasons to sign in again and to try again, and its choice of the wait.
    renew_when: Callable[[Reply], bool] | None = None
    retry_when: Callable[[Reply], bool] | None = None
    retry_wait: Callable[[Reply], Any] | None = None
    # Seconds of the timeout that earlier redirects have used.
    spent: float = field(default=0.0, init=False)


class Client:
    def __init__(
        self, definition: Definition, job: WebSettings, transport: Transport, limiter: RateLimiter
    ) -> None:
        self._transport = transport
        self._retry = job["retry"]
        self._limiter = limiter
        self._hosts = Hosts(definition)
        self.links = Links(job, definition["macros"])
        self._certificate_secrets = (job["client_cert_secret"], job["client_key_secret"])
        self.timeout = float(job["timeout"])

    def fetch(self, prepared: PreparedRequest) -> Reply:
        """An accepted reply. Each redirect is retried alone, so its failure repeats no POST."""
        request, at_home = prepared.request, True
        prepared.spent = 0.0
        for _ in range(MAX_REDIRECTS + 1):
            origin = request.url.origin
            self._hosts.check(f"{origin.host}:{origin.port}")
            at_home = at_home and origin == prepared.home
            reply = self._with_retries(prepared, request, at_home)
            if prepared.accepts(reply.status):
                return reply
            request = self.links.redirected(reply, prepared.run.masker)
        raise JobError(f"{prepared.request} was redirected more than {MAX_REDIRECTS} times.")

    def _with_retries(self, prepared: PreparedRequest, request: Request, at_home: bool) -> Reply:
        """A reply that is accepted or a redirect."""
        run, attempt, renewed = prepared.run, 1, False
        credentials = prepared.credentials if at_home else None
        while True:
            self._limiter.take_turn(run, attempt)
            if prepared.abandoned and prepared.abandoned.is_set():
                raise JobError("the run has ended.")
            # Sign after the wait, during which a token could expire.
            signed = credentials.sign(request) if credentials else request
            if at_home and any(self._certificate_secrets):
                parts = (run.secret_values[name] for name in self._certificate_secrets if name)
                signed = replace(signed, certificate="\n".join(map(str, parts)))
            reply, had_acted = None, run.may_have_acted
            run.may_have_acted |= not (request.is_idempotent or request.asks_for_token)
            try:
                run.count(requests=1, retries=attempt > 1)
                reply = self._send(prepared, signed)
            except TlsError:
                run.may_have_acted = had_acted
                raise
            except NetworkError as error:
                cause, acted_on = error.cause, error.sent
                if not error.sent:
                    run.may_have_acted = had_acted
            else:
                reply.request = request
                signed_out = at_home and _holds(prepared.renew_when, prepared, reply)
                if signed_out or reply.status in _NOT_ACTED_ON:
                    run.may_have_acted = had_acted
                if (signed_out or reply.status == 401) and credentials and not renewed:
                    renewed = credentials.renew(signed)
                    if renewed:
                        continue
                if signed_out:
                    cause = replies.summary(reply, run.masker)
                    raise JobError(f"signing in again did not help. {cause}", "auth.renew_when")
                if not self._is_transient(prepared, reply):
                    self._limiter.relax()
                    if prepared.accepts(reply.status) or is_redirect(reply):
                        return reply
                    raise StatusError(replies.summary(reply, run.masker), reply.status)
                cause, acted_on = replies.summary(reply, run.masker), reply.status != 429
            if acted_on and not (request.is_idempotent or self._retry["unsafe"]):
                raise JobError(
                    f"{cause}. The server may have acted on it, so it was not sent again. "
                    "If a repeat is harmless, set `retry: {unsafe: true}`."
                )
            self._back_off(prepared, attempt, reply, cause)
            attempt += 1

    def _send(self, prepared: PreparedRequest, request: Request) -> Reply:
        run, started = prepared.run, time.monotonic()
        remembers = run.steps is not None or run.counts["requests"] <= REMEMBERED_REQUESTS
        if remembers:
            mask_signatures(request, run.masker)
            self.links.mask_derived(request, run.masker)
        if run.steps is not None:
            run.record("request", **request.describe())
        try:
            reply = self._transport.send(request, run.time_left(self.timeout - prepared.spent))
        except JobError:
            # The error shows the URL, which may be signed.
            mask_signatures(request, run.masker)
            self.links.mask_derived(request, run.masker)
            raise
        if reply.status >= 400 and not remembers:
            self.links.mask_derived(request, run.masker)
        if remembers:
            mask_cookies(reply, run.masker)
        else:
            mask_echoes(request, reply, run.masker)
        run.last_reply = Output([], reply.status, replies.stored_headers(reply))
        if run.steps is not None:
            run.record("reply", **replies.describe(reply))
        if is_redirect(reply) and not (request.body and request.body.has_files):
            prepared.spent += time.monotonic() - started
            if prepared.spent >= self.timeout:
                raise JobError(f"{prepared.request} timed out after {self.timeout:g} s.")
        return reply

    def _is_transient(self, prepared: PreparedRequest, reply: Reply) -> bool:
        accepted = prepared.accepts(reply.status)
        if not accepted and (reply.status in self._retry["statuses"] or is_redirect(reply)):
            return not is_redirect(reply)
        return _holds(prepared.retry_when, prepared, reply)

    def _back_off(
        self, prepared: PreparedRequest, attempt: int, reply: Reply | None, cause: str
    ) -> None:
        run, throttled = prepared.run, reply is not None and reply.status == 429
        if attempt >= self._retry["attempts"]:
            raise JobError(f"{cause} (tried {attempt} times)" if attempt > 1 else cause)
        try:
            delay = retry_delay(attempt, reply, prepared.retry_wait)
        except JobError as error:
            raise JobError(f"{cause}. {error.cause}") from None
        run.progress(f"waiting {delay:.1f} s before try {attempt + 1}: {cause}")
        if throttled:
            self._limiter.pause(delay)
        try:
            if throttled and run.time_left(delay) >= delay:
                # The retry waits in the queue, where it is ahead of new requests.
                return
            run.wait(delay)
        except JobError as error:
            raise JobError(f"{cause}. Then {error.cause}") from None


def _holds(
    condition: Callable[[Reply], bool] | None, prepared: PreparedRequest, reply: Reply
) -> bool:
    try:
        return bool(condition and condition(reply))
    except JobError:
        if prepared.accepts(reply.status):
            raise
        # The condition was not written for this error page, and the status says more.
        return False
