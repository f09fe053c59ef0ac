"""The columns of a table or a view, from what DuckDB and the catalog each know of them."""

from dataclasses import dataclass

from snoweaver.local.core.context import Context
from snoweaver.local.syntax.names import Name
from snoweaver.local.syntax.types import SqlType, parse_type, type_name

DEFAULT_LENGTH = 16_777_216


@dataclass(frozen=True)
class StoredColumn:
    name: str
    type_text: str  # as DESCRIBE spells it, with the sizes that a definition may leave out
    nullable: bool = True
    default: str | None = None  # in DuckDB's SQL
    length: int | None = None  # the most characters that a text column holds, if it says

    @property
    def type(self) -> SqlType:
        return parse_type(self.type_text)


def columns_of(context: Context, name: Name) -> list[StoredColumn]:
    if view := context.catalog.get("VIEW", name):
        return [StoredColumn(column, _sized(type_)) for column, type_ in view.properties["columns"]]
    entry = context.catalog.get("TABLE", name)
    properties = entry.properties if entry else {}
    described = context.duck(f"DESCRIBE {context.connection.locate(name).quoted}")
    columns = []
    for column, duck_type, nullable, _, default, _ in described:
        length = properties.get("text_lengths", {}).get(column)
        declared = properties.get("declared_types", {}).get(column)
        type_text = declared or _sized(type_name(duck_type), length)
        columns.append(StoredColumn(column, type_text, nullable == "YES", default, length))
    return columns


def _sized(type_: str, length: int | None = None) -> str:
    if type_ == "VARCHAR":
        return f"VARCHAR({length or DEFAULT_LENGTH})"
    if type_ == "BINARY":
        return f"BINARY({DEFAULT_LENGTH // 2})"
    return f"{type_}(9)" if type_.startswith("TIME") else type_
