"""The record of who was granted what. Privileges are remembered, never enforced."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from snoweaver.local.core.context import Context
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.syntax.names import Name

GRANTS = "GRANTS"
FUTURE = "FUTURE "


class StoredGrant(NamedTuple):
    privilege: str
    granted_to: str  # ROLE or USER
    grantee: str
    grant_option: bool = False
    granted_by: str = ""
    created_on: str = ""


class Securable(NamedTuple):
    """An object. For future grants, the kind opens with FUTURE and the name is a container's."""

    kind: str
    name: Name
    signature: str = ""

    @property
    def key(self) -> tuple[Name, str]:
        return self.name, f"{self.kind}:{self.signature}"


def on(context: Context, securable: Securable) -> list[StoredGrant]:
    entry = context.catalog.get(GRANTS, *securable.key)
    return [StoredGrant(**grant) for grant in entry.properties["grants"]] if entry else []


def everything(context: Context) -> list[tuple[Securable, StoredGrant]]:
    found = []
    for entry in context.catalog.all(GRANTS):
        kind, _, signature = entry.signature.partition(":")
        securable = Securable(kind, entry.name, signature)
        found += [(securable, StoredGrant(**grant)) for grant in entry.properties["grants"]]
    return found


def add(context: Context, securable: Securable, grant: StoredGrant) -> None:
    held = on(context, securable)
    if not any(old[:3] == grant[:3] and old.grant_option >= grant.grant_option for old in held):
        grant = grant._replace(granted_by=context.role, created_on=datetime.now(UTC).isoformat())
        store(context, securable, [*(old for old in held if old[:3] != grant[:3]), grant])


def store(context: Context, securable: Securable, grants: list[StoredGrant]) -> None:
    name, signature = securable.key
    entry = CatalogEntry(GRANTS, name, {"grants": [grant._asdict() for grant in grants]}, signature)
    if grants:
        context.catalog.put(entry)
    else:
        context.catalog.delete(entry)


def forget(context: Context, securable: Securable) -> None:
    store(context, securable, [])


def reset(context: Context, securable: Securable) -> None:
    """Gives a new object its owner and its future grants. A schema's win over its database's."""
    kind, (database, schema, _), _ = securable
    future = on(context, Securable(FUTURE + kind, Name(database, schema, ""))) or on(
        context, Securable(FUTURE + kind, Name(database, "", ""))
    )
    now = datetime.now(UTC).isoformat()
    if not any(grant.privilege == "OWNERSHIP" for grant in future):
        future.insert(0, StoredGrant("OWNERSHIP", "ROLE", context.role, True, context.role))
    store(context, securable, [grant._replace(created_on=now) for grant in future])


def move(context: Context, securable: Securable, name: Name) -> None:
    if entry := context.catalog.get(GRANTS, *securable.key):
        context.catalog.delete(entry)
        context.catalog.put(replace(entry, name=name))


def acts_as(context: Context, role: str) -> bool:
    """Whether the session's role is this one, or inherits it."""
    holders = [role]
    for held in holders:
        grantees = (grant.grantee for grant in on(context, Securable("ROLE", Name("", "", held))))
        holders += [grantee for grantee in grantees if grantee not in holders]
    return context.role in (*holders, "ACCOUNTADMIN")
