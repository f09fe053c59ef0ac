"""Finds, before any change, what Snowflake would refuse the role that deploys."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from snoweaver.compiler import Build
from snoweaver.compiler.privileges import Grant
from snoweaver.compiler.sql import identifier, quoted
from snoweaver.deploy.changes import Change, run_admin_script
from snoweaver.deploy.findings import Skipped
from snoweaver.errors import TargetError
from snoweaver.session import Session, query

# Each role that is inherited costs a query.
MAX_ROLES = 100

_OWNED_KINDS = {"procedure": "PROCEDURE", "function": "FUNCTION", "pipeline": "TASK"}
_STORE_KINDS = ("stage", "table", "view")
_FORMER_NAMES = {"CREATE NOTEBOOK PROJECT": "CREATE CODE BUNDLE"}
# Snowflake's own database roles. PUBLIC has many, which SHOW may list without their database.
_BUILT_IN = re.compile(r"SNOWFLAKE\..*|[^.]*")
# A routine's arguments, or what follows a pipeline's name in that of its task.
_AFTER_THE_NAME = re.compile(r"\(.*|\$[^.]*\Z")

# A privilege, the kind of object, and its name.
Held = tuple[str, str, str]


class UnknownPrivileges(Skipped):
    """The role's privileges cannot be read, so a deploy can only try."""


class Privileges:
    """What the session's role holds, itself or through others.

    Secondary roles do not count: they cannot create objects, and routines and tasks run without.
    """

    def __init__(self, session: Session, build: Build) -> None:
        self._session, self._build = session, build
        [row] = query(session, "SELECT CURRENT_ROLE() AS ROLE, CURRENT_WAREHOUSE() AS WAREHOUSE")
        self.role, self.warehouse = quoted(row["role"] or "PUBLIC"), row["warehouse"]
        self._by_role: dict[str, set[Held]] = {}
        self._held: set[Held] = set()
        self._waiting = ["ROLE PUBLIC", f"ROLE {self.role}"]

    def warehouse_obstacle(self) -> str | None:
        """With no warehouse, Snowflake creates a routine without checking that its code loads."""
        build = self._build
        if self.warehouse:
            return None
        if build.settings.warehouse:
            return (
                f"The warehouse {identifier(build.settings.warehouse)} does not exist, or the role "
                f"{self.role} cannot use it. Check its name in snoweaver.yml. "
                f"{run_admin_script(build)}"
            )
        return f"There is no warehouse. Give the target {build.target} one in snoweaver.yml."

    def obstacles(self, changes: Sequence[Change]) -> Iterator[str]:
        build = self._build
        created = {build.location.name(c.name) for c in changes if c.kind in _STORE_KINDS}
        grants = [g for g in build.grants if g.is_checked and g.name not in created]
        if lacking := list(self._lacking([*grants, *self._to_create(changes)])):
            yield _lack_message(self.role, lacking, build)
        if foreign := [change.name for change in changes if not self._may_replace(change)]:
            yield (
                f"The role {self.role} does not own {', '.join(foreign)}. Deploy with the role "
                "that created them, or have it pass them on with GRANT OWNERSHIP."
            )
        if not lacking:
            yield from self._lacks_of_other_roles(grants)

    def holds(self, privilege: str, kind: str, name: str = "") -> bool:
        while not _covers(self._held, privilege, kind, name):
            if not self._waiting:
                return kind == "ACCOUNT" and "ROLE ACCOUNTADMIN" in self._by_role
            self._read(self._waiting.pop())
        return True

    def _to_create(self, changes: Sequence[Change]) -> Iterator[Grant]:
        kinds = {change.kind for change in changes if change.action != "drop"}
        for kind in sorted(kinds & {"procedure", "function", *_STORE_KINDS}):
            yield Grant(self.role, (f"CREATE {kind.upper()}",), "SCHEMA", str(self._build.location))

    def _lacking(self, grants: Iterable[Grant]) -> Iterator[Grant]:
        for grant in grants:
            lacked = [p for p in grant.privileges if not self.holds(p, grant.kind, grant.name)]
            if lacked:
                yield replace(grant, privileges=tuple(lacked))

    def _may_replace(self, change: Change) -> bool:
        if change.action == "create" or change.kind not in _OWNED_KINDS:
            return True
        name = f"{self._build.location}.{change.name}"
        return self.holds("OWNERSHIP", _OWNED_KINDS[change.kind], name)

    def _lacks_of_other_roles(self, grants: Sequence[Grant]) -> Iterator[str]:
        """The grants that the reader and the operator lack, if the deploying role inherits them."""
        held: set[Held] = set()
        for role in self._build.roles[:2]:
            if not self.holds("USAGE", "ROLE", role):
                return
            held |= self._read(f"ROLE {role}")
            lacking = [
                grant
                for grant in grants
                if grant.role == role
                and not all(_covers(held, p, grant.kind, grant.name) for p in grant.privileges)
            ]
            if lacking:
                yield _lack_message(role, lacking, self._build)

    def _read(self, role: str) -> set[Held]:
        if role in self._by_role:
            return self._by_role[role]
        if len(self._by_role) >= MAX_ROLES:
            raise UnknownPrivileges(f"{self.role} inherits more than {MAX_ROLES} roles.")
        try:
            rows = query(self._session, f"SHOW GRANTS TO {role}")
        except TargetError as error:
            raise UnknownPrivileges(str(error)) from None
        held = self._by_role[role] = set()
        for row in rows:
            privilege, kind, name = row["privilege"], row["granted_on"], row["name"]
            held.add(_held(_FORMER_NAMES.get(privilege, privilege), kind, name))
            if privilege == "USAGE" and kind == "ROLE":
                written = name if name.startswith('"') else quoted(name)
                # The project's own roles hold what is looked for, so they are read first.
                place = len(self._waiting) if written in self._build.roles else 0
                self._waiting.insert(place, f"ROLE {written}")
            elif privilege == "USAGE" and kind == "DATABASE_ROLE" and not _BUILT_IN.fullmatch(name):
                self._waiting.insert(0, f"DATABASE ROLE {name}")
        self._held |= held
        return held


def _held(privilege: str, kind: str, name: str) -> Held:
    name = "" if kind == "ACCOUNT" else name.replace('"', "")
    if kind in _OWNED_KINDS.values():
        name = _AFTER_THE_NAME.sub("", name)
    # A job may change from one to the other.
    return privilege, "FUNCTION" if kind == "PROCEDURE" else kind.replace("_", " "), name


def _covers(held: set[Held], privilege: str, kind: str, name: str) -> bool:
    # Owning a role does not give its privileges.
    enough = [privilege] if kind == "ROLE" else [privilege, "OWNERSHIP"]
    return any(_held(each, kind, name) in held for each in enough)


def _lack_message(role: str, grants: Sequence[Grant], build: Build) -> str:
    subjects = "; ".join(dict.fromkeys(grant.subject for grant in grants))
    remedy = run_admin_script(build)
    if role not in build.roles:
        remedy += f" Then deploy as {build.roles.developer}, or as a role that has it."
    return f"The role {role} lacks {subjects}. {remedy}"
