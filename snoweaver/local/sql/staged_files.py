"""SELECT $1, $2 FROM @stage, for the CSV formats that DuckDB reads as Snowflake does."""

import os
import zlib
from contextlib import suppress
from glob import escape
from itertools import groupby

from sqlglot import exp

from snoweaver.local.core.context import Context
from snoweaver.local.errors import unsupported
from snoweaver.local.result import Column
from snoweaver.local.sql import trees
from snoweaver.local.sql.calls.plan import StatementPlan
from snoweaver.local.sql.functions.conversions import UNCHECKED
from snoweaver.local.stages.compression import detect_file
from snoweaver.local.stages.formats import FileFormat
from snoweaver.local.stages.locations import locate
from snoweaver.local.stages.named_formats import resolve_format
from snoweaver.local.stages.storage import StoredFile
from snoweaver.local.syntax.names import duck_literal

_REQUIRED = {
    "RECORD_DELIMITER": "\n",
    "ESCAPE": "",
    "ESCAPE_UNENCLOSED_FIELD": "",
    "NULL_IF": [],
    "EMPTY_FIELD_AS_NULL": True,
    "TRIM_SPACE": False,
    "PARSE_HEADER": False,
}
_LEAST_LINE_BYTES, _MOST_LINE_BYTES = 2_000_000, 300_000_000
_SHORT_LINE_BYTES, _SAMPLE_BYTES = 400, 100_000
# With more copies than this, DuckDB would merge the small batches into full ones again.
_MOST_COPIES = 30


def is_staged(table: exp.Table) -> bool:
    return isinstance(table.this, exp.Literal | exp.Var) and table.name.startswith("@")


def read_staged(plan: StatementPlan, context: Context, source: exp.Table) -> exp.Table:
    """A view of the files' fields, which each `$n` of the query then names."""
    location = locate(context, source.name)
    csv = resolve_format(context, source.text("format") or location.file_format)
    select = source.find_ancestor(exp.Select)
    if not _is_readable(csv) or select is None or select.is_star or _has_metadata(select):
        raise unsupported("this query on staged files", "Load them with COPY INTO first.")
    names = [f"${number + 1}" for number in range(_name_fields(select))]
    files = location.files(source.text("pattern") or None)
    queries = [
        _query(list(alike), compression, csv, names)
        for compression, alike in groupby(files, lambda file: detect_file(file.content))
    ]
    if not queries:
        return trees.table(plan.scratch([Column(name, "VARCHAR") for name in names]))
    return trees.table(plan.scratch_view(" UNION ALL ".join(queries)))


def _query(files: list[StoredFile], compression: str, csv: FileFormat, names: list[str]) -> str:
    if compression not in ("GZIP", "NONE"):
        raise unsupported(f"a query on a {compression} file", "Load it with COPY INTO first.")
    paths = ", ".join(duck_literal(escape(str(file.content))) for file in files)
    columns = ", ".join(f"'{name}': 'VARCHAR'" for name in names)
    quote = duck_literal(csv["FIELD_OPTIONALLY_ENCLOSED_BY"])
    # DuckDB sets this much memory aside.
    largest = max(_content_size(file, compression) for file in files)
    line_bytes = min(largest, _MOST_LINE_BYTES) + _LEAST_LINE_BYTES
    rows = (
        f"FROM read_csv([{paths}], columns = {{{columns}}}, "
        f"delim = {duck_literal(csv['FIELD_DELIMITER'])}, quote = {quote}, escape = {quote}, "
        f"skip = {csv['SKIP_HEADER']}, compression = '{compression}', header = false, "
        "auto_detect = false, null_padding = true, strict_mode = false, parallel = false, "
        f"allow_quoted_nulls = false, max_line_size = {line_bytes}, "
        f"buffer_size = {line_bytes}, hive_partitioning = false)"
    )
    return _in_small_batches(rows, _usual_line_bytes(files[0], compression))


def _in_small_batches(rows: str, line_bytes: int) -> str:
    """DuckDB works on 2,048 rows at once, and reading JSON takes fifty times their size.

    No setting lowers that number. So each row is repeated and the copies are then filtered out,
    which leaves fewer rows in each batch.
    """
    copies = min(line_bytes // _SHORT_LINE_BYTES, _MOST_COPIES)
    if copies < 2:
        return rows
    repeated = f"SELECT *, unnest(range({copies})) AS _copy {rows}"
    return f"SELECT * EXCLUDE (_copy) FROM ({repeated}) WHERE _copy = 0"


def _usual_line_bytes(file: StoredFile, compression: str) -> int:
    with file.content.open("rb") as stream:
        start = stream.read(_SAMPLE_BYTES)
    if compression == "GZIP":
        with suppress(zlib.error):  # DuckDB will report it.
            start = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(start, _SAMPLE_BYTES)
    return len(start) // (start.count(b"\n") + 1)


def _content_size(file: StoredFile, compression: str) -> int:
    if compression != "GZIP":
        return file.size
    with file.content.open("rb") as stream:
        stream.seek(-4, os.SEEK_END)
        return int.from_bytes(stream.read(), "little")


def _is_readable(csv: FileFormat) -> bool:
    is_plain = all(csv[key] == value for key, value in _REQUIRED.items())
    return csv.type == "CSV" and is_plain and csv.codec == "utf-8"


def _has_metadata(select: exp.Select) -> bool:
    return any(column.name.startswith("METADATA$") for column in select.find_all(exp.Column))


def _name_fields(select: exp.Select) -> int:
    """Turns each `$n` into a column's name, and gives the highest n."""
    width = 1
    for field in list(select.find_all(exp.Parameter)):
        if field.name.isdigit() and field.find_ancestor(exp.Select) is select:
            width, name = max(width, int(field.name)), f"${int(field.name)}"
            column = field.parent if isinstance(field.parent, exp.Column) else field
            named = trees.column(name, column.text("table"))
            # Jobs load their rows this way, and the check would triple the cost of each cast.
            named.meta[UNCHECKED] = True
            column.replace(named)
    return width
