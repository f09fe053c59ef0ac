"""A build as deploy.sql, for those who deploy from a worksheet or with `snow sql -f`."""

import base64
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from snoweaver.compiler import marks
from snoweaver.compiler.build import Build
from snoweaver.compiler.pipelines import names
from snoweaver.compiler.pipelines.offline import offline_statements
from snoweaver.compiler.pipelines.records import record_name
from snoweaver.compiler.routines import signatures
from snoweaver.compiler.routines.bodies import carried_source
from snoweaver.compiler.routines.statements import python_clauses, python_routine
from snoweaver.compiler.scripts import installer
from snoweaver.compiler.scripts.layout import comment, script
from snoweaver.compiler.secrets import UNPUSHED
from snoweaver.compiler.sql import identifier, own_name, string
from snoweaver.compiler.storage import BuildFile

# As base64, a file must fit in a statement of 1 MB, and all of them in an editor.
MAX_CARRIED_FILE_BYTES = 650_000
MAX_CARRIED_BYTES = 4_000_000

_INSTALLER = "SNOWEAVER$INSTALL"
_HEADER = """\
Deploys the project {project} to {location}. Written by snoweaver build.
Run all of it in one session, after admin.sql. It is safe to run again, also after a failure.
It drops the tasks that a pipeline no longer has.
Jobs and whole pipelines that were removed stay: snoweaver deploy --prune drops those."""
_SUPERSEDING = """\
A compressed copy of the routines below. One whose arguments changed is created from here first,
so that it gets the old one's grants, and so that the old one stays if it cannot be created."""


@dataclass(frozen=True)
class EmbeddedFiles:
    """A worksheet cannot PUT, so the script holds the files that fit, compressed."""

    carried: list[tuple[BuildFile, bytes]]
    left_out: list[BuildFile]


def pack_files(build: Build) -> EmbeddedFiles:
    embedded, room = EmbeddedFiles([], []), MAX_CARRIED_BYTES
    for file in build.files:
        packed = _compressed(file, min(room, MAX_CARRIED_FILE_BYTES))
        if packed is None:
            embedded.left_out.append(file)
        else:
            embedded.carried.append((file, packed))
            room -= len(packed)
    return embedded


def _compressed(file: BuildFile, limit: int) -> bytes | None:
    compressor, packed = zlib.compressobj(), b""
    with file.open() as content:
        while len(packed) <= limit and (chunk := content.read(1 << 16)):
            packed += compressor.compress(chunk)
    packed += compressor.flush()
    return packed if len(packed) <= limit else None


def deploy_script(
    build: Build, embedded: EmbeddedFiles | None = None, *, needs_secrets: bool = True
) -> str:
    embedded = embedded or pack_files(build)
    location, target = build.location, build.settings
    name = location.name(_INSTALLER)

    def call(step: str, subject: str, content: str) -> str:
        return f"CALL {name}('{step}', {string(subject)},\n{content})"

    return script(
        comment(_HEADER.format(project=build.project, location=location)),
        *([_upload_notice(build, embedded)] if embedded.left_out else []),
        *([f"USE ROLE {identifier(target.role)}"] if target.role else []),
        *([f"USE WAREHOUSE {identifier(target.warehouse)}"] if target.warehouse else []),
        f"USE SCHEMA {location}",
        _create_installer(build, name),
        call("check", str(location), string(json.dumps(_to_check(build, embedded, needs_secrets)))),
        *(store.create for store in build.stores),
        *(call("put", _address(build, file), _base64(packed)) for file, packed in embedded.carried),
        comment(_SUPERSEDING),
        *(call("supersede", str(location), _base64(each)) for each in _packed_routines(build)),
        *(routine.create for routine in build.routines.values()),
        *([build.checker.create] if build.checker else []),
        *(each for graph in build.graphs.values() for each in offline_statements(graph)),
        f"DROP PROCEDURE {name}(VARCHAR, VARCHAR, VARCHAR)",
    )


def _base64(packed: bytes) -> str:
    return f"'{base64.encodebytes(packed).decode()}'"


def _packed_routines(build: Build) -> Iterator[bytes]:
    """In groups that each fit in a statement."""
    groups: list[list[object]] = []
    room = 0
    for routine in build.routines.values():
        if len(routine.create) > room:
            groups.append([])
            room = MAX_CARRIED_FILE_BYTES
        groups[-1].append((routine.kind, routine.name, routine.argument_types, routine.create))
        room -= len(routine.create)
    for group in groups:
        yield zlib.compress(json.dumps({"project": build.project, "routines": group}).encode())


def _address(build: Build, file: BuildFile) -> str:
    return f"@{build.location.name(file.stage)}/{file.path}"


def _to_check(build: Build, embedded: EmbeddedFiles, needs_secrets: bool) -> dict[str, object]:
    routines = build.routines.values()
    tasks = [task.name for graph in build.graphs.values() for task in graph.tasks]
    objects = {
        "stage": [store.name for store in build.stores if store.kind == "stage"],
        "table": [store.name for store in build.stores if store.kind == "table"],
        "view": [store.name for store in build.stores if store.kind == "view"],
        "user procedure": [build.checker.name] if build.checker else [],
        "task": [*tasks, *map(record_name, build.graphs)],
        "stream": [stream.name for stream in build.streams],
        "code bundle": [bundle.name for bundle in build.bundles],
    }
    return {
        "project": build.project,
        "routines": [(r.kind, r.name, r.argument_types, r.required) for r in routines],
        "objects": objects,
        "stream_digests": {stream.name: stream.mark.digest for stream in build.streams},
        "secrets": [own_name(secret.full_name) for secret in build.own_secrets if needs_secrets],
        "unpushed": UNPUSHED,
        "large_files": {
            f"{file.stage}/{file.path}": f"LIST {string(_address(build, file))}"
            for file in embedded.left_out
        },
    }


def _upload_notice(build: Build, embedded: EmbeddedFiles) -> str:
    lines = ["These files of the build are too large to travel in this script. Upload them first,"]
    lines += ["uncompressed, with snow stage copy --overwrite or in Snowsight:"]
    lines += [
        f"  {file.stage}/{file.path} as {_address(build, file)}" for file in embedded.left_out
    ]
    return comment("\n".join(lines))


def _create_installer(build: Build, name: str) -> str:
    parameters = "STEP VARCHAR, SUBJECT VARCHAR, CONTENT VARCHAR"
    return python_routine(
        f"CREATE OR REPLACE TEMPORARY PROCEDURE {name}({parameters})\nRETURNS VARCHAR",
        python_clauses(build.settings, ["snowflake-snowpark-python"]) | {"HANDLER": "'install'"},
        f"\n{carried_source(marks, names, signatures, installer)}",
        "CALLER",
    )
