"""The temporary procedure with which deploy.sql does what plain SQL cannot.

deploy.sql carries this file's text after that of `marks`, `names` and `signatures`, and runs it
inside Snowflake. So it may import nothing else but the standard library.
"""

import base64
import io
import json
import zlib
from collections.abc import Iterator
from typing import Any

from snoweaver.compiler.marks import read_mark
from snoweaver.compiler.pipelines.names import root_of
from snoweaver.compiler.routines.signatures import RunSql, Signature, deployed_routines, supersede

# Projects that share a schema share its stages, its tables and CHECK_JOBS.
_SHARED_KINDS = ("stage", "table", "view", "user procedure")

# A plan refuses in the same words.
CHANGED_STREAM = (
    "The stream {stream} has another table or `append_only` than its pipeline now says, and "
    "replacing it would lose the rows that it has not yet delivered. Give the new stream another "
    "name, or undo the edit, consume this one and drop it."
)
FOREIGN_CHILD = (
    "The task {child}, which this project did not create, runs after {parent}, which would be "
    "dropped. Remove that link first, with ALTER TASK ... REMOVE AFTER."
)


def install(session: Any, step: str, subject: str, content: str) -> str:
    def run(statement: str) -> list[dict[str, Any]]:
        rows = (row.as_dict() for row in session.sql(statement).collect())
        return [{name.lower(): value for name, value in row.items()} for row in rows]

    if step == "put":
        stream = io.BytesIO(_unpacked(content))
        result = session.file.put_stream(
            stream, subject, auto_compress=False, source_compression="NONE", overwrite=True
        )
        if result.status != "UPLOADED":
            raise RuntimeError(f"The stage did not take {subject}: {result.status}.")
    elif step == "check":
        if obstacles := list(_obstacles(run, subject, json.loads(content))):
            raise RuntimeError(" ".join([*obstacles, "Nothing was changed."]))
    else:
        _supersede(run, subject, json.loads(_unpacked(content)))
    return "done"


def _unpacked(content: str) -> bytes:
    return zlib.decompress(base64.b64decode(content))


def _obstacles(run: RunSql, schema: str, build: dict[str, Any]) -> Iterator[str]:
    project, deployed = build["project"], deployed_routines(run, schema)
    foreign = [
        f"{kind} {name}"
        for kind, name, types, required in build["routines"]
        for found in deployed.get(name, [])
        if not found.mark.belongs_to(project)
        and found.rules_out(Signature(kind, schema, name, tuple(types)), required)
    ]
    listed: dict[str, list[dict[str, Any]]] = {}
    for kind, names in build["objects"].items():
        listed[kind] = run(f"SHOW {kind.upper()}S IN SCHEMA {schema}") if names else []
        for row in listed[kind]:
            name, mark = row["name"], read_mark(row.get("comment", row.get("description")))
            if name not in names:
                continue
            if not (mark if kind in _SHARED_KINDS else mark.belongs_to(project)):
                foreign.append(f"{kind} {name}")
            elif kind == "stream" and mark.digest != build["stream_digests"][name]:
                yield CHANGED_STREAM.format(stream=f"{schema}.{name}")
    yield from (f"The {each} exists, and this project did not create it." for each in foreign)
    yield from _foreign_children(listed["task"], project, build["objects"]["task"])
    for row in run(f"SHOW SECRETS IN SCHEMA {schema}") if build["secrets"] else []:
        if row["name"] in build["secrets"] and (row["comment"] or "").startswith(build["unpushed"]):
            yield f"The secret {row['name']} has no value yet. Run snoweaver secrets push."
    for path, listing in build["large_files"].items():
        if path.partition("/")[2] not in (row["name"].partition("/")[2] for row in run(listing)):
            yield f"Upload {path} first, as the top of this script says."


def _foreign_children(rows: list[dict[str, Any]], project: str, wanted: list[str]) -> Iterator[str]:
    """The script drops each task of the project's that a pipeline in the build no longer has."""
    ours = {row["name"] for row in rows if read_mark(row["comment"]).belongs_to(project)}
    dropped = {name for name in ours if name not in wanted and root_of(name) in wanted}
    for row in rows:
        for full_name in json.loads(row["predecessors"] or "[]"):
            parent = full_name.rpartition(".")[2].strip('"')
            if parent in dropped and row["name"] not in ours:
                yield FOREIGN_CHILD.format(child=row["name"], parent=parent)


def _supersede(run: RunSql, schema: str, build: dict[str, Any]) -> None:
    project, deployed = build["project"], deployed_routines(run, schema)
    for kind, name, types, create in build["routines"]:
        wanted = Signature(kind, schema, name, tuple(types))
        ours = (found for found in deployed.get(name, []) if found.mark.belongs_to(project))
        if superseded := [found.signature for found in ours if found.signature != wanted]:
            supersede(run, create, wanted, superseded)
