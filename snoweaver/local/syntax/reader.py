"""A cursor over one statement's tokens, for the statements that the engine parses itself."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeVar

from snoweaver.local.errors import EngineError, compilation_error, mistake_or_gap, or_a_gap
from snoweaver.local.syntax.names import MAX_IDENTIFIER_LENGTH, RESERVED, identifier
from snoweaver.local.syntax.tokens import Kind, Token, syntax_error, tokenize

T = TypeVar("T")

_NESTING = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


class Bare(str):
    """An option's value that was written as a name, not in single quotes."""

    @property
    def parts(self) -> list[str]:
        return parse_name(self)


@dataclass(frozen=True)
class Fragment:
    """A stretch of a statement, with the binds that fall inside it."""

    text: str
    params: Sequence[Any] = ()


@dataclass
class Creation:
    """What stood between CREATE and the kind of object, and IF NOT EXISTS after it."""

    replace: bool = False
    alter: bool = False
    temporary: bool = False
    secure: bool = False
    if_not_exists: bool = False


class Reader:
    def __init__(self, sql: str, params: Sequence[Any] = ()) -> None:
        self.sql = sql
        self.params = params
        self.tokens = tokenize(sql)
        while len(self.tokens) > 1 and self.tokens[-2][:2] == (Kind.SYMBOL, ";"):
            del self.tokens[-2]
        self.position = 0
        self.creation = Creation()

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[min(self.position + ahead, len(self.tokens) - 1)]

    def next(self) -> Token:
        token = self.peek()
        if token.kind is Kind.END:
            raise self.unexpected()
        self.position += 1
        return token

    @property
    def done(self) -> bool:
        return self.peek().kind is Kind.END

    def at(self, phrase: str) -> bool:
        """Whether these keywords and symbols, separated by spaces, come next."""
        return all(
            (token := self.peek(ahead)).value == word and token.kind in (Kind.WORD, Kind.SYMBOL)
            for ahead, word in enumerate(phrase.split())
        )

    def accept(self, *phrases: str) -> str | None:
        """Consumes and returns the first of the phrases that comes next."""
        for phrase in phrases:
            if self.at(phrase):
                self.position += len(phrase.split())
                return phrase
        return None

    def expect(self, *phrases: str) -> str:
        if phrase := self.accept(*phrases):
            return phrase
        raise self.unexpected(" or ".join(phrases))

    def end(self) -> None:
        if not self.done:
            raise self.unexpected()

    def unexpected(self, wanted: str = "") -> EngineError:
        token = self.peek()
        found = f"'{self.sql[token.start : token.end][:60]}'"
        if token.kind is Kind.END:
            found = "end of statement"
        elif token.kind is Kind.STRING:
            found = "string"  # It may be a secret's value.
        hint = f", expected {wanted}" if wanted else ""
        error = syntax_error(self.sql, token.start, f"unexpected {found}{hint}")
        # It may be a clause that the engine has not heard of.
        may_be_gap = self.position and token.kind is not Kind.END and "reserved" not in wanted
        return or_a_gap(error) if may_be_gap else error

    def word(self) -> str:
        if self.peek().kind is not Kind.WORD:
            raise self.unexpected("a keyword")
        return self.next().value

    def identifier(self) -> str:
        kind, value, *_ = self.peek()
        if kind is Kind.WORD and value in RESERVED:
            raise self.unexpected("a name (a reserved word needs double quotes)")
        if not (kind is Kind.QUOTED or (kind is Kind.WORD and value.isascii())):
            raise self.unexpected("a name")
        if not 0 < len(value) <= MAX_IDENTIFIER_LENGTH:
            raise compilation_error(f"A name has 1 to {MAX_IDENTIFIER_LENGTH} characters.")
        return self.next().value

    def name(self) -> list[str]:
        """The parts of a dotted name, or of IDENTIFIER('...')."""
        if self.accept("IDENTIFIER ("):
            parts = parse_name(self.string())
            self.expect(")")
            return parts
        parts = [self.identifier()]
        while self.accept("."):
            parts.append("PUBLIC" if self.at(".") else self.identifier())
        return parts

    def string(self) -> str:
        """A string literal, or a bind that holds text."""
        token = self.peek()
        if token.kind is Kind.STRING:
            return self.next().value
        if token.kind is Kind.BIND and isinstance(bound := self.bound(token), str):
            self.next()
            return bound
        raise self.unexpected("a string")

    def integer(self) -> int:
        token = self.peek()
        if token.kind is not Kind.NUMBER or not token.value.isdigit():
            raise self.unexpected("a whole number")
        return int(self.next().value)

    def location(self) -> str:
        """A stage location or file URL, bare or in single quotes."""
        return self.next().value if self.peek().kind is Kind.LOCATION else self.string()

    def bound(self, token: Token) -> Any:
        if int(token.value) >= len(self.params):
            raise compilation_error("Bind variable ? not set.", 2049)
        return self.params[int(token.value)]

    def items(self, read: Callable[[], T]) -> list[T]:
        """A list in parentheses, separated by commas."""
        self.expect("(")
        if self.accept(")"):
            return []
        items = [read()]
        while self.expect(",", ")") == ",":
            items.append(read())
        return items

    def separated(self, read: Callable[[], T]) -> list[T]:
        """One or more items, separated by commas."""
        items = [read()]
        while self.accept(","):
            items.append(read())
        return items

    def value(self) -> Any:
        """An option's value: text, a number, a boolean, None, a Bare name, a list or a dict."""
        token = self.peek()
        if token.kind in (Kind.STRING, Kind.LOCATION):
            return self.next().value
        if token.kind is Kind.BIND:
            return self.bound(self.next())
        if token.kind is Kind.NUMBER:
            return int(self.next().value) if token.value.isdigit() else Decimal(self.next().value)
        if self.at("-") and self.peek(1).kind is Kind.NUMBER:
            self.next()
            return -self.value()
        if self.at("("):
            return self._pairs() if self.peek(2).value == "=" else self.items(self.value)
        if word := self.accept("TRUE", "FALSE", "NULL", "ALL"):
            return {"TRUE": True, "FALSE": False, "NULL": None, "ALL": Bare("ALL")}[word]
        return Bare(".".join(map(identifier, self.name())))

    def _pairs(self) -> dict[str, Any]:
        self.expect("(")
        pairs = {}
        while not self.accept(")"):
            key = self.string() if self.peek().kind is Kind.STRING else self.word()
            if key in pairs:
                raise compilation_error(f"duplicate property '{key}'.")
            self.expect("=")
            pairs[key] = self.value()
            self.accept(",")
        return pairs

    def options(self, allowed: Collection[str] | None = None) -> dict[str, Any]:
        """A run of KEY = value pairs, with or without commas between them."""
        options = {}
        while self.peek().kind is Kind.WORD and self.peek(1)[:2] == (Kind.SYMBOL, "="):
            key = self.word()
            if allowed is not None and key not in allowed:
                raise mistake_or_gap(f"invalid property '{key}'.", 1420)
            if key in options:
                raise compilation_error(f"duplicate property '{key}'.")
            self.expect("=")
            options[key] = self.value()
            if key == "COMMENT" and not isinstance(options[key], str | None):
                raise compilation_error("invalid value for property 'COMMENT': use a string.", 1422)
            self.accept(",")
        return options

    def final_options(self, allowed: Collection[str] | None = None) -> dict[str, Any]:
        """The options that end the statement."""
        options = self.options(allowed)
        self.end()
        return options

    def until(self, *stops: str) -> Fragment:
        """Consumes up to one of the phrases outside brackets, a closing bracket, or the end."""
        first, depth = self.position, 0
        while not self.done and (depth or not any(map(self.at, stops))):
            if self.peek().kind is Kind.SYMBOL:
                depth += _NESTING.get(self.peek().value, 0)
            if depth < 0:
                break
            self.position += 1
        return self.since(first)

    def rest(self) -> Fragment:
        first, self.position = self.position, len(self.tokens) - 1
        return self.since(first)

    def since(self, first: int) -> Fragment:
        """The text from the token at position `first` to the last one consumed."""
        tokens = self.tokens[first : self.position]
        if not tokens:
            raise self.unexpected()
        params = [self.bound(token) for token in tokens if token.kind is Kind.BIND]
        return Fragment(self.sql[tokens[0].start : tokens[-1].end], params)

    def words(self) -> Iterator[str]:
        """Every unquoted word of the statement."""
        return (token.value for token in self.tokens if token.kind is Kind.WORD)


def parse_name(text: str) -> list[str]:
    reader = Reader(text)
    parts = reader.name()
    reader.end()
    return parts
