"""A plan: the changes that would make a target match a build."""

import difflib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from snoweaver.compiler import Build
from snoweaver.errors import TargetError
from snoweaver.session import Session, query, target_errors

# A statement, or work that is more than one.
Step = str | Callable[[Session], None]


@dataclass(frozen=True)
class Options:
    # Drop the project's objects that its files no longer describe.
    prune: bool = False
    # Fetch what is deployed in order to show how it differs, at a query for each changed object.
    diffs: bool = True
    # Do the administrator's work too, and create placeholders for objects that others manage.
    administer: bool = False
    # Check grants, integrations and secrets first, to find what Snowflake would refuse.
    check_access: bool = True

    @property
    def checks_privileges(self) -> bool:
        return self.check_access and not self.administer


@dataclass(frozen=True)
class Change:
    action: Literal["create", "change", "drop"]
    kind: str
    name: str
    steps: Sequence[Step] = field(repr=False)
    diff: str = ""

    def apply(self, session: Session) -> None:
        try:
            with target_errors():
                for step in self.steps:
                    if isinstance(step, str):
                        query(session, step)
                    else:
                        step(session)
        except TargetError as error:
            raise TargetError(f"Could not {self.action} {self.kind} {self.name}: {error}") from None


@dataclass(frozen=True)
class Leftover:
    """A deployed object of the project's that the build lacks."""

    kind: str
    name: str
    note: str


@dataclass
class Plan:
    # In the order that they are applied.
    changes: list[Change] = field(default_factory=list)
    # What someone must put right before any change is made.
    blockers: list[str] = field(default_factory=list)
    # What the user should know besides.
    notes: list[str] = field(default_factory=list)
    # Empty when they are pruned.
    leftovers: list[Leftover] = field(default_factory=list)

    def add_leftover(self, kind: str, name: str, state: str) -> None:
        note = f"The {kind} {name} {state}. `deploy --prune` drops it."
        self.notes.append(note)
        self.leftovers.append(Leftover(kind, name, note))

    def apply(self, session: Session, on_change: Callable[[Change], None] | None = None) -> None:
        if self.blockers:
            raise TargetError("\n".join([*self.blockers, "Nothing was changed."]))
        for change in self.changes:
            if on_change:
                on_change(change)
            change.apply(session)


def text_diff(deployed: str, wanted: str) -> str:
    lines = difflib.unified_diff(deployed.splitlines(), wanted.splitlines(), lineterm="", n=2)
    # The first two lines would name files.
    return "\n".join(list(lines)[2:])


def not_ours(kind: str, name: str) -> str:
    return (
        f"The {kind} {name} exists, and this project did not create it. "
        "Rename or drop it, or give the project a schema of its own."
    )


def run_admin_script(build: Build) -> str:
    return f"Have an administrator run admin.sql, from `snoweaver build --target {build.target}`."
