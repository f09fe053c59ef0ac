"""The Python inside a routine: its job as data, and the few lines that hand it to the runtime."""

import inspect
import re
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from snoweaver.compiler.routines.definitions import gives_many
from snoweaver.compiler.sql import CLI_TEMPLATE_MARK
from snoweaver.project.models import Job, SshJob, WebJob
from snoweaver.runtime.definition import Definition

# Enough rows to keep every thread busy, and few enough that a batch ends in time when each
# request takes 20 seconds.
ROWS_PER_THREAD = 8
RATE_LIMITED_BATCH_SECONDS = 60

_LINE_WIDTH = 100
# `$$` would end the body.
_NEEDS_ESCAPE = re.compile(rf"(?<=\$)\$|{CLI_TEMPLATE_MARK}")
_OWN_IMPORT = re.compile(r"^from snoweaver\S* import (?:\([^)]*\)|.*)\n", re.MULTILINE)

_BODY = """
{notes}
from decimal import Decimal

from {package}.handlers import Handler

job = Handler({definition})


{entry}
"""
_PROCEDURE = """\
def handler({arguments}):
    return job.call({arguments})"""
_FUNCTION = """\
def handler({arguments}):
    return job.value({arguments})"""
_TABLE_FUNCTION = """\
class handler:
    def process({method_arguments}):
        yield from job.rows({arguments})"""
_BATCHED_FUNCTION = """\
import pandas


def handler(batch):
    return job.batch_values(batch)


handler._sf_vectorized_input = pandas.DataFrame
handler._sf_max_batch_size = {size}"""
_BATCHED_TABLE_FUNCTION = """\
import pandas


class handler:
    def process(self, batch):
        return job.batch_rows(batch)


handler.process._sf_vectorized_input = pandas.DataFrame
handler.process._sf_max_batch_size = {size}"""


def batch_size(job: Job) -> int | None:
    """The most rows that a job takes at once, or None when it runs a row at a time."""
    if not isinstance(job, WebJob | SshJob) or job.instance == "procedure":
        return None
    if not job.variables or job.concurrency == 1 or gives_many(job):
        return None
    size = job.concurrency * ROWS_PER_THREAD
    if isinstance(job, WebJob):
        if job.poll:
            return None
        if limit := job.rate_limit:
            size = min(size, int(RATE_LIMITED_BATCH_SECONDS * limit.count / limit.seconds))
    return job.batch_size or size or None


def entry_point(job: Job) -> str:
    """Arguments are numbered, because a variable may be named like a Python keyword."""
    arguments = [f"argument{number}" for number in range(1, len(job.variables) + 1)]
    if job.instance == "procedure":
        return _PROCEDURE.format(arguments=", ".join(["session", *arguments]))
    is_table = job.instance == "table_function"
    if size := batch_size(job):
        return (_BATCHED_TABLE_FUNCTION if is_table else _BATCHED_FUNCTION).format(size=size)
    return (_TABLE_FUNCTION if is_table else _FUNCTION).format(
        arguments=", ".join(arguments), method_arguments=", ".join(["self", *arguments])
    )


def write_body(
    definition: Definition, package: str, entry: str, notes: Mapping[str, str | None]
) -> str:
    """`notes` repeat the routine's clauses, so that a diff of two bodies shows every change."""
    body = _BODY.format(
        notes="\n".join(
            f"# {label}: {value if value.isprintable() else repr(value)}"
            for label, value in notes.items()
            if value
        ),
        package=package,
        definition=_python(definition, ""),
        entry=entry,
    )
    return escaped(body)


def escaped(python: str) -> str:
    """Hides characters that SQL or its clients act on. Each must lie inside a Python string."""
    return _NEEDS_ESCAPE.sub(lambda match: f"\\x{ord(match[0]):02x}", python)


def carried_source(*modules: ModuleType) -> str:
    """Our own modules as one source text, for a routine that does not import the runtime."""
    return _OWN_IMPORT.sub("", "\n\n".join(map(inspect.getsource, modules)))


def _python(value: Any, indent: str) -> str:
    """A literal with one key or one line of text on each line, as a diff reads best."""
    inner = indent + "    "
    if isinstance(value, str):
        lines = [repr(line) for line in str(value).splitlines(keepends=True)]
        if len(lines) < 2:
            return lines[0] if lines else "''"
        return "(\n" + "".join(f"{inner}{line}\n" for line in lines) + f"{indent})"
    if isinstance(value, dict):
        brackets = "{}"
        items = [f"{str(key)!r}: {_python(item, inner)}" for key, item in value.items()]
    elif isinstance(value, list | tuple):
        brackets = "[]"
        items = [_python(item, inner) for item in value]
    else:
        return repr(value)
    flat = ", ".join(items)
    if "\n" in flat or len(inner) + len(flat) > _LINE_WIDTH:
        flat = "\n" + "".join(f"{inner}{item},\n" for item in items) + indent
    return f"{brackets[0]}{flat}{brackets[1]}"
