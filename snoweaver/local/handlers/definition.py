"""A routine as its CREATE statement defined it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from snoweaver.local.core.context import Context
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.syntax.names import Name
from snoweaver.local.syntax.reader import Reader
from snoweaver.local.syntax.types import SqlType, parse_type, read_signature


class RoutineParameter(NamedTuple):
    name: str
    type: SqlType
    default: str | None  # SQL


@dataclass(frozen=True)
class StoredRoutine:
    entry: CatalogEntry

    def __getitem__(self, key: str) -> Any:
        return self.entry.properties[key]

    @property
    def name(self) -> Name:
        return self.entry.name

    @property
    def is_procedure(self) -> bool:
        return self.entry.kind == "PROCEDURE"

    @property
    def language(self) -> str:
        return str(self.entry.properties.get("language", "PYTHON"))

    @property
    def is_sql(self) -> bool:
        return self.language == "SQL"

    @cached_property
    def parameters(self) -> list[RoutineParameter]:
        return [
            RoutineParameter(p["name"], parse_type(p["type"]), p["default"])
            for p in self["parameters"]
        ]

    @property
    def required(self) -> int:
        return sum(parameter["default"] is None for parameter in self["parameters"])

    @cached_property
    def columns(self) -> list[tuple[str, SqlType]] | None:
        """What a routine that returns a table calls its columns."""
        if isinstance(self["returns"], str):
            return None
        return [(name, parse_type(type_)) for name, type_ in self["returns"]]

    @cached_property
    def result_type(self) -> SqlType:
        return parse_type(self["returns"])


def read_routine(context: Context, reader: Reader, kind: str) -> StoredRoutine:
    name = context.resolve(reader.name())
    return StoredRoutine(context.catalog.require(kind, name, read_signature(reader)))
