"""What the catalog keeps of a table's columns, because DuckDB does not."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Self

from sqlglot import Expr, exp

from snoweaver.local.core.context import Context
from snoweaver.local.sql import kinds, trees
from snoweaver.local.syntax.names import Name

_TIME_TYPES = {
    kinds.TIME: "TIME",
    kinds.NTZ: "TIMESTAMP_NTZ",
    kinds.LTZ: "TIMESTAMP_LTZ",
    kinds.TZ_INSTANT: "TIMESTAMP_TZ",
}


@dataclass
class ColumnProperties:
    """Each field is stored under its own name in the table's entry, and is keyed by column."""

    text_lengths: dict[str, int] = field(default_factory=dict)
    # Types that share their DuckDB type with another, as DESCRIBE spells them.
    declared_types: dict[str, str] = field(default_factory=dict)
    # Every TIMESTAMP_TZ column. True once it has been given a value with an offset other than 0.
    offsets_dropped: dict[str, bool] = field(default_factory=dict)
    column_comments: dict[str, str] = field(default_factory=dict)
    column_keys: dict[str, str] = field(default_factory=dict)  # PRIMARY or UNIQUE

    @classmethod
    def of(cls, context: Context, table: Name) -> Self:
        entry = context.catalog.get("TABLE", table)
        stored = entry.properties if entry else {}
        return cls(*(dict(stored.get(known.name, {})) for known in fields(cls)))

    def save(self, context: Context, table: Name) -> None:
        if entry := context.catalog.get("TABLE", table):
            context.catalog.put(replace(entry, properties=entry.properties | vars(self)))

    def add(self, column: exp.ColumnDef) -> None:
        if comment := column.find(exp.CommentColumnConstraint):
            self.column_comments[column.name] = comment.name
        if key := column.find(exp.PrimaryKeyColumnConstraint, exp.UniqueColumnConstraint):
            is_unique = isinstance(key, exp.UniqueColumnConstraint)
            self.column_keys[column.name] = "UNIQUE" if is_unique else "PRIMARY"
        if column.kind:
            self.set_type(column.name, column.kind)

    def add_table_keys(self, definition: Expr) -> None:
        """Adds the keys that stand apart from their columns, as PRIMARY KEY (a, b) does."""
        for key in definition.find_all(exp.PrimaryKey, exp.UniqueColumnConstraint):
            kind = "PRIMARY" if isinstance(key, exp.PrimaryKey) else "UNIQUE"
            self.column_keys |= {name.name: kind for name in key.find_all(exp.Identifier)}

    def set_type(self, column: str, type_: exp.DataType) -> None:
        self.text_lengths.pop(column, None)
        kind = kinds.of_type(type_)
        if type_.is_type("OBJECT", "ARRAY"):
            self.declared_types[column] = type_.this.name
        elif kind in _TIME_TYPES:
            digits = type_.expressions[0].name if type_.expressions else 9
            self.declared_types[column] = f"{_TIME_TYPES[kind]}({digits})"
        else:
            self.declared_types.pop(column, None)
        if kind == kinds.TEXT and (length := kinds.length_of(type_)):
            self.text_lengths[column] = length
        elif kind == kinds.TZ_INSTANT:
            self.offsets_dropped.setdefault(column, False)


def of_new_table(context: Context, create: Expr, selected: Iterable[str]) -> ColumnProperties:
    """`selected` are the TIMESTAMP_TZ columns of the statement's query, if it has one."""
    if source := create.args.get("clone") or create.find(exp.LikeProperty):
        properties = ColumnProperties.of(context, trees.name_of(source.this))
        if isinstance(source, exp.LikeProperty):
            properties.offsets_dropped = dict.fromkeys(properties.offsets_dropped, False)
        return properties
    properties = ColumnProperties(offsets_dropped=dict.fromkeys(selected, False))
    for column in create.this.find_all(exp.ColumnDef):
        properties.add(column)
    properties.add_table_keys(create.this)
    return properties


def follow_alteration(context: Context, table: Name, alter: Expr, existing: set[str]) -> None:
    """`existing` are the columns that the table had, which ADD COLUMN IF NOT EXISTS leaves."""
    properties = ColumnProperties.of(context, table)
    for action in alter.args["actions"]:
        if isinstance(action, exp.RenameColumn):
            for by_column in vars(properties).values():
                if action.this.name in by_column:
                    by_column[action.args["to"].name] = by_column.pop(action.this.name)
        elif isinstance(action, exp.Drop):
            for by_column in vars(properties).values():
                for dropped in action.find_all(exp.Column):
                    by_column.pop(dropped.name, None)
        elif isinstance(action, exp.AlterColumn) and action.args.get("comment"):
            properties.column_comments[action.name] = action.text("comment")
        elif isinstance(action, exp.AlterColumn) and action.args.get("dtype"):
            properties.set_type(action.name, action.args["dtype"])
        for column in action.find_all(exp.ColumnDef):
            if column.name not in existing:
                properties.add(column)
    properties.add_table_keys(alter)
    properties.save(context, table)


def record_dropped_offsets(context: Context, table: Name, columns: Iterable[str]) -> None:
    properties = ColumnProperties.of(context, table)
    if new := {name: True for name in columns if not properties.offsets_dropped.get(name)}:
        properties.offsets_dropped |= new
        properties.save(context, table)
