"""Writes names and values into SQL, so that they stay names and values."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from snoweaver.project import Project
from snoweaver.project.sql_names import RESERVED_WORDS, FullName, full_name, stored_parts
from snoweaver.project.sql_names import stored_name as stored_name
from snoweaver.runtime import quoting
from snoweaver.runtime.values import dumps_variant, to_text

# How each instance of a job is called.
CALL_FORMS = {
    "procedure": "CALL {}",
    "function": "SELECT {}",
    "table_function": "SELECT * FROM TABLE({})",
}

# The Snowflake CLI expands `&name` and `<% name %>`, and drops `{# this #}`, even inside quotes.
CLI_TEMPLATE_MARK = r"&|(?<=<)%|(?<=\{)#"
# Escaped: those characters, quotes and backslashes, and `$$`, which would end a body.
_NEEDS_ESCAPE = re.compile(rf"['\\\x00-\x1f\x7f]|(?<=\$)\$|{CLI_TEMPLATE_MARK}")
_ESCAPES = {"'": "''", "\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"}


def quoted(stored: str) -> str:
    """The reverse of `stored_name`."""
    if quoting.UNQUOTED_NAME.fullmatch(stored) and stored not in RESERVED_WORDS:
        return stored
    return quoting.quoted(stored)


def identifier(written: str) -> str:
    """A name from a project file: folded to upper case unless it stands in double quotes."""
    return quoted(stored_name(written))


def name_parts(written: str) -> list[str]:
    return [quoted(part) for part in stored_parts(written)]


def qualified(name: FullName) -> str:
    return ".".join(map(quoted, name))


def own_name(written: str) -> str:
    """The last part of a qualified name, as Snowflake stores it."""
    return stored_parts(written)[-1]


def string(text: str) -> str:
    escaped = _NEEDS_ESCAPE.sub(lambda m: _ESCAPES.get(m[0], f"\\x{ord(m[0]):02x}"), text)
    return f"'{escaped}'"


def literal(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool | int | float | Decimal):
        return to_text(value).upper()
    if isinstance(value, dict | list):
        kind = "OBJECT" if isinstance(value, dict) else "ARRAY"
        return f"PARSE_JSON({string(dumps_variant(value))})::{kind}"
    return string(value)


@dataclass(frozen=True)
class Location:
    """A project's schema. Both parts stand as SQL would write them."""

    database: str
    schema: str

    def __str__(self) -> str:
        return f"{identifier(self.database)}.{identifier(self.schema)}"

    def name(self, written: str) -> str:
        """The full name of an object. One that is qualified already keeps its own parts."""
        return qualified(full_name(written, self.database, self.schema))

    def table_function(self, name: str, arguments: str) -> str:
        """A call of a table function in the database's INFORMATION_SCHEMA."""
        return f"TABLE({identifier(self.database)}.INFORMATION_SCHEMA.{name}({arguments}))"


def location_of(project: Project) -> Location:
    return Location(project.target.database, project.target.schema_name)


def schema_of(name: str) -> str:
    return ".".join(name_parts(name)[:2])


def create_schema(schema: str) -> list[str]:
    """With its database. Creating either moves the session there."""
    return [
        f"CREATE DATABASE IF NOT EXISTS {name_parts(schema)[0]}",
        f"CREATE SCHEMA IF NOT EXISTS {schema}",
    ]
