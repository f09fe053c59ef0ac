"""What DuckDB does not keep of a column: its comment, key, exact type, and a time's offset."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from sqlglot import Expr, exp

from snoweaver.local.core.context import Context
from snoweaver.local.sql import kinds, trees
from snoweaver.local.syntax.names import Name

_LENGTHS = "text_lengths"
# Types that share their DuckDB type with another, as DESCRIBE spells them.
_TYPES = "declared_types"
_COMMENTS = "column_comments"
_KEYS = "column_keys"  # PRIMARY or UNIQUE
# False for a TIMESTAMP_TZ column until an offset is dropped on the way into it.
_OFFSETS = "offsets_dropped"
_TIMES = {
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMPNTZ", "DATETIME"), "TIMESTAMP_NTZ"),
    **{"TIME": "TIME", "TIMESTAMPTZ": "TIMESTAMP_TZ", "TIMESTAMPLTZ": "TIMESTAMP_LTZ"},
}

Notes = dict[str, dict[str, Any]]


def text_lengths(context: Context, table: Name) -> dict[str, int]:
    return _notes(context, table)[_LENGTHS]


def declared_types(context: Context, table: Name) -> dict[str, str]:
    return _notes(context, table)[_TYPES]


def offsets_dropped(context: Context, table: Name) -> dict[str, bool]:
    """The table's TIMESTAMP_TZ columns."""
    return _notes(context, table)[_OFFSETS]


def note_dropped_offsets(context: Context, table: Name, columns: Iterable[str]) -> None:
    known = offsets_dropped(context, table)
    if new := {name: True for name in columns if not known.get(name)}:
        _save(context, table, {_OFFSETS: known | new})


def declared(context: Context, create: Expr, selected: Iterable[str]) -> Notes:
    """A new table's notes. `selected` are the TIMESTAMP_TZ columns of its query."""
    if source := create.args.get("clone") or create.find(exp.LikeProperty):
        notes = _notes(context, trees.name_of(source.this))
        if isinstance(source, exp.LikeProperty):
            notes[_OFFSETS] = dict.fromkeys(notes[_OFFSETS], False)
        return notes
    notes = _of(create.this.find_all(exp.ColumnDef))
    notes[_OFFSETS] |= dict.fromkeys(selected, False)
    notes[_KEYS] |= _listed_keys(create.this)
    return notes


def follow_alteration(context: Context, table: Name, alter: Expr, existing: set[str]) -> None:
    """`existing` are the columns that the table had, which ADD COLUMN IF NOT EXISTS leaves."""
    notes = _notes(context, table)
    for action in alter.args["actions"]:
        for key, noted in notes.items():
            if isinstance(action, exp.RenameColumn):
                if action.this.name in noted:
                    noted[action.args["to"].name] = noted.pop(action.this.name)
            elif isinstance(action, exp.Drop):
                for column in action.find_all(exp.Column):
                    noted.pop(column.name, None)
            elif isinstance(action, exp.AlterColumn) and action.args.get("comment"):
                if key == _COMMENTS:
                    noted[action.name] = action.text("comment")
            elif isinstance(action, exp.AlterColumn) and action.args.get("dtype"):
                if key in (_LENGTHS, _TYPES):
                    noted.pop(action.name, None)
                    noted |= _of([action])[key]
            else:
                added = (c for c in action.find_all(exp.ColumnDef) if c.name not in existing)
                noted |= _of(added)[key]
    notes[_KEYS] |= _listed_keys(alter)
    _save(context, table, notes)


def _listed_keys(definition: Expr) -> dict[str, str]:
    return {
        name.name: "PRIMARY" if isinstance(key, exp.PrimaryKey) else "UNIQUE"
        for key in definition.find_all(exp.PrimaryKey, exp.UniqueColumnConstraint)
        for name in key.find_all(exp.Identifier)
    }


def _notes(context: Context, table: Name) -> Notes:
    entry = context.catalog.get("TABLE", table)
    return {
        key: dict(entry.properties.get(key, {})) if entry else {}
        for key in (_LENGTHS, _TYPES, _OFFSETS, _COMMENTS, _KEYS)
    }


def _save(context: Context, table: Name, notes: Notes) -> None:
    if entry := context.catalog.get("TABLE", table):
        context.catalog.put(replace(entry, properties=entry.properties | notes))


def _of(columns: Iterable[Expr]) -> Notes:
    notes: Notes = {_LENGTHS: {}, _TYPES: {}, _OFFSETS: {}, _COMMENTS: {}, _KEYS: {}}
    for column in columns:
        if comment := column.find(exp.CommentColumnConstraint):
            notes[_COMMENTS][column.name] = comment.name
        if key := column.find(exp.PrimaryKeyColumnConstraint, exp.UniqueColumnConstraint):
            is_unique = isinstance(key, exp.UniqueColumnConstraint)
            notes[_KEYS][column.name] = "UNIQUE" if is_unique else "PRIMARY"
        kind = column.args.get("kind") or column.args.get("dtype")
        if kind and kind.is_type("OBJECT", "ARRAY"):
            notes[_TYPES][column.name] = kind.this.name
        elif kind and (base := _TIMES.get(kind.this.name)):
            digits = kind.expressions[0].name if kind.expressions else 9
            notes[_TYPES][column.name] = f"{base}({digits})"
        if kind and kind.is_type(*exp.DataType.TEXT_TYPES):
            if length := kinds.length_of(kind):
                notes[_LENGTHS][column.name] = length
        elif kind and kind.this is exp.DataType.Type.TIMESTAMPTZ:
            notes[_OFFSETS][column.name] = False
    return notes
