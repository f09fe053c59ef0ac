"""Rows on their way to a table, as gzipped CSV files on a stage that readers cannot see.

One statement then reads any number of them. Owner's rights allow no named temporary table, and
binds would take a statement for each megabyte.
"""

import gzip
import io
import itertools
import uuid
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from ..quoting import sql_string
from ..run import Run

STAGE = "JOB_SPOOL"
# An empty cell is NULL, and `""` is empty text. A backslash means nothing.
FILE_FORMAT = (
    "(TYPE = CSV COMPRESSION = GZIP FIELD_OPTIONALLY_ENCLOSED_BY = '\"' "
    "ESCAPE_UNENCLOSED_FIELD = NONE NULL_IF = () EMPTY_FIELD_AS_NULL = TRUE)"
)
# A file is uploaded at this compressed size, which bounds a run's memory.
FILE_BYTES = 8 << 20
# Rows up to this size go as one bind, which spares most calls an upload and a purge. Snowflake
# cannot retry a statement that passes 1 MB with its binds.
BIND_BYTES = 800_000
# Handing a smaller block to the compressor's thread would cost more than it saves.
BLOCK_BYTES = 100_000


def quoted_cell(content: bytes) -> bytes:
    return b'"' + content.replace(b'"', b'""') + b'"'


class SpoolStage:
    """One run's files. Names start with the month, so that a later run can purge abandoned ones."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._name = f"{run.definition['schema']}.{STAGE}"
        self._prefix = f"month{run.start_time.month:02}-{uuid.uuid4().hex}"
        self._numbers = itertools.count(1)
        self._used = False
        # zlib needs no interpreter lock, so it works while the next page is read.
        self.compressor = ThreadPoolExecutor(1, "snoweaver-gzip")

    def new_prefix(self) -> str:
        return f"@{self._name}/{self._prefix}-{next(self._numbers)}-"

    def put(self, location: str, content: io.BytesIO) -> None:
        if self._run.definition["test_call"]:
            return
        self._used = True
        content.seek(0)
        self._run.session.file.put_stream(
            content, location, auto_compress=False, source_compression="GZIP", overwrite=True
        )

    def purge(self) -> None:
        """Owner's rights allow no REMOVE. So a COPY skips every line, and purges the files."""
        self.compressor.shutdown()
        if not self._used:
            return
        month = self._run.clock.now().month
        past = [f"month{(month + step) % 12 + 1:02}-" for step in range(1, 10)]
        # The rows are safe by now, and a later run removes what this leaves.
        with suppress(Exception):
            self._run.database.write(
                f"COPY INTO {self._run.definition['schema']}.JOB_REJECTS "
                f"FROM {sql_string(f'@{self._name}')} "
                f"PATTERN = '.*({'|'.join([self._prefix, *past])}).*' "
                "FILE_FORMAT = (TYPE = CSV COMPRESSION = GZIP SKIP_HEADER = 2000000000) "
                "PURGE = TRUE FORCE = TRUE"
            )


class Spool:
    """The lines of one commit for one table."""

    def __init__(self, stage: SpoolStage) -> None:
        self._stage = stage
        self._prefix = stage.new_prefix()
        self._files = 0
        self._file = io.BytesIO()
        self._block = bytearray()
        self._compressing: Future[int] | None = None

    def write(self, lines: bytes) -> None:
        self._block += lines
        if len(self._block) >= BLOCK_BYTES:
            self._compress()

    def source(self) -> str:
        """Upload the rest, and give what a query selects `$1`, `$2` and so on from."""
        if self._block:
            self._compress()
        if self._file_size():
            self._upload()
        return sql_string(self._prefix)

    def _compress(self) -> None:
        if self._file_size() >= FILE_BYTES:
            self._upload()
        if not self._file_size():
            self._gzip = gzip.GzipFile("", "wb", 1, self._file, mtime=0)
        self._compressing = self._stage.compressor.submit(self._gzip.write, self._block)
        self._block = bytearray()

    def _file_size(self) -> int:
        if self._compressing:
            self._compressing.result()
        return self._file.tell()

    def _upload(self) -> None:
        self._gzip.close()
        self._stage.put(f"{self._prefix}{self._files + 1}.csv.gz", self._file)
        self._files += 1
        self._file = io.BytesIO()


class JsonLines:
    """JSON values for one statement: in a bind while they are few, and then in a spool."""

    def __init__(self, stage: SpoolStage) -> None:
        self.size = 0
        self._lines: list[bytes] = []
        self._spool = Spool(stage)

    def add(self, lines: list[bytes]) -> None:
        size = self.size + sum(map(len, lines)) + len(lines)
        if size > BIND_BYTES:
            self._spool.write(b"".join(quoted_cell(line) + b"\n" for line in self._lines + lines))
            self._lines = []
        else:
            self._lines += lines
        self.size = size

    def source(self) -> tuple[str, list[str]]:
        """What a query selects each `value` from, and its binds."""
        if self.size > BIND_BYTES:
            return f"(SELECT PARSE_JSON($1) AS value FROM {self._spool.source()})", []
        return "TABLE(FLATTEN(INPUT => PARSE_JSON(?)))", [f"[{b','.join(self._lines).decode()}]"]
