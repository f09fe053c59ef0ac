"""Logs in, by as many methods as the server asks for. Each is tried once."""

from collections.abc import Callable

import paramiko

from ..errors import JobError, step
from .connection import NETWORK_ERRORS, SshConnection
from .handshake import SHA1_REMEDY, connect_verified
from .keys import load_private_key
from .server import Server, SshAccount

_CREDENTIALS = {"publickey": "key", "password": "password", "keyboard-interactive": "password"}
# Two rounds for each of three methods: a server may refuse one until another has succeeded.
_MAX_ROUNDS = 6


class LoginRefused(JobError):
    """The credentials are wrong or unusable, so a retry would not help."""


def log_in(server: Server, timeout: float) -> SshConnection:
    account = server.account
    with step("login"):
        key = _key_of(account)
        connection = connect_verified(server.address, server.pins, timeout)
        try:
            with connection.time_limit(timeout):
                _Login(connection, account, key).run()
        except BaseException:
            connection.close()
            raise
    return connection


def _key_of(account: SshAccount) -> paramiko.PKey | None:
    if account.private_key is None:
        return None
    try:
        return load_private_key(account.private_key, account.passphrase)
    except JobError as error:
        raise LoginRefused(error.cause) from None


class _Login:
    def __init__(
        self, connection: SshConnection, account: SshAccount, key: paramiko.PKey | None
    ) -> None:
        self._connection = connection
        self._account = account
        self._key = key
        self._prompted = False
        self._methods: dict[str, Callable[[], list[str]]] = {}
        user, password = account.username, account.password
        if key is not None:
            self._methods["publickey"] = lambda: connection.auth_publickey(user, key)
        if password is not None:
            self._methods |= {
                "password": lambda: connection.auth_password(user, password, fallback=False),
                "keyboard-interactive": lambda: connection.auth_interactive(user, self._answer),
            }

    def run(self) -> None:
        allowed = list(self._methods)
        for _ in range(_MAX_ROUNDS):
            method = next((name for name in self._methods if name in allowed), None)
            if method is None:
                break
            try:
                allowed = self._methods[method]()
                del self._methods[method]
            except paramiko.BadAuthenticationType as error:
                allowed = error.allowed_types
            except NETWORK_ERRORS as error:
                raise self._failure(method, error) from None
            if self._connection.is_authenticated():
                return
        raise self._other_method_wanted(allowed)

    def _answer(self, title: str, instructions: str, prompts: list[tuple[str, bool]]) -> list[str]:
        answers = []
        for prompt, shown in prompts:
            words = prompt.lower()
            if shown and ("user" in words or "login" in words):
                answers.append(self._account.username)
            elif self._prompted or shown or ("code" in words and "password" not in words):
                raise LoginRefused(
                    f"{self._connection.address} asks {prompt.strip()[:100]!r}, and a job can only "
                    "give its password, once. The password may be wrong or expired, or the account "
                    "may need a second factor."
                )
            else:
                self._prompted = True
                answers.append(self._account.password or "")
        return answers

    def _failure(self, method: str, error: Exception) -> JobError:
        connection, credential = self._connection, _CREDENTIALS[method]
        address, user = connection.address, self._account.username
        if connection.timed_out:
            return JobError(f"{address} did not answer the login in time.")
        if "Unable to agree on a pubkey algorithm" in str(error):
            return LoginRefused(
                f"{address} takes no SHA-2 signature from an RSA key. An Ed25519 or ECDSA key may "
                f"work. {SHA1_REMEDY}"
            )
        if not connection.is_active():
            # Some servers refuse by hanging up, and count that towards a lockout too.
            return LoginRefused(f"{address} hung up when it was given the {credential} of {user}.")
        cause = f"{address} refused the {credential} of {user}."
        if method == "publickey" and self._key is not None:
            cause += f" The key's fingerprint is {self._key.fingerprint}."
            if self._key.get_name() == "ssh-rsa" and not connection.server_extensions:
                cause += f" The server may know only SHA-1 RSA signatures. {SHA1_REMEDY}"
        return LoginRefused(cause)

    def _other_method_wanted(self, allowed: list[str]) -> JobError:
        remedy = ""
        if self._key is None and "publickey" in allowed:
            remedy = " Set `auth_type: key`; `password_secret` adds a password to it."
        elif self._account.password is None and {"password", "keyboard-interactive"} & {*allowed}:
            remedy = " Set `auth_type: password`, or `password_secret` to give both."
        return LoginRefused(
            f"{self._connection.address} wants {self._account.username} to log in by "
            f"{' or '.join(allowed) or 'another method'}.{remedy}"
        )
