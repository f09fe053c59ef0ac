"""Compares a build's secrets with a target's, and gives them their values."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from snoweaver.compiler import Build
from snoweaver.compiler.marks import Mark, read_mark
from snoweaver.compiler.secrets import UNPUSHED, SecretObject, Value
from snoweaver.compiler.sql import quoted, string
from snoweaver.deploy.changes import run_admin_script
from snoweaver.deploy.storage import require_schema
from snoweaver.errors import TargetError, UsageError
from snoweaver.runtime.secrets.masking import Masker
from snoweaver.session import Session, query


@dataclass(frozen=True)
class DeployedSecret:
    type: str
    mark: Mark
    has_value: bool


@dataclass(frozen=True)
class PushResult:
    """What became of one secret."""

    name: str
    action: Literal["pushed", "replaced", "kept", "skipped"]
    detail: str = ""


def deployed_secrets(session: Session, build: Build) -> dict[str, DeployedSecret]:
    """By full name, in one query."""
    are_all_own = all(secret.is_own for secret in build.secrets.values())
    scope = f"SCHEMA {build.location}" if are_all_own else "ACCOUNT"
    return {
        ".".join(quoted(row[part]) for part in ("database_name", "schema_name", "name")): (
            DeployedSecret(
                row["secret_type"].lower(),
                read_mark(row["comment"]),
                not (row["comment"] or "").startswith(UNPUSHED),
            )
        )
        for row in query(session, f"SHOW SECRETS IN {scope}")
    }


def secret_obstacle(build: Build, secret: SecretObject, found: DeployedSecret | None) -> str | None:
    """Why no job could use a secret as it stands, with the remedy."""
    if found is None and not secret.is_own:
        return (
            f"The secret {secret.full_name} does not exist, or this role cannot see it. "
            f"Check its `object` in snoweaver.yml. {run_admin_script(build)}"
        )
    if found and (conflict := _conflict(build, secret, found)):
        return conflict
    if found is None or not found.has_value:
        return (
            f"The secret {secret.name} has not been pushed. "
            f"Run `snoweaver secrets push --target {build.target}`."
        )
    return None


def _conflict(build: Build, secret: SecretObject, found: DeployedSecret) -> str | None:
    if secret.is_own and found.mark and not found.mark.belongs_to(build.project):
        return (
            f"The secret {secret.full_name} belongs to the project {found.mark.project}. "
            "Give this project's another name, or share that one by naming it with `object`."
        )
    if found.type == secret.type:
        return None
    remedy = "Correct its `type` or `object` in snoweaver.yml."
    if secret.is_own:
        remedy = "A type cannot change: give it a new name, or drop it and run admin.sql again."
    return f"The secret {secret.full_name} is of type {found.type}, not {secret.type}. {remedy}"


def push_secrets(
    session: Session,
    build: Build,
    value_of: Callable[[str], Value | None],
    missing_value: Callable[[str], str],
    *,
    replace: bool,
) -> list[PushResult]:
    """Every secret is checked before any is sent."""
    require_schema(session, build)
    deployed = deployed_secrets(session, build)
    results, faults, to_send = [], [], []
    for name, secret in build.secrets.items():
        found = deployed.get(secret.full_name)
        value = value_of(name) if secret.is_own and secret.type != "oauth2" else None
        try:
            results.append(result := _decide(build, secret, found, value, replace, missing_value))
            if value is not None and result.action in ("pushed", "replaced"):
                statement = secret.alter(value) if found else secret.create(value)
                to_send.append((name, statement, value))
        except UsageError as fault:
            faults.append(str(fault))
    if faults:
        raise UsageError("\n".join([*faults, "Nothing was changed."]))
    for name, statement, value in to_send:
        _send(session, name, statement, value)
    return results


def _decide(
    build: Build,
    secret: SecretObject,
    found: DeployedSecret | None,
    value: Value | None,
    replace: bool,
    missing_value: Callable[[str], str],
) -> PushResult:
    name = secret.name
    if not secret.is_own:
        return PushResult(name, "skipped", f"It names {secret.full_name}, which others keep.")
    if found and (conflict := _conflict(build, secret, found)):
        raise UsageError(conflict)
    if secret.type == "oauth2":
        if found:
            return PushResult(name, "kept", f"{secret.renewer} renews it.")
        return PushResult(name, "skipped", f"admin.sql makes it, once {secret.renewer} exists.")
    if found and found.has_value:
        if not found.mark:
            return PushResult(name, "kept", "It was set by hand, so change it by hand.")
        if value is None:
            return PushResult(name, "kept", "No new value is set.")
        if not replace:
            return PushResult(name, "kept", "It has a value. --replace changes it.")
    if value is None:
        if secret.is_used:
            raise UsageError(missing_value(name))
        return PushResult(name, "skipped", "It has no value, and no job uses it.")
    _check_value(name, value)
    return PushResult(name, "replaced" if found and found.has_value else "pushed")


def _check_value(name: str, value: Value) -> None:
    if not isinstance(value, str) and ":" in "".join(value):
        raise UsageError(
            f"The secret {name} holds a colon, which Snowflake allows in neither part of a "
            "password secret. Make it a generic_string, and write the user name in the job."
        )
    try:
        "".join(value).encode()
    except UnicodeEncodeError:
        raise UsageError(f"The secret {name} is not UTF-8 text. Encode it as base64.") from None


def _send(session: Session, name: str, statement: str, value: Value) -> None:
    masker = Masker()
    for part in filter(None, [value] if isinstance(value, str) else value):
        masker.add(part)
        masker.add(string(part)[1:-1])
    try:
        # Snowpark and the connector log statements, and config.toml can send that to a file.
        with without_logging():
            query(session, statement)
        return
    except TargetError as error:
        # A syntax error quotes pieces of the statement, which no masking by value would find.
        is_syntax = "syntax error" in str(error) or "parse error" in str(error)
        cause = "Snowflake could not parse it." if is_syntax else masker.mask(str(error))
    # Raised out here, so that no chained error holds the statement.
    raise TargetError(f"Could not push the secret {name}: {cause}")


@contextmanager
def without_logging() -> Iterator[None]:
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(level)
