"""Statements that write: they add to their table's streams, and consume those that they read."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from sqlglot import Expr, exp

from snoweaver.local.core.context import Context
from snoweaver.local.core.signals import signal_change
from snoweaver.local.errors import unsupported
from snoweaver.local.result import Result
from snoweaver.local.sql import trees
from snoweaver.local.streams.changes import ChangeStream, all_streams
from snoweaver.local.streams.queries import stream_uses
from snoweaver.local.streams.visibility import consume, visible
from snoweaver.local.syntax.names import Name

RunStatement = Callable[[Expr], Result]


def run_with_streams(context: Context, tree: Expr, run: RunStatement) -> Result:
    target, streams = _target(tree), all_streams(context)
    if target is None or not streams:
        return run(tree)
    stored_as = context.connection.locate(target)
    on_target = [stream for stream in streams.values() if stream.table == stored_as]
    if isinstance(tree, exp.Alter):
        return _alter(context, tree, run, [s for s in on_target if not s.is_stale(context)])
    # DuckDB lets a transaction write to only one database, and to temporary tables.
    temporary = target in context.connection.temporary_tables or tree.find(exp.TemporaryProperty)
    for _, stream in stream_uses(tree, streams):
        if stream.table.database != target.database and not temporary:
            raise unsupported("consuming a stream into another database than its table's")
    with context.writing() as transaction, consuming(context, tree):
        # Fix what the transaction sees before it writes, so that it does not see its own changes.
        for stream in on_target if transaction.scope is not context.connection else ():
            if not stream.is_stale(context):
                visible(context, stream)
        if on_target:
            transaction.after_commit.append(lambda: signal_change(context.engine.directory))
        return run(tree)


@contextmanager
def consuming(context: Context, tree: Expr) -> Iterator[None]:
    """Consumes the streams that the tree reads, in one transaction with the block."""
    read = {stream.name: stream for _, stream in stream_uses(tree, all_streams(context))}
    with ExitStack() as transaction:
        for name in sorted(read):
            # A second consumer waits here, and then finds the changes gone.
            transaction.enter_context(context.writing(name))
        yield
        for stream in read.values():
            consume(context, stream)


def _target(tree: Expr) -> Name | None:
    if isinstance(tree, exp.TruncateTable):
        return trees.name_of(tree.expressions[0])
    if not isinstance(
        tree, exp.Insert | exp.Update | exp.Delete | exp.Merge | exp.Create | exp.Alter
    ):
        return None
    table = trees.target_of(tree)
    return trees.name_of(table) if isinstance(table, exp.Table) else None


def _alter(context: Context, tree: Expr, run: RunStatement, streams: list[ChangeStream]) -> Result:
    """DuckDB alters no table that has triggers, so they are dropped and made again."""
    if not streams:
        return run(tree)
    rename = tree.find(exp.AlterRename)
    with context.writing(streams[0].table):
        for stream in streams:
            stream.detach(context)
        result = run(tree)
        for stream in streams:
            if rename:
                stream = stream.follow_rename(context, trees.name_of(rename.this))
            else:
                stream.follow_columns(context)
            stream.attach(context)
    return result
