"""Hands each statement to the part of the engine that serves it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

from snoweaver.local.core.context import Context
from snoweaver.local.core.registry import STATEMENTS
from snoweaver.local.errors import EngineError, compilation_error
from snoweaver.local.result import Column, Result
from snoweaver.local.statements.transactions import transaction_for
from snoweaver.local.syntax.reader import Creation, Reader
from snoweaver.local.syntax.tokens import Kind

# Importing a module registers what it serves.
_PARTS = {
    "statements": ("control", "parameters", "containers", "tables"),
    "routines": ("ddl", "listing", "procedures"),
    "security": ("integrations", "network_rules", "secrets"),
    "stages": ("definitions", "file_commands", "named_formats"),
    "copy": ("registration",),
    "streams": ("definitions",),
    "tasks": ("account", "ddl", "execute", "functions", "history", "listing", "notifications"),
    "bundles": ("definitions", "execute"),
    "scripting": ("statements",),
}
_READ_ONLY = ("SHOW", "DESCRIBE", "DESC", "LIST", "LS")
_LONGEST_PHRASE = 5


def execute(context: Context, sql: str, params: Sequence[Any]) -> Result:
    with _running(context):
        reader = Reader(sql, params)
        if reader.done:
            raise compilation_error("Empty SQL statement.", 900)
        with transaction_for(context, reader) as within:
            context.state.last_result = result = _dispatch(within, reader)
        return result


def describe(context: Context, sql: str, params: Sequence[Any]) -> Sequence[Column]:
    from snoweaver.local.plain_statements import describe_query
    from snoweaver.local.routines.procedures import describe_call

    with _running(context):
        reader = Reader(sql, params)
        if any(map(reader.at, _READ_ONLY)):
            return _dispatch(context, reader).columns
        if reader.accept("CALL"):
            return describe_call(context, reader)
        if any(map(reader.at, ("SELECT", "WITH", "("))):
            return describe_query(context, reader)
        return Result.status().columns


@contextmanager
def _running(context: Context) -> Iterator[None]:
    _load_parts()
    with context.engine.hold():
        context.check_interrupt()
        try:
            yield
        except RecursionError:
            raise EngineError("The statement is nested too deeply.") from None


@cache
def _load_parts() -> None:
    for package, modules in _PARTS.items():
        for module in modules:
            import_module(f"snoweaver.local.{package}.{module}")


def _dispatch(context: Context, reader: Reader) -> Result:
    words = [reader.next().value] if reader.peek().kind is Kind.WORD else []
    if words == ["DESC"]:
        words = ["DESCRIBE"]
    elif words == ["CREATE"]:
        reader.creation = _read_modifiers(context, reader)
    elif words == ["SHOW"]:
        reader.accept("TERSE")
    after_verb = reader.position
    while words and len(words) < _LONGEST_PHRASE and reader.peek().kind is Kind.WORD:
        words.append(reader.word())
    for length in range(len(words), 0, -1):
        for handler in STATEMENTS.get(" ".join(words[:length]), ()):
            reader.position = after_verb + length - 1
            if words[0] == "CREATE":
                _read_if_not_exists(reader)
            if (result := handler(context, reader)) is not None:
                return result

    from snoweaver.local.plain_statements import run_plain

    reader.position = 0
    return run_plain(context, reader)


def _read_modifiers(context: Context, reader: Reader) -> Creation:
    creation = Creation(bool(reader.accept("OR REPLACE")), bool(reader.accept("OR ALTER")))
    while word := reader.accept(
        "TEMPORARY", "TEMP", "VOLATILE", "LOCAL", "GLOBAL", "SECURE", "TRANSIENT"
    ):
        creation.temporary |= word in ("TEMPORARY", "TEMP", "VOLATILE")
        creation.secure |= word == "SECURE"
    if creation.temporary and context.owner_rights:
        raise EngineError(
            "Unsupported statement type 'temporary object': "
            "an owner's rights procedure cannot create named temporary objects.",
            90236,
        )
    return creation


def _read_if_not_exists(reader: Reader) -> None:
    creation = reader.creation
    creation.if_not_exists = bool(reader.accept("IF NOT EXISTS"))
    if creation.if_not_exists and (creation.replace or creation.alter):
        raise compilation_error("options IF NOT EXISTS and OR REPLACE are incompatible.", 1420)
