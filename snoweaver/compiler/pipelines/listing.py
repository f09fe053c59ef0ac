"""A task as SHOW TASKS lists it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from snoweaver.compiler.marks import Mark, read_mark
from snoweaver.compiler.sql import Location, own_name


@dataclass(frozen=True)
class ListedTask:
    name: str
    id: str
    is_started: bool
    is_serverless: bool
    parents: tuple[str, ...]
    schedule: str | None
    condition: str | None
    body: str
    comment: str
    mark: Mark
    suspended_because: str | None

    @property
    def is_triggered(self) -> bool:
        """Whether new rows in a stream start it, with no schedule."""
        return not self.schedule and "SYSTEM$STREAM_HAS_DATA" in (self.condition or "").upper()


def show_tasks(location: Location) -> str:
    return f"SHOW TASKS IN SCHEMA {location}"


def read_tasks(rows: list[dict[str, Any]]) -> dict[str, ListedTask]:
    return {row["name"]: _task(row) for row in rows}


def _task(row: Mapping[str, Any]) -> ListedTask:
    return ListedTask(
        name=row["name"],
        id=row["id"],
        is_started=row["state"] == "started",
        is_serverless=not row["warehouse"],
        parents=tuple(sorted(map(own_name, json.loads(row["predecessors"] or "[]")))),
        schedule=row["schedule"] or None,
        condition=row["condition"] or None,
        body=row["definition"] or "",
        comment=row["comment"] or "",
        mark=read_mark(row["comment"]),
        suspended_because=row.get("last_suspended_reason") or None,
    )
