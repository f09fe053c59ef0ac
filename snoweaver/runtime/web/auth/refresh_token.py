"""`oauth2_refresh_token`: a token for a refresh token (RFC 6749, section 6).

Many servers replace the refresh token each time, and end the login if an old one comes again.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from ...errors import JobError, describe
from ...run import Run
from ...values import dumps
from ..http.messages import Request
from .base import AuthContext, Login
from .oauth import AccessToken, OAuth, OAuthSettings, TokenRefused, TokenRequest, useful_life
from .token_store import TokenStore

# What a lease allows for its own statements, beyond the request's `timeout`.
LEASE_MARGIN_SECONDS = 30
MAX_WAIT_SECONDS = 900
FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 8
SAVE_TRIES = 5

_START_AFRESH = (
    "Sign in to the service again for a new refresh token, put it in the secret, "
    "and on an account run `snoweaver secrets push --replace`."
)


class RefreshTokenSettings(OAuthSettings):
    rotates: bool


class _LeaseLost(JobError):
    def __init__(self) -> None:
        super().__init__("another run is renewing the login.")


@dataclass
class _Lease(Login):
    """Taken anew just before each try, so that no wait between tries can outlast it."""

    store: TokenStore
    timeout: float

    def sign(self, request: Request) -> Request:
        while self.store.lease(self.timeout + LEASE_MARGIN_SECONDS):
            # Waiting for the table's lock may have used it up.
            if self.store.lease_left() > self.timeout + LEASE_MARGIN_SECONDS / 3:
                return request
        raise _LeaseLost


class RefreshToken(OAuth):
    text_keys = ("client_id", "client_secret", "refresh_token")

    def __init__(self, settings: RefreshTokenSettings, context: AuthContext) -> None:
        super().__init__(settings, context)
        self._rotates = settings["rotates"]
        self._runs_under_way: set[Run] = set()

    @contextmanager
    def during(self, run: Run) -> Iterator[None]:
        """When a run ends, wait for any thread that is fetching a token, so that it is saved."""
        self._runs_under_way.add(run)
        try:
            yield
        finally:
            with run.database.exclusive():
                self._runs_under_way.remove(run)

    def _fetch(self, grant: TokenRequest, stale: AccessToken | None) -> AccessToken:
        if not (secret := grant.texts["refresh_token"].strip()):
            raise JobError("is empty.", "auth.refresh_token")
        self._context.masker.add(secret)
        if not self._rotates:
            return self._token(self._refresh(grant, secret))
        run, store = grant.run, TokenStore(grant.run, secret)
        # Jobs that ask for other scopes share the refresh token, but not the access token.
        scope = hashlib.sha256(dumps([str(grant.url), grant.fields]).encode()).hexdigest()
        give_up = run.clock.monotonic() + MAX_WAIT_SECONDS
        pause = FIRST_PAUSE_SECONDS
        while run.clock.monotonic() < give_up:
            saved = store.read()
            if saved.get("scope") == scope and (token := self._reusable(run, saved, stale)):
                return token
            if store.lease_left() > 0:
                run.progress("waiting for another run to renew the login")
                run.wait(pause)
                pause = min(pause * 2, LONGEST_PAUSE_SECONDS)
                continue
            # Hold the session. A `call_proc` could otherwise take it, and deadlock on this lease.
            with suppress(_LeaseLost), run.database.exclusive():
                if run not in self._runs_under_way:
                    raise JobError("the run has ended.")
                return self._rotate(grant, store, saved, secret, scope)
        raise JobError(f"other runs have been renewing this login for {MAX_WAIT_SECONDS} s.")

    def _reusable(
        self, run: Run, saved: dict[str, Any], stale: AccessToken | None
    ) -> AccessToken | None:
        """The saved access token, if still valid. Renewing could revoke it for other runs."""
        age = run.clock.now().timestamp() - float(saved["asked_at"])
        answer = saved["answer"]
        if not answer.get("access_token") or age >= useful_life(answer.get("expires_in")):
            return None
        self._mask_tokens(answer)
        token = self._token(answer, age)
        return None if stale and stale.header == token.header else token

    def _rotate(
        self, grant: TokenRequest, store: TokenStore, saved: dict[str, Any], secret: str, scope: str
    ) -> AccessToken:
        run = grant.run
        spent, was_stopped = saved.get("refresh_token", secret), store.is_leased
        self._context.masker.add(spent)
        asked_at = run.clock.now().timestamp()
        lease = _Lease(store, self._context.token_client.timeout)
        try:
            answer = self._refresh(grant, spent, lease, was_stopped)
        except _LeaseLost:
            raise
        except JobError:
            # A slow run whose lease ran out may have saved the next token meanwhile.
            if not store.release() and store.read() != saved:
                raise _LeaseLost from None
            raise
        tokens = {"scope": scope, "asked_at": asked_at, "answer": answer}
        _save(run, store, saved, tokens | {"refresh_token": answer.get("refresh_token") or spent})
        return self._token(answer, run.clock.now().timestamp() - asked_at)

    def _refresh(
        self,
        grant: TokenRequest,
        refresh_token: str,
        lease: Login | None = None,
        was_stopped: bool = False,
    ) -> dict[str, Any]:
        fields = {"grant_type": "refresh_token", "refresh_token": refresh_token}
        try:
            answer = self._ask(grant, fields, lease)
            if not answer.get("refresh_token"):
                # GitHub and Slack refuse with a 200.
                self._token(answer)
        except TokenRefused as error:
            why = (
                "An earlier run was stopped while it renewed the login, and the new token was lost."
                if was_stopped
                else "If the client's id and secret are right, the refresh token has expired, "
                "or was spent by another target or program, or by a request whose reply was lost."
            )
            if not self._rotates:
                why += " If the service replaces refresh tokens, remove `rotates: false`."
            raise JobError(f"{error.cause} {why} {_START_AFRESH}") from None
        return answer


def _save(run: Run, store: TokenStore, replaced: dict[str, Any], tokens: dict[str, Any]) -> None:
    """The new refresh token exists only in this process, so a failed statement is tried again."""
    failures = 0
    while True:
        try:
            # Save even if another run has a lease: its old refresh token no longer works.
            if store.save(tokens) or store.read() != replaced:
                return
        except Exception as error:
            failures += 1
            if failures == SAVE_TRIES:
                cause = f"the new refresh token could not be saved: {describe(error)}"
                raise JobError(f"{cause} If the next run is refused: {_START_AFRESH}") from None
            run.clock.sleep(failures * FIRST_PAUSE_SECONDS)
