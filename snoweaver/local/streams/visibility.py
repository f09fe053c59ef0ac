"""The changes that a transaction sees: the same ones each time it reads the stream."""

from dataclasses import dataclass, field
from uuid import uuid4

from snoweaver.local.core.context import Context
from snoweaver.local.streams.changes import CONSUMER, STATEMENT, ChangeStream


@dataclass
class _StreamSnapshot:
    consumer: str = field(default_factory=lambda: uuid4().hex)
    last_statement: dict[str, int] = field(default_factory=dict)


def visible(context: Context, stream: ChangeStream) -> str:
    """A DuckDB condition for the log's visible rows. It stays the same within a transaction."""
    snapshot = _snapshot(context)
    if stream.id not in snapshot.last_statement:
        ((last,),) = context.duck(f"SELECT coalesce(max({STATEMENT}), 0) FROM {stream.log.quoted}")
        snapshot.last_statement[stream.id] = last
    return (
        f'"{STATEMENT}" <= {snapshot.last_statement[stream.id]} '
        f"""AND coalesce("{CONSUMER}", '{snapshot.consumer}') = '{snapshot.consumer}'"""
    )


def consume(context: Context, stream: ChangeStream) -> None:
    """Takes the visible changes out of the stream, if the open transaction commits."""
    log, seen, consumer = stream.log.quoted, visible(context, stream), _snapshot(context).consumer
    transaction = context.connection.transaction
    if transaction and transaction.scope is context.connection:
        # The transaction ends with this statement, so nothing can read the changes again.
        context.duck(f"DELETE FROM {log} WHERE ({seen}) OR {CONSUMER} IS NOT NULL")
    else:
        context.duck(f"DELETE FROM {log} WHERE {CONSUMER} <> '{consumer}'")
        context.duck(f"UPDATE {log} SET {CONSUMER} = '{consumer}' WHERE {seen}")


def _snapshot(context: Context) -> _StreamSnapshot:
    transaction = context.connection.transaction
    if transaction is None:
        return _StreamSnapshot()
    values, key = context.engine.values, f"streams.visibility.{id(transaction)}"
    if key not in values:
        values[key] = _StreamSnapshot()
        for callbacks in (transaction.after_commit, transaction.after_rollback):
            callbacks.insert(0, lambda: values.pop(key))
    snapshot: _StreamSnapshot = values[key]
    return snapshot
