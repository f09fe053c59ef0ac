"""Puts a query over its change log in the place of each stream that a statement reads."""

from collections.abc import Mapping

from sqlglot import Expr, exp

from snoweaver.local.core.context import Context
from snoweaver.local.errors import compilation_error
from snoweaver.local.sql import trees
from snoweaver.local.sql.column_properties import ColumnProperties
from snoweaver.local.sql.functions.offsets import as_dropped
from snoweaver.local.streams.changes import EVENT, POSITION, STATEMENT, ChangeStream
from snoweaver.local.streams.net_changes import ACTION, IS_UPDATE, ROW_ID, net_changes
from snoweaver.local.streams.visibility import visible
from snoweaver.local.syntax.names import Name


def stream_uses(
    tree: Expr, streams: Mapping[Name, ChangeStream]
) -> list[tuple[exp.Table, ChangeStream]]:
    tables = ((table, trees.name_of(table)) for table in tree.find_all(exp.Table))
    return [(table, streams[name]) for table, name in tables if name in streams]


def expand_streams(context: Context, tree: Expr, streams: Mapping[Name, ChangeStream]) -> None:
    for table, stream in stream_uses(tree, streams):
        if not trees.is_source(table):
            raise compilation_error(f"Object '{stream.name}' is a stream, which can only be read.")
        stream.require_fresh(context)
        trees.replace_source(table, trees.subquery(_changes(context, stream), table.name))


def _changes(context: Context, stream: ChangeStream) -> Expr:
    seen = visible(context, stream)
    dropped = ColumnProperties.of(context, stream.table).offsets_dropped
    names = stream.columns(context)
    if context.state.timezone != "UTC":  # The log would read them in the session's zone.
        dropped = dict.fromkeys(dropped, True)
    columns = [as_dropped(name) if dropped.get(name) else trees.column(name) for name in names]
    if not stream.append_only and context.duck(
        f"SELECT 1 FROM {stream.log.quoted} WHERE {seen} AND {EVENT} <> 'INSERT' LIMIT 1"
    ):
        columns += map(trees.column, (ACTION, IS_UPDATE, ROW_ID))
        return trees.select(columns, trees.table(net_changes(context, stream, seen)))
    row_id = f"""sha1('{stream.id}:' || "{STATEMENT}" || ':' || "{POSITION}")"""
    values = {
        ACTION: exp.Literal.string("INSERT"),
        IS_UPDATE: exp.false(),
        ROW_ID: trees.duck(row_id),
    }
    metadata = (trees.aliased(value, name) for name, value in values.items())
    return trees.select([*columns, *metadata], trees.table(stream.log), [trees.duck(seen)])
