"""Roles, GRANT, REVOKE and SHOW GRANTS."""

from datetime import datetime
from typing import Any

from snoweaver.local.catalog import grants, objects
from snoweaver.local.catalog.grants import FUTURE, Securable, StoredGrant
from snoweaver.local.catalog.show import CREATED_ON, show
from snoweaver.local.core.context import Context
from snoweaver.local.core.registry import on_drop, statement
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.errors import compilation_error, not_found, unsupported
from snoweaver.local.result import Result
from snoweaver.local.statements import containers, tables
from snoweaver.local.syntax.names import Name
from snoweaver.local.syntax.reader import Reader
from snoweaver.local.syntax.types import read_signature

SYSTEM_ROLES = ("ACCOUNTADMIN", "SECURITYADMIN", "SYSADMIN", "USERADMIN", "PUBLIC")

_DML = "SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, EVOLVE SCHEMA"
# The privileges of each kind, apart from OWNERSHIP. None leaves them unchecked.
_PRIVILEGES: dict[str, str | None] = {
    "TABLE": _DML,
    "VIEW": _DML,
    "PROCEDURE": "USAGE, MONITOR",
    "FUNCTION": "USAGE, MONITOR",
    "STAGE": "READ, WRITE, USAGE",
    "SECRET": "READ, USAGE",
    "TASK": "MONITOR, OPERATE",
    "STREAM": "SELECT",
    "NETWORK RULE": "USAGE",
    "FILE FORMAT": "USAGE",
    "CODE BUNDLE": None,
    "COMPUTE POOL": "USAGE, MONITOR, MODIFY, OPERATE",
    "INTEGRATION": "USAGE, USE_ANY_ROLE",
    **dict.fromkeys(
        ("DATABASE ROLE", "DATABASE", "SCHEMA", "WAREHOUSE", "USER", "ROLE", "ACCOUNT")
    ),
}
# Objects that only an account has, so any name is taken on trust.
_UNKNOWABLE = ("WAREHOUSE", "COMPUTE POOL", "USER", "ACCOUNT", "DATABASE ROLE")
_GRANT_COLUMNS = (CREATED_ON, "privilege", "granted_on", "name", "granted_to", "grantee_name")


def require_role(context: Context, name: str) -> None:
    if name not in (*SYSTEM_ROLES, context.role):
        context.catalog.require("ROLE", Name("", "", name))


@statement("CREATE ROLE")
def create_role(context: Context, reader: Reader) -> Result:
    name = Name("", "", reader.identifier())
    comment = reader.final_options(("COMMENT",)).get("COMMENT")
    return objects.create(context, reader.creation, CatalogEntry("ROLE", name, comment=comment))


objects.serve_drop("ROLE", in_schema=False)


@on_drop("ROLE")
def _revoke_everything(context: Context, role: CatalogEntry) -> None:
    for securable, grant in grants.everything(context):
        if (grant.granted_to, grant.grantee) == ("ROLE", role.name.name):
            grants.store(
                context, securable, [g for g in grants.on(context, securable) if g != grant]
            )


@statement("SHOW ROLES")
def show_roles(context: Context, reader: Reader) -> Result:
    system = [CatalogEntry("ROLE", Name("", "", name)) for name in SYSTEM_ROLES]
    columns = (CREATED_ON, "name", "owner", "comment")
    return show(context, reader, system + context.catalog.all("ROLE"), columns)


@statement("GRANT")
def grant(context: Context, reader: Reader) -> Result:
    privileges, securables = _read_privileges_on(context, reader, "TO")
    granted_to, grantee = _read_grantee(context, reader)
    option = bool(reader.accept("WITH GRANT OPTION"))
    revoking = (
        reader.accept("COPY CURRENT GRANTS", "REVOKE CURRENT GRANTS") == "REVOKE CURRENT GRANTS"
    )
    reader.end()
    with context.catalog.atomic():
        for securable in securables:
            if "OWNERSHIP" in privileges:
                kept = [g for g in grants.on(context, securable) if g.privilege != "OWNERSHIP"]
                grants.store(context, securable, [] if revoking else kept)
            for privilege in privileges:
                grants.add(context, securable, StoredGrant(privilege, granted_to, grantee, option))
    return Result.status()


@statement("REVOKE")
def revoke(context: Context, reader: Reader) -> Result:
    privileges, securables = _read_privileges_on(context, reader, "FROM")
    grantee = _read_grantee(context, reader)
    reader.accept("RESTRICT", "CASCADE")
    reader.end()
    with context.catalog.atomic():
        for securable in securables:
            held = grants.on(context, securable)
            kept = [g for g in held if g[1:3] != grantee or g.privilege not in privileges]
            grants.store(context, securable, kept)
    return Result.status()


@statement("SHOW GRANTS")
def show_grants(context: Context, reader: Reader) -> Result:
    everything = [
        pair for pair in grants.everything(context) if not pair[0].kind.startswith(FUTURE)
    ]
    if reader.accept("ON"):
        securable = _read_securable(context, reader)
        found = [pair for pair in everything if pair[0] == securable]
    elif reader.accept("TO"):
        grantee = _read_grantee(context, reader)
        found = [pair for pair in everything if pair[1][1:3] == grantee]
    elif reader.accept("OF"):
        role = _read_securable(context, reader)
        found = [(on, g) for on, g in everything if on == role and g.privilege == "USAGE"]
    else:
        context.refuse_under_owner_rights("SHOW GRANTS")
        found = [pair for pair in everything if pair[1].granted_to == "USER"]
    reader.end()
    columns = (*_GRANT_COLUMNS, "grant_option", "granted_by")
    return Result.of(columns, (_record(*pair) for pair in found))


