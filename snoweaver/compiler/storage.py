"""The stages and tables that every project has, and the files that go on the stages."""

import hashlib
import io
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import snoweaver.runtime
from snoweaver.compiler.marks import Mark, digest
from snoweaver.compiler.sql import Location, string
from snoweaver.runtime.definition import KEPT_DAYS
from snoweaver.runtime.sink import spool

# With server-side encryption, LIST mostly shows each file's own MD5, so a deploy can tell what
# changed without downloading it. Pre-signed URLs need it too.
_STAGE = "ENCRYPTION = (TYPE = 'SNOWFLAKE_SSE')"
_RESULTS = """(
  RUN_ID VARCHAR, JOB VARCHAR, SCOPE VARCHAR, SEQ INTEGER,
  START_TIME TIMESTAMP_TZ, END_TIME TIMESTAMP_TZ,
  ARGUMENTS VARIANT, STATUS_CODE INTEGER, HEADERS VARIANT, OUTPUT VARIANT
)"""
_STATE = "(\n  JOB VARCHAR, KEY VARCHAR, VALUE VARIANT, VERSION INTEGER, UPDATED_AT TIMESTAMP_TZ\n)"
_REJECTS = "(RUN_ID VARCHAR, JOB VARCHAR, REASON VARCHAR, RECORD VARIANT)"
_ROWS = """(
  JOB VARCHAR, KEY VARCHAR, STATUS VARCHAR, ATTEMPTS INTEGER, ERROR VARCHAR, OUTPUT VARIANT,
  RUN_ID VARCHAR, UPDATED_AT TIMESTAMP_TZ, ROW_HASH VARCHAR, VERSION INTEGER
)"""
# A row as a run starts, one as it ends, and one with no STATUS that names the job that called it.
_RUN_EVENTS = """(
  RUN_ID VARCHAR, JOB VARCHAR, STATUS VARCHAR, START_TIME TIMESTAMP_LTZ, END_TIME TIMESTAMP_LTZ,
  ARGUMENTS VARIANT, RECORDS INTEGER, REQUESTS INTEGER, RETRIES INTEGER,
  ERROR VARCHAR, SUMMARY VARIANT, CALLING_TASK VARCHAR, PIPELINE_RUN_ID VARCHAR,
  CALLING_JOB VARCHAR, CALLING_RUN_ID VARCHAR, SESSION_ID VARCHAR
)"""
_RUNS = f"""\
SELECT run.RUN_ID, run.JOB, run.STATUS, run.START_TIME, run.END_TIME, run.ARGUMENTS,
  run.RECORDS, run.REQUESTS, run.RETRIES, run.ERROR, run.SUMMARY,
  run.CALLING_TASK, run.PIPELINE_RUN_ID, caller.CALLING_JOB, caller.CALLING_RUN_ID
FROM (
  SELECT * FROM {{events}} WHERE END_TIME IS NOT NULL
  UNION ALL
  SELECT * FROM {{events}} started WHERE STATUS = 'running' AND NOT EXISTS (
    SELECT 1 FROM {{events}} ended
    WHERE ended.RUN_ID = started.RUN_ID AND ended.END_TIME IS NOT NULL
  )
) run
LEFT JOIN {{events}} caller ON caller.RUN_ID = run.RUN_ID AND caller.STATUS IS NULL
WHERE run.START_TIME >= DATEADD(DAY, -{KEPT_DAYS}, CURRENT_TIMESTAMP())"""
_STORES = [
    ("stage", "CODE", _STAGE, "The code that jobs run"),
    ("stage", "DATA", _STAGE, "The files that jobs read and write"),
    ("stage", spool.STAGE, f"FILE_FORMAT = {spool.FILE_FORMAT}", "Rows on their way to a table"),
    ("table", "RESULTS", _RESULTS, "What jobs saved"),
    ("table", "STATE", _STATE, "What jobs remember between runs"),
    ("table", "JOB_REJECTS", _REJECTS, "Records that did not fit their tables"),
    ("table", "JOB_ROWS", _ROWS, "The status of each row of a for_each job"),
    ("table", "JOB_RUN_EVENTS", _RUN_EVENTS, "The rows behind JOB_RUNS"),
]


@dataclass(frozen=True)
class StorageObject:
    """A stage, a table or a view. It is created once and never replaced, so no data is lost."""

    kind: str
    name: str
    create: str


@dataclass(frozen=True)
class BuildFile:
    stage: str
    path: str
    # Assets can be large, so they stay on disk.
    source: Path | bytes

    def open(self) -> io.BufferedIOBase:
        return io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source.open("rb")

    def checksum(self, algorithm: str) -> str:
        hasher = hashlib.new(algorithm, usedforsecurity=False)
        with self.open() as content:
            return hashlib.file_digest(content, lambda: hasher).hexdigest()


def compile_stores(project: str, location: Location) -> list[StorageObject]:
    stores = [
        StorageObject(
            kind,
            name,
            f"CREATE {kind.upper()} IF NOT EXISTS {location.name(name)} {shape}\n"
            f"COMMENT = {string(Mark(project, digest(shape)).comment(description))}",
        )
        for kind, name, shape, description in _STORES
    ]
    comment = string(Mark(project, digest(_RUNS)).comment("Each call of a procedure job"))
    query = _RUNS.format(events=location.name("JOB_RUN_EVENTS"))
    view = f"CREATE VIEW IF NOT EXISTS {location.name('JOB_RUNS')}\nCOMMENT = {comment}\nAS {query}"
    return [*stores, StorageObject("view", "JOB_RUNS", view)]


@cache
def runtime_archive() -> BuildFile:
    """The runtime as a zip that is the same on every machine.

    Its package is named by its hash, so routines of different versions never share modules.
    """
    root = Path(snoweaver.runtime.__file__).parent
    paths = {path.relative_to(root).as_posix(): path for path in root.rglob("*.py")}
    sources = {name: paths[name].read_text("utf-8") for name in sorted(paths)}
    package = f"snoweaver_runtime_{digest(*sources, *sources.values())}"
    content = io.BytesIO()
    # Stored, since compressors differ between machines.
    with zipfile.ZipFile(content, "w", zipfile.ZIP_STORED) as archive:
        for name, source in sources.items():
            entry = zipfile.ZipInfo(f"{package}/{name}")
            entry.create_system = 3
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, source)
    return BuildFile("CODE", f"{package}.zip", content.getvalue())
