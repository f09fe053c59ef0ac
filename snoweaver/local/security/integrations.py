"""Integrations, and the check that a routine's secrets are allowed by its own."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from snoweaver.local.catalog import objects
from snoweaver.local.catalog.show import CREATED_ON, show
from snoweaver.local.core.context import Context
from snoweaver.local.core.registry import statement
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.errors import compilation_error
from snoweaver.local.result import Column, Result
from snoweaver.local.syntax.names import Name
from snoweaver.local.syntax.reader import Bare, Reader

KIND = "INTEGRATION"

_EXTERNAL = "EXTERNAL ACCESS"
_CATEGORIES = (_EXTERNAL, "SECURITY", "NOTIFICATION")
_RULES = "ALLOWED_NETWORK_RULES"
_SECRETS = "ALLOWED_AUTHENTICATION_SECRETS"
_AUTHENTICATIONS = "ALLOWED_API_AUTHENTICATION_INTEGRATIONS"
_LISTS = {_RULES: "NETWORK RULE", _SECRETS: "SECRET", _AUTHENTICATIONS: KIND}
_PRIVATE = ("OAUTH_CLIENT_SECRET",)


def _phrases(verb: str, noun: str = KIND) -> list[str]:
    return [f"{verb} {noun}", *(f"{verb} {category} {noun}" for category in _CATEGORIES)]


def _category(reader: Reader) -> str:
    """The category that the statement's opening words named, if any."""
    opening = " ".join(token.value for token in reader.tokens[: reader.position])
    return next((category for category in _CATEGORIES if category in opening), "")


@statement(*_phrases("CREATE")[1:])
def create(context: Context, reader: Reader) -> Result:
    category, name = _category(reader), Name("", "", reader.identifier())
    options = reader.final_options()
    required = (_RULES, "ENABLED") if category == _EXTERNAL else ("TYPE",)
    if missing := [key for key in required if key not in options]:
        raise compilation_error(f"Missing option(s): {', '.join(missing)}", 2029)
    entry = _changed(
        context, CatalogEntry(KIND, name, {"category": category, "options": {}}), options
    )
    return objects.create(context, reader.creation, entry)


@statement(*_phrases("ALTER"))
def alter(context: Context, reader: Reader) -> Result:
    _, entry = objects.read_target(context, reader, KIND, in_schema=False)
    if entry is None:
        return Result.status()
    if reader.expect("SET", "UNSET") == "SET":
        options = reader.options()
    else:
        options = dict.fromkeys(reader.separated(reader.word))
    reader.end()
    context.catalog.put(_changed(context, entry, options))
    return Result.status()


@statement(*_phrases("DROP"))
def drop(context: Context, reader: Reader) -> Result:
    return objects.drop(context, reader, KIND, in_schema=False)


@statement(*_phrases("SHOW", "INTEGRATIONS"))
def show_integrations(context: Context, reader: Reader) -> Result:
    def details(entry: CatalogEntry) -> dict[str, Any]:
        return {
            "type": entry.properties["options"].get("TYPE", "EXTERNAL_ACCESS"),
            "category": entry.properties["category"].replace(_EXTERNAL, "SECURITY"),
            "enabled": str(_is_enabled(entry)).lower(),
        }

    category = _category(reader)
    entries = [e for e in context.catalog.all(KIND) if category in ("", e.properties["category"])]
    columns = ("name", "type", "category", "enabled", "comment", CREATED_ON)
    return show(context, reader, entries, columns, details)


@statement(*_phrases("DESCRIBE"))
def describe(context: Context, reader: Reader) -> Result:
    entry = context.catalog.require(KIND, Name("", "", reader.identifier()))
    reader.end()
    defaults: dict[str, Any] = (
        {key: [] for key in _LISTS} if entry.properties["category"] == _EXTERNAL else {}
    )
    options = defaults | entry.properties["options"] | {"COMMENT": entry.comment or ""}
    rows = []
    for key, value in options.items():
        if isinstance(value, list):
            rows.append((key, "List", f"[{', '.join(value)}]", "[]"))
        elif isinstance(value, bool):
            rows.append((key, "Boolean", str(value).lower(), "false"))
        else:
            rows.append((key, "String", value, ""))
    names = ("property", "property_type", "property_value", "property_default")
    return Result([*map(Column, names)], rows)


def check_access(
    context: Context, integrations: Iterable[str], secrets: Iterable[Sequence[str]]
) -> None:
    allowed: list[str] = []
    for name in integrations:
        entry = context.catalog.require(KIND, Name("", "", name))
        if entry.properties["category"] != _EXTERNAL or not _is_enabled(entry):
            raise compilation_error(f"{name} is not an enabled external access integration.")
        allowed += entry.properties["options"].get(_SECRETS, [])
    for parts in secrets:
        secret = context.catalog.require("SECRET", Name(*parts))
        if str(secret.name) not in allowed and "ALL" not in allowed:
            raise compilation_error(
                f"Integrations do not allow secret '{secret.name}'. Add it to {_SECRETS} "
                "of an integration in EXTERNAL_ACCESS_INTEGRATIONS.",
                3524,
            )


def _is_enabled(entry: CatalogEntry) -> bool:
    return bool(entry.properties["options"].get("ENABLED", True))


def _changed(context: Context, entry: CatalogEntry, changes: dict[str, Any]) -> CatalogEntry:
    options = dict(entry.properties["options"])
    for key, value in changes.items():
        if entry.properties["category"] == _EXTERNAL and key not in (*_LISTS, "ENABLED", "COMMENT"):
            raise compilation_error(f"invalid property '{key}' for 'INTEGRATION'.", 1420)
        if value is None:
            options.pop(key, None)
        elif key in _LISTS:
            options[key] = _resolved(context, key, value)
        elif key not in ("COMMENT", *_PRIVATE):
            is_list = isinstance(value, list)
            options[key] = (
                [*map(str, value)] if is_list else value if key == "ENABLED" else str(value)
            )
    properties = entry.properties | {"options": options}
    return replace(entry, properties=properties, comment=changes.get("COMMENT", entry.comment))


def _resolved(context: Context, key: str, value: Any) -> list[str]:
    if value == "NONE" or (value == "ALL" and key == _SECRETS):
        return [] if value == "NONE" else ["ALL"]
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise compilation_error(f"{key} takes names, in parentheses.", 1422)
    names = []
    for parts in (Bare(item).parts for item in value):
        name = Name("", "", parts[-1]) if key == _AUTHENTICATIONS else context.resolve(parts)
        found = context.catalog.require(_LISTS[key], name)
        if key == _RULES and found.properties["mode"] != "EGRESS":
            raise compilation_error(f"Network rule {name} must have MODE = EGRESS.")
        names.append(str(name))
    return names
