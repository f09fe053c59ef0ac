"""Reads the secrets that a routine is bound to, and gives them to the masker."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TypeAlias

from ..errors import JobError, step
from ..values import loads
from .credential_names import is_credential_name
from .masking import Masker

# A shorter part of a secret could be any word of a message.
MIN_PART_LENGTH = 8
# A longer result of `call_proc` is taken for data, and is not searched for tokens.
_MAX_SIGN_IN_LENGTH = 64_000
_WORD = re.compile(rf"""[^\s"',;=&{{}}\[\]<>]{{{MIN_PART_LENGTH},}}""")
_NUMBER_OR_TIME = re.compile(r"[-+:.\dTZ]+")

# Text, or {"username": ..., "password": ...} for a password secret.
SecretValue: TypeAlias = str | dict[str, str]


def read_secrets(types: Mapping[str, str], masker: Masker) -> dict[str, SecretValue]:
    """Call this on the handler's own thread, and for each call, since OAuth tokens are renewed."""
    values = {}
    for name, secret_type in types.items():
        with step(f"secret {name}"):
            values[name] = value = _read(name, secret_type)
        mask_secret(value, masker)
    return values


def mask_secret(value: SecretValue, masker: Masker) -> None:
    """Masks a secret. The addresses and ids inside a JSON secret stay unmasked in output."""
    text = value if isinstance(value, str) else value["password"]
    masker.add(text)
    for part, is_credential in json_parts(text):
        if is_credential or len(part) >= MIN_PART_LENGTH:
            masker.add(part, in_output=is_credential)


def holds_declared(texts: Iterable[str], secrets: Iterable[SecretValue]) -> bool:
    """Whether a text holds one of a job's own secrets, or a credential from inside one."""
    masker, given = Masker(), set(texts)
    for value in secrets:
        whole = value if isinstance(value, str) else value["password"]
        credentials = [part for part, is_credential in json_parts(whole) if is_credential]
        for secret in (whole, *credentials):
            if secret and secret in given:
                return True
            if len(secret) >= MIN_PART_LENGTH:
                masker.add(secret)
    return any(map(masker.holds_secret, given))


@lru_cache(maxsize=64)
def json_parts(text: str) -> list[tuple[str, bool]]:
    """The texts inside JSON, each with whether it stands under a credential's name."""
    try:
        data = loads(text) if text.lstrip("\ufeff \t\r\n").startswith(("{", "[")) else None
    except JobError:
        return []
    parts, waiting = [], [(data, False)]
    while waiting:
        value, is_credential = waiting.pop()
        if isinstance(value, dict):
            waiting += [(item, is_credential_name(key)) for key, item in value.items()]
        elif isinstance(value, list):
            waiting += [(item, is_credential) for item in value]
        elif isinstance(value, str) or (is_credential and type(value) is int):
            parts.append((str(value), is_credential))
    return parts


def could_be_token(text: str) -> bool:
    return len(text) >= MIN_PART_LENGTH and not _NUMBER_OR_TIME.fullmatch(text)


class ReturnedTokens:
    """Finds the tokens among what `call_proc` returns, which is more often data.

    A text counts as a token if its name says so, or once the job signs a request with it.
    """

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        # Each word that was returned, and whether a credential's name stood before it.
        self._words: dict[str, bool] = {}
        self._whole_results: set[str] = set()

    def returned(self, result: str | None) -> None:
        if result is None or len(result) > _MAX_SIGN_IN_LENGTH:
            return
        parts = json_parts(result)
        if not parts:
            parts = [(result, False)]
            self._whole_results.add(result.strip().strip('"'))
        for part, is_credential in parts:
            if is_credential and len(part) >= MIN_PART_LENGTH:
                # Not in output yet: a job that wraps a sign-in returns the token on purpose.
                self._masker.add(part, in_output=False)
            for word in _WORD.findall(part):
                if is_credential or could_be_token(word):
                    self._words[word] = is_credential or self._words.get(word, False)

    def __bool__(self) -> bool:
        return bool(self._words)

    def sending(self, fields: Iterable[tuple[str, str]], body: str) -> None:
        """Call with each request's parameters and headers, before it goes out."""
        for name, value in fields:
            for word in self._words.keys() & _WORD.findall(value):
                self._masker.add(word, in_output=self._words[word] or is_credential_name(name))
        for word in self._whole_results.intersection(_WORD.findall(body)):
            if word in self._words:
                self._masker.add(word, in_output=False)


def _read(name: str, secret_type: str) -> SecretValue:
    import _snowflake

    if secret_type == "password":
        login = _snowflake.get_username_password(name)
        return {"username": login.username, "password": login.password}
    if secret_type == "oauth2":
        return str(_snowflake.get_oauth_access_token(name))
    return str(_snowflake.get_generic_secret_string(name))
