"""Splits users' SQL into statements. The values that templates printed stay apart from the text.

It reads only quotes, comments, brackets and words, and leaves the grammar to the target.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal

from snoweaver.sql_lexer import BLANK, lexer

# The token of a lookup.
UNKNOWN = "?"

_TOKEN = lexer(slot=r"\0\d+\0")
_SLOT = re.compile(r"\0(\d+)\0")
_TRANSACTION_WORDS = ("TRANSACTION", "WORK", "NAME")
# In a block, a statement can start after one of these words.
_OPENERS = ("BEGIN", "THEN", "ELSE", "DO", "LOOP", "REPEAT")
# Inside one of these statements, RETURN is only a name.
_OTHER_STATEMENTS = ("SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "CREATE", "LET")


class SqlMistake(Exception):
    def __init__(self, line: int, cause: str, remedy: str) -> None:
        self.line, self.cause, self.remedy = line, cause, remedy


@dataclass(frozen=True)
class Value:
    value: Any
    # The quote that the author opened around it, if any.
    inside: str = ""


@dataclass(frozen=True)
class ObjectName:
    written: str


@dataclass(frozen=True)
class Lookup:
    """Something that is known only while the pipeline or the job runs."""

    function: Literal["output_of", "config", "error", "_vars"]
    key: str = ""
    line: int = field(default=1, compare=False)

    @property
    def written(self) -> str:
        return f"_vars.{self.key}" if self.function == "_vars" else f"{self.function}()"


Slot = Value | ObjectName | Lookup


@dataclass
class Sql:
    """A statement or an expression, without its comments."""

    line: int
    parts: list[str | Slot] = field(default_factory=list)
    # Words in upper case, signs and quoted text.
    tokens: list[str] = field(default_factory=list)
    # For each token, the index of its first part.
    starts: list[int] = field(default_factory=list)

    @property
    def lookups(self) -> list[Lookup]:
        return [part for part in self.parts if isinstance(part, Lookup)]

    @property
    def verb(self) -> str:
        return next((token for token in self.tokens if token != "("), "")

    @property
    def opens_block(self) -> bool:
        """Whether a block of Snowflake Scripting starts here."""
        if self.verb == "BEGIN":
            return len(self.tokens) > 1 and self.tokens[1] not in _TRANSACTION_WORDS
        return self.verb == "DECLARE"

    def split_at_return(self) -> "tuple[Sql, Sql] | None":
        """What stands before a RETURN statement, such as `IF (x) THEN`, and the value after it."""
        depth = 0
        for index, token in enumerate(self.tokens):
            depth += (token == "(") - (token == ")")
            if depth == 0 and token in _OTHER_STATEMENTS:
                break
            if (
                depth == 0
                and token == "RETURN"
                and (not index or self.tokens[index - 1] in _OPENERS)
            ):
                start, end = self.starts[index], self.starts[index] + 1
                before = Sql(self.line, self.parts[:start])
                return before, Sql(self.line, self.parts[end:], self.tokens[index + 1 :])
        return None

    def called_functions(self) -> list[str]:
        pairs = pairwise(self.tokens)
        return [word for word, following in pairs if following == "(" and word[0].isalpha()]

    def polled_streams(self) -> list[str]:
        triples = zip(self.tokens, self.tokens[2:], strict=False)
        return [name.strip("'") for word, name in triples if word == "SYSTEM$STREAM_HAS_DATA"]


def slot(index: int) -> str:
    """What stands in rendered text for a template's value. NUL has no other place in SQL."""
    return f"\0{index}\0"


def split_statements(text: str, slots: Sequence[Slot]) -> list[Sql]:
    statements = [Sql(1)]
    line = 1
    for match in _TOKEN.finditer(text):
        kind, token, current = match.lastgroup, match[0], statements[-1]
        if kind == "unclosed":
            cause = f"The {match[kind]} that opens here is never closed."
            raise SqlMistake(line, cause, "Close it.")
        if token == ";":
            statements.append(Sql(line))
        elif kind in BLANK:
            if current.parts:
                current.parts.append(" " if kind == "comment" else token)
        else:
            if not current.parts:
                current.line = line
            parts = list(_parts(token, kind == "slot", slots, line))
            current.starts.append(len(current.parts))
            current.parts += parts
            shown = "".join(map(_as_read, parts))
            current.tokens.append(shown if kind in ("string", "quoted") else shown.upper())
        line += token.count("\n")
    return [_finished(statement) for statement in statements if statement.parts]


def _parts(token: str, bare: bool, slots: Sequence[Slot], line: int) -> Iterator[str | Slot]:
    pieces = _SLOT.split(token)
    for before, index in zip(pieces[::2], pieces[1::2], strict=False):
        found = slots[int(index)]
        if not bare:
            found = _inside_quotes(found, token[0], before, line)
        elif isinstance(found, Lookup):
            found = Lookup(found.function, found.key, line)
        yield from (before, found)
    yield pieces[-1]


def _inside_quotes(found: Slot, quote: str, before: str, line: int) -> Value:
    if quote == "$":
        cause = "A template's value cannot stand between $$ and $$, where it could not be quoted."
        raise SqlMistake(line, cause, "Use single quotes, or write the block without $$.")
    if isinstance(found, Lookup):
        cause = f"{found.written} is a SQL expression, so it cannot stand inside quotes."
        raise SqlMistake(line, cause, "Join it to the text with ||.")
    value = found.written if isinstance(found, ObjectName) else found.value
    if value is None:
        cause = "A value that is null cannot stand inside quotes."
        raise SqlMistake(line, cause, "Remove the quotes, or give the variable a value.")
    if quote == "'" and (len(before) - len(before.rstrip("\\"))) % 2:
        raise SqlMistake(line, "A backslash stands right before a template's value.", "Double it.")
    return Value(value, quote)


def _as_read(part: str | Slot) -> str:
    if isinstance(part, Value):
        return str(part.value) if part.inside else f"'{part.value}'"
    if isinstance(part, ObjectName):
        return part.written.rpartition(".")[2] or "."
    return UNKNOWN if isinstance(part, Lookup) else part


def _finished(statement: Sql) -> Sql:
    while isinstance(last := statement.parts[-1], str) and not last.strip():
        statement.parts.pop()
    depth = 0
    for token in statement.tokens:
        depth += (token == "(") - (token == ")")
        if depth < 0:
            break
    if depth:
        cause = f"This SQL has a {'(' if depth > 0 else ')'} with no partner."
        raise SqlMistake(statement.line, cause, "Match its brackets.")
    return statement
