"""Reads a query's rows a batch at a time, however many there are."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from sqlglot import exp

from snoweaver.local.copy.writers import Row
from snoweaver.local.core.context import Context
from snoweaver.local.errors import compilation_error
from snoweaver.local.result import Column, Result
from snoweaver.local.rewriting import rewritten
from snoweaver.local.sql.calls import lowering
from snoweaver.local.sql.calls.plan import StatementPlan
from snoweaver.local.sql.expansion import read
from snoweaver.local.sql.translation import Translated
from snoweaver.local.streams.writing import consuming
from snoweaver.local.syntax.reader import Fragment, Reader
from snoweaver.local.syntax.types import columns_from_duck, result_from_duck

_BATCH_ROWS = 10_000


@contextmanager
def streamed(context: Context, query: Fragment) -> Iterator[tuple[list[Column], Iterator[Row]]]:
    """A stream that the query reads is consumed when the block ends well."""
    with StatementPlan(context) as plan:
        tree = read(plan, context, Reader(query.text, query.params))
        if not isinstance(tree, exp.Query):
            raise compilation_error("COPY INTO a stage takes a table or a query.")
        with consuming(context, tree):
            translated = plan.translate(lowering.lower(plan, rewritten(context, tree)))
            columns = plan.describe(translated)
            yield columns_from_duck(columns), _rows(plan, translated, columns)


def _rows(plan: StatementPlan, query: Translated, columns: list[Column]) -> Iterator[Row]:
    """The rows wait in a scratch table, which DuckDB moves to disk when it grows large."""
    scratch = plan.scratch([Column(f"_{n}", column.type) for n, column in enumerate(columns)])
    plan.run_steps()
    plan.run(query, f"INSERT INTO {scratch.quoted} ")
    for start in count(0, _BATCH_ROWS):
        plan.context.check_interrupt()
        batch = plan.context.duck(f"FROM {scratch.quoted} LIMIT {_BATCH_ROWS} OFFSET {start}")
        yield from result_from_duck(Result(columns, batch)).rows
        if len(batch) < _BATCH_ROWS:
            return
