"""Turns the flags of `job new` into a job's keys."""

import re
from dataclasses import dataclass
from typing import Any

from snoweaver.editing.curl.literals import hide_credentials
from snoweaver.editing.drafts import NewSecret
from snoweaver.editing.job_drafts import JobDraft
from snoweaver.editing.typed_values import set_typed
from snoweaver.errors import UsageError
from snoweaver.project.models.ssh import LOGIN_SECRET_KEYS
from snoweaver.project.yaml.edits import parse_value

_TYPE_OF_KEY = {"output": "generic", "command": "ssh", "operation": "sftp", "remote_path": "sftp"}
_ALLOWED_WITH_QUESTIONS = {"extends", "type", "instance", "description"}


@dataclass(frozen=True)
class Flags:
    # Those that are named after a key.
    plain: dict[str, str]
    variables: list[str]
    headers: list[str]
    params: list[str]
    keys: list[str]
    bearer: str | None

    @property
    def needs_questions(self) -> bool:
        """Whether the flags say too little to write the job without the guided editor."""
        others = self.headers or self.params or self.keys or self.bearer
        return not others and self.plain.keys() <= _ALLOWED_WITH_QUESTIONS


def apply_flags(job: JobDraft, flags: Flags) -> None:
    keys = flags.plain | dict(_pair(text, "=", "--set", "KEY=VALUE") for text in flags.keys)
    if "extends" in keys:
        job.settings["extends"] = keys["extends"]
        job.inherit()
    settings = job.settings
    if "type" in keys or not flags.needs_questions:
        implied = (_TYPE_OF_KEY[key] for key in keys if key in _TYPE_OF_KEY)
        settings["type"] = keys.get("type") or settings.get("type") or next(implied, "web")
    for text in flags.variables:
        name, variable = _variable(text)
        settings.setdefault("variables", {})[name] = variable
    for text in flags.headers:
        name, value = _pair(text, ":", "--header", "'Name: value'")
        settings.setdefault("headers", {})[name] = value.strip()
    for text in flags.params:
        name, value = _pair(text, "=", "--param", "NAME=VALUE")
        params = settings.setdefault("params", {})
        if job.is_inherited("params", name):
            del params[name]
        earlier = params.get(name, [])
        repeated = [*earlier, value] if isinstance(earlier, list) else [earlier, value]
        params[name] = repeated if name in params else value
    if flags.bearer:
        settings.setdefault("secrets", {})["token"] = _secret_name(flags.bearer, "--bearer")
        settings["auth"] = {"type": "bearer", "token": "{{ _secrets.token }}"}
    job.settings = set_typed(settings, keys)
    _declare(job)
    hide_credentials(job)


def _declare(job: JobDraft) -> None:
    settings, logins = job.settings, set()
    for use in job.undeclared():
        if use.root == "_vars":
            job.add_variable(use.name, "text")
            job.notes.append(f"Declared the argument {use.name} as text.")
        elif use.root == "_secrets":
            settings["secrets"] = (settings.get("secrets") or {}) | {use.name: use.name}
            logins |= {use.name} if use.is_login else set()
    aliases = settings.get("secrets")
    names = list(aliases.values()) if isinstance(aliases, dict) else []
    for key in LOGIN_SECRET_KEYS:
        if isinstance(settings.get(key), str):
            names.append(_secret_name(settings[key], key))
    if not settings.get("username"):
        logins.add(str(settings.get("account_secret")))
    for name in names:
        if isinstance(name, str) and name not in job.secret_types:
            job.secrets[name] = NewSecret("password" if name in logins else "generic_string")


def _variable(text: str) -> tuple[str, dict[str, Any]]:
    declared, equals, value = text.partition("=")
    name, _, kind = (part.strip() for part in declared.partition(":"))
    variable: dict[str, Any] = {"type": kind or "text"}
    if equals:
        variable["test_value"] = value if kind in ("", "text") else parse_value(value)
    return name, variable


def _secret_name(text: str, flag: str) -> str:
    # The user may have given the secret's value by mistake, so the text is not shown.
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text) or re.search(r"(\d+\D+){3}", text):
        raise UsageError(
            f"{flag} takes a secret's name, such as api_token. Its value goes in .env."
        )
    return text


def _pair(text: str, sign: str, flag: str, form: str) -> tuple[str, str]:
    name, found, value = text.partition(sign)
    if not (found and name.strip()):
        raise UsageError(f"Write each {flag} as {form}.")
    return name.strip(), value
