"""Finds deployed routines, and hands one's name and grants to another of a new signature.

Snowflake refuses two routines that differ only by optional arguments, so the old one must give up
its name first. Renaming rather than dropping it keeps its grants through a failure or a crash.

deploy.sql carries this file's text, so it may import only the standard library and `marks`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from snoweaver.compiler.marks import Mark, read_mark

# Runs a statement, and gives its rows keyed by column name in lower case.
RunSql = Callable[[str], list[dict[str, Any]]]

_SET_ASIDE = re.compile(r"\$OLD_\d+\Z")


@dataclass(frozen=True)
class Signature:
    kind: str
    # DATABASE.SCHEMA, quoted for SQL.
    schema: str
    # As Snowflake stores it.
    name: str
    types: tuple[str, ...]

    @property
    def full_name(self) -> str:
        return f"{self.schema}.{_in_quotes(self.name)}"

    def __str__(self) -> str:
        return f"{self.kind.upper()} {self.full_name}({', '.join(self.types)})"


@dataclass(frozen=True)
class Deployed:
    signature: Signature
    # How many arguments have no default.
    required: int
    mark: Mark

    def rules_out(self, wanted: Signature, required: int) -> bool:
        """Whether one call could match both signatures, an overload that Snowflake refuses."""
        own, shared = self.signature, max(self.required, required)
        return (
            (own.kind, own.name) == (wanted.kind, wanted.name)
            and shared <= min(len(own.types), len(wanted.types))
            and own.types[:shared] == wanted.types[:shared]
        )


def argument_types(arguments: str) -> tuple[str, ...]:
    """The base types in SHOW's `F(VARCHAR(100), DEFAULT NUMBER) RETURN VARIANT`."""
    listed = arguments.partition("(")[2].partition(") RETURN ")[0]
    while re.search(r"\([^()]*\)", listed):
        listed = re.sub(r"\([^()]*\)", "", listed)
    # Some releases put optional arguments in square brackets.
    return tuple(word for word in re.findall(r"\w+", listed) if word != "DEFAULT")


def deployed_routines(run: RunSql, schema: str) -> dict[str, list[Deployed]]:
    """By name. A routine that an unfinished deploy renamed is listed under its original name."""
    found: dict[str, list[Deployed]] = {}
    for kind in ("procedure", "function"):
        for row in run(f"SHOW USER {kind.upper()}S IN SCHEMA {schema}"):
            signature = Signature(kind, schema, row["name"], argument_types(row["arguments"]))
            routine = Deployed(
                signature, int(row["min_num_arguments"]), read_mark(row["description"])
            )
            found.setdefault(_SET_ASIDE.sub("", row["name"]), []).append(routine)
    return found


def supersede(run: RunSql, create: str, new: Signature, superseded: Sequence[Signature]) -> None:
    """Creates `new` in place of the others. If that fails, they get their names back."""
    moves = list(zip(superseded, _aside_names(superseded), strict=True))
    for old, aside in moves:
        _rename(run, old, aside)
    try:
        run(create)
    except Exception:
        # If this fails too, the next deploy finds the routine under its temporary name.
        with suppress(Exception):
            for old, aside in moves:
                _rename(run, aside, old)
        raise
    for _, aside in moves:
        _copy_grants(run, aside, new)
        run(f"DROP {aside}")


def _aside_names(superseded: Sequence[Signature]) -> Iterator[Signature]:
    """A temporary name for each routine. One that an earlier deploy renamed keeps that name."""
    numbers, taken = count(1), {old.name for old in superseded}
    for old in superseded:
        name = old.name
        while not _SET_ASIDE.search(name) or (name != old.name and name in taken):
            name = f"{old.name}$OLD_{next(numbers)}"
        yield replace(old, name=name)


def _rename(run: RunSql, old: Signature, new: Signature) -> None:
    if old != new:
        run(f"ALTER {old} RENAME TO {new.full_name}")


def _copy_grants(run: RunSql, old: Signature, new: Signature) -> None:
    """COPY GRANTS does not work across signatures.

    What future grants gave is left alone, since an owner cannot grant in a managed access schema.
    """
    for privilege, receiver in sorted(_grants(run, old) - _grants(run, new)):
        run(f"GRANT {privilege} ON {new} TO {receiver}")


def _grants(run: RunSql, routine: Signature) -> set[tuple[str, str]]:
    grants = set()
    for row in run(f"SHOW GRANTS ON {routine}"):
        if row["privilege"] == "OWNERSHIP":
            continue
        kind, grantee = row["granted_to"].replace("_", " "), row["grantee_name"]
        if kind in ("ROLE", "USER") and not grantee.startswith('"'):
            grantee = _in_quotes(grantee)
        option = " WITH GRANT OPTION" if str(row["grant_option"]).lower() == "true" else ""
        grants.add((row["privilege"], f"{kind} {grantee}{option}"))
    return grants


def _in_quotes(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
