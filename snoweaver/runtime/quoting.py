"""Names and text as SQL writes them."""

import re

# A stored name that SQL can write without quotes, unless it is a reserved word.
UNQUOTED_NAME = re.compile(r"[A-Z_][A-Z0-9_$]*")


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name


def sql_string(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