@statement("SHOW FUTURE GRANTS")
def show_future_grants(context: Context, reader: Reader) -> Result:
    found = [pair for pair in grants.everything(context) if pair[0].kind.startswith(FUTURE)]
    if reader.expect("IN", "TO") == "IN":
        container = _read_securable(context, reader).name
        found = [pair for pair in found if pair[0].name == container]
    else:
        grantee = _read_grantee(context, reader)
        found = [pair for pair in found if pair[1][1:3] == grantee]
    reader.end()
    columns = (CREATED_ON, "privilege", "grant_on", "name", "grant_to", "grantee_name")
    return Result.of([*columns, "grant_option"], (_future_record(*pair) for pair in found))


def _future_record(securable: Securable, held: StoredGrant) -> dict[str, Any]:
    kind = securable.kind.removeprefix(FUTURE).replace(" ", "_")
    named = {"grant_on": kind, "name": f"{securable.name}.<{kind}>", "grant_to": held.granted_to}
    return _record(securable, held) | named


def _record(securable: Securable, held: StoredGrant) -> dict[str, Any]:
    return {
        **held._asdict(),
        "created_on": datetime.fromisoformat(held.created_on),
        "granted_on": securable.kind.replace(" ", "_"),
        "name": f"{securable.name}{securable.signature}",
        "grantee_name": held.grantee,
        "grant_option": str(held.grant_option).lower(),
    }


def _read_privileges_on(
    context: Context, reader: Reader, preposition: str
) -> tuple[list[str], list[Securable]]:
    if reader.at("ROLE") or reader.at("DATABASE ROLE"):
        role = _read_securable(context, reader)
        reader.expect(preposition)
        return ["USAGE"], [role]
    privileges = reader.separated(lambda: " ".join(Reader(reader.until(",", "ON").text).words()))
    reader.expect("ON")
    if scope := reader.accept("ALL", "FUTURE"):
        kind = reader.expect(*(f"{kind}S" for kind in _PRIVILEGES)).removesuffix("S")
        reader.expect("IN")
        container = _read_securable(context, reader).name
        securables = [Securable(FUTURE + kind, container)]
        if scope == "ALL":
            securables = [
                Securable(kind, entry.name, entry.signature)
                for entry in tables.relations(context, kind)
                if entry.name.database == container.database
                and container.schema in ("", entry.name.schema)
            ]
    else:
        securables = [_read_securable(context, reader)]
        kind = securables[0].kind
    reader.expect(preposition)
    return _checked(privileges, kind), securables


def _checked(privileges: list[str], kind: str) -> list[str]:
    known = _PRIVILEGES[kind]
    if privileges in (["ALL"], ["ALL PRIVILEGES"]):
        return (known or "USAGE").split(", ")
    for privilege in privileges:
        if known and privilege not in ("OWNERSHIP", *known.split(", ")):
            raise compilation_error(
                f"Invalid object type '{kind}' for privilege '{privilege}'.", 3008
            )
    return privileges


def _read_securable(context: Context, reader: Reader) -> Securable:
    kind = reader.accept(*_PRIVILEGES) or "TABLE"
    signature = ""
    if kind == "ACCOUNT":
        name = Name("", "", "LOCAL")
    elif kind in ("PROCEDURE", "FUNCTION"):
        name = context.resolve(reader.name())
        signature = read_signature(reader)
    elif kind in ("DATABASE", "SCHEMA"):
        name = containers.read_container(context, reader, kind)
    elif kind == "DATABASE ROLE":
        parts = reader.name()
        name = Name(parts[0] if len(parts) > 1 else context.database, "", parts[-1])
    elif kind in ("INTEGRATION", "WAREHOUSE", "COMPUTE POOL", "USER", "ROLE"):
        name = Name("", "", reader.name()[-1])
    else:
        name = context.resolve(reader.name())
    if kind == "ROLE":
        require_role(context, name.name)
    elif kind in ("DATABASE", "SCHEMA"):
        if not containers.exists(context, name):
            raise not_found(kind, name)
    elif kind == "TABLE":
        if not any(table.name == name for table in tables.relations(context, kind)):
            kind = "VIEW" if context.catalog.get("VIEW", name) else kind
            context.catalog.require(kind, name)
    elif kind not in _UNKNOWABLE:
        context.catalog.require(kind, name, signature)
    return Securable(kind, name, signature)


def _read_grantee(context: Context, reader: Reader) -> tuple[str, str]:
    if other := reader.accept("SHARE", "DATABASE ROLE", "APPLICATION"):
        raise unsupported(f"grants TO {other}")
    kind = reader.accept("ROLE", "USER") or "ROLE"
    name = reader.name()[-1]
    if kind == "ROLE":
        require_role(context, name)
    return kind, name
