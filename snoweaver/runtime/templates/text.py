"""Text that remembers who wrote each part of it.

Any plain `str` in a template is a value. Only `Composed` can carry the author's own text, so an
operation that knows nothing of this module yields a value, which is the safe outcome.
"""

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from jinja2 import Undefined

from ..errors import JobError
from ..values import to_text
from .limits import MAX_ITEMS, check_items, check_length, check_time, hold


class TextOrigin(Enum):
    WRITTEN = auto()  # the template's own text, outside {{ }}
    QUOTED = auto()  # a string literal in an expression
    RAW = auto()  # a value after `| raw`
    TRUSTED = auto()  # from _proj or _auth
    VALUE = auto()
    # Values that a filter has changed. `Piece.value` holds what they were before.
    JSON = auto()
    JSON_ESCAPED = auto()
    URL_ENCODED = auto()
    QUERY_STRING = auto()
    XML_ESCAPED = auto()
    INDENTED = auto()
    MIXED = auto()  # the author's text and values, which can no longer be told apart


class Piece(NamedTuple):
    text: str
    origin: TextOrigin
    value: Any = ""
    null: bool = False  # It is NULL, or was made from text that held one.

    @property
    def content(self) -> str:
        """The text to escape. For a value that `indent` has changed, that is the original."""
        return self.value if self.origin is TextOrigin.INDENTED else self.text


class Composed(str):
    """A string with its parts. Each expression printed into it is one part, and may nest."""

    parts: "tuple[Part, ...]"

    @cached_property
    def has_written(self) -> bool:
        return any(
            piece.origin is TextOrigin.WRITTEN and piece.text for piece in leaves(self.parts)
        )

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


Part = Piece | Composed
# Never escaped, wherever they land.
VERBATIM = (TextOrigin.WRITTEN, TextOrigin.RAW)
AUTHORED = (TextOrigin.WRITTEN, TextOrigin.QUOTED)


def compose(parts: Iterable[Part], text: str | None = None) -> Composed:
    parts = tuple(parts)
    composed = Composed(text_of(parts) if text is None else text)
    composed.parts = parts
    return composed


def marked(text: str, origin: TextOrigin, value: Any = None, null: bool = False) -> Composed:
    return compose([Piece(text, origin, text if value is None else value, null)], text)


def text_of(parts: Iterable[Part]) -> str:
    texts = [part.text if isinstance(part, Piece) else part for part in parts]
    check_length(sum(map(len, texts)))
    return "".join(texts)


def printed(value: Any) -> Part:
    """What `{{ value }}` adds to the output."""
    kind = type(value)
    if kind is str:
        return Piece(value, TextOrigin.VALUE, value)
    if kind is Composed:
        return value  # type: ignore[no-any-return]
    if kind is Undefined:  # An inline `if` that has no `else`. Unknown names are a subclass.
        return Piece("", TextOrigin.WRITTEN)
    if isinstance(value, Iterator):
        value = list(value)
    if isinstance(value, list | tuple | dict):
        check_items(_count_items(value))
    return Piece(str(to_text(value)), TextOrigin.VALUE, value, value is None)


def output(value: Any) -> Part:
    part = printed(value)
    hold(len(part.text if isinstance(part, Piece) else part))
    return part


def _count_items(data: Any) -> int:
    """Counts repeats too: an array that holds one array many times prints far beyond its size."""
    count, level = 0, [data]
    while level and (count := count + sum(map(len, level))) <= MAX_ITEMS:
        check_time()
        items = chain.from_iterable(x.values() if isinstance(x, dict) else x for x in level)
        level = [item for item in items if isinstance(item, list | tuple | dict)]
    return count


def concatenate(operands: Iterable[Any]) -> Composed:
    """Join values as `~` does."""
    items = [printed(operand) for operand in operands]
    # A literal that is joined to a macro's output counts as that macro's own text.
    written = any(isinstance(item, Composed) and item.has_written for item in items)
    parts: list[Part] = []
    for item in items:
        if isinstance(item, Piece):
            parts.append(item)
        elif written and not item.has_written:
            parts += [relabel(part, TextOrigin.QUOTED, TextOrigin.WRITTEN) for part in item.parts]
        else:
            parts += item.parts
        check_items(len(parts))
    composed = compose(parts, text_of(items))
    composed.has_written = written
    return composed


def relabel(part: Part, old: TextOrigin, new: TextOrigin) -> Part:
    return part._replace(origin=new) if isinstance(part, Piece) and part.origin is old else part


def leaves(parts: Iterable[Part]) -> Iterator[Piece]:
    for part in parts:
        if isinstance(part, Piece):
            yield part
        else:
            check_time()
            yield from leaves(part.parts)


def has_authored(text: Composed) -> bool:
    return any(piece.origin in AUTHORED and piece.text.strip() for piece in leaves(text.parts))


def holds_null(value: Any) -> bool:
    if isinstance(value, Composed):
        return any(piece.null for piece in leaves(value.parts))
    if not isinstance(value, dict | list | tuple):
        return False
    check_time()
    return any(map(holds_null, value.values() if isinstance(value, dict) else value))


def refuse_null(parts: Sequence[Part]) -> None:
    for part in parts:
        if isinstance(part, Composed):
            check_time()
            refuse_null(part.parts)
        elif part.null:
            raise JobError(
                "a value is NULL and cannot be written as text; "
                "test it with {% if %}, or give a fallback with `| default('...', true)`"
            )
