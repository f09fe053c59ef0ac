"""Plans the streams. None is replaced or dropped, since that would lose its unread changes."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from snoweaver.compiler import Build
from snoweaver.compiler.marks import read_mark
from snoweaver.compiler.pipelines.graphs import Stream
from snoweaver.compiler.scripts.installer import CHANGED_STREAM
from snoweaver.compiler.sql import own_name, schema_of, string
from snoweaver.deploy.changes import Change, Options, Plan, not_ours
from snoweaver.deploy.privileges import Privileges, UnknownPrivileges
from snoweaver.errors import TargetError
from snoweaver.session import Session, query


def plan_streams(session: Session, build: Build, plan: Plan, options: Options) -> dict[str, str]:
    """Returns each pipeline that must wait for a table, with the reason."""
    streams = [(name, stream) for name, graph in build.graphs.items() for stream in graph.streams]
    rows = query(session, f"SHOW STREAMS IN SCHEMA {build.location}") if streams else []
    deployed = {row["name"]: row for row in rows}
    postponed = {}
    for pipeline, stream in streams:
        if stream.name in deployed:
            _compare(stream, deployed[stream.name], build, plan)
        elif _has_table(session, stream, build):
            if options.checks_privileges:
                plan.blockers += _untracked(session, stream, build)
            plan.changes.append(Change("create", "stream", stream.name, stream.statements[-1:]))
        elif stream.create_table:
            note = f"It also makes {stream.table}, empty, for the job that loads it."
            plan.changes.append(Change("create", "stream", stream.name, stream.statements, note))
        else:
            postponed[pipeline] = (
                f"The pipeline {pipeline} cannot be deployed yet: its stream {stream.name} watches "
                f"{stream.table}, which does not exist or cannot be read. Create the table first."
            )
    return postponed


def _has_table(session: Session, stream: Stream, build: Build) -> bool:
    if any(stream.table == build.location.name(store.name) for store in build.stores):
        return True
    try:
        query(session, f"SELECT 1 FROM {stream.table} LIMIT 0")
    except TargetError:
        return False
    return True


def _untracked(session: Session, stream: Stream, build: Build) -> Iterator[str]:
    """A first stream turns on change tracking, which only the table's owner may do."""
    name = own_name(stream.table)
    rows = query(session, f"SHOW TABLES LIKE {string(name)} IN SCHEMA {schema_of(stream.table)}")
    for row in rows:
        if row["name"] == name and row["change_tracking"] != "ON":
            with suppress(UnknownPrivileges):
                if not Privileges(session, build).holds("OWNERSHIP", "TABLE", stream.table):
                    yield (
                        f"The stream {stream.name} needs change tracking on a table that the role "
                        f"{row['owner']} owns. Have it run: "
                        f"ALTER TABLE {stream.table} SET CHANGE_TRACKING = TRUE"
                    )


def _compare(stream: Stream, deployed: dict[str, Any], build: Build, plan: Plan) -> None:
    full_name, mark = build.location.name(stream.name), read_mark(deployed["comment"])
    if not mark.belongs_to(build.project):
        plan.blockers.append(not_ours("stream", full_name))
    elif mark.digest != stream.mark.digest:
        plan.blockers.append(CHANGED_STREAM.format(stream=full_name))
    elif str(deployed.get("stale")).lower() == "true":
        plan.notes.append(
            f"The stream {full_name} is stale, so it cannot be read. Load what it missed from "
            "its table, then drop it and deploy again."
        )
