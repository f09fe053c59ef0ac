"""Writes blocks of Snowflake Scripting."""

from collections.abc import Mapping, Sequence

from snoweaver.compiler.sql import string

TEXT_VARIABLE = "VARCHAR DEFAULT NULL"


def lines(statements: Sequence[str], depth: int = 1) -> str:
    """Only first lines are indented, as a later one may lie inside a string."""
    return "".join(f"{'  ' * depth}{statement};\n" for statement in statements)


def if_then(condition: str, statements: Sequence[str], depth: int = 1) -> str:
    return f"IF ({condition}) THEN\n{lines(statements, depth + 1)}{'  ' * depth}END IF"


def block(variables: Mapping[str, str], statements: Sequence[str]) -> str:
    """Wrapped in EXECUTE IMMEDIATE, since clients split a bare BEGIN ... END at its semicolons."""
    declarations = lines([f"{name} {kind}" for name, kind in variables.items()])
    declared = f"DECLARE\n{declarations}" if variables else ""
    text = f"\n{declared}BEGIN\n{lines(statements)}END;\n"
    return f"EXECUTE IMMEDIATE {string(text) if '$$' in text else f'$${text}$$'}"
