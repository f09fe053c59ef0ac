"""Values in JSON text."""

import re
from collections.abc import Sequence
from contextlib import suppress
from json.encoder import encode_basestring
from typing import Any

from ...errors import JobError
from ...values import dumps, loads
from ..data import plain
from ..text import AUTHORED, Composed, Part, Piece, TextOrigin, leaves, refuse_null

_QUOTE_OR_ESCAPE = re.compile(r'"|\\.?', re.DOTALL)
_SYNTAX = (*AUTHORED, TextOrigin.RAW)


def parse(parts: Sequence[Part], in_request: bool) -> Any:
    text = write(parts, in_request)
    try:
        return loads(text) if text.strip() else None
    except JobError as error:
        raise JobError(f"the rendered text is {error.cause.removeprefix('the JSON is ')}") from None


def lone(value: Any, in_request: bool) -> Any:
    """The value of a template that is one expression. Text of an object or array is parsed."""
    if isinstance(value, Composed):
        pieces = [piece for piece in leaves(value.parts) if piece.text.strip()]
        if len(pieces) == 1 and pieces[0].origin is TextOrigin.JSON:
            return parse(pieces, in_request)
        if any(piece.origin in (*AUTHORED, TextOrigin.MIXED) for piece in pieces):
            # Parsing the finished text would let a value add keys of its own.
            if not _opens_container(value):
                return plain(value, in_request)
            try:
                return parse(value.parts, in_request)
            except JobError:
                if value.has_written or value.rstrip().endswith("}"):
                    raise
                return plain(value, in_request)
    value = plain(value, in_request)
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(JobError):
            return loads(value)
    return value


def write(parts: Sequence[Part], in_request: bool) -> str:
    writer = _JsonWriter(in_request)
    writer.add(parts)
    return "".join(writer.output)


def _opens_container(text: Composed) -> bool:
    first = next((piece for piece in leaves(text.parts) if piece.text.strip()), None)
    return first is not None and first.origin in _SYNTAX and first.text.lstrip()[0] in "{["


class _JsonWriter:
    def __init__(self, in_request: bool) -> None:
        self.output: list[str] = []
        self._in_request = in_request
        self._in_string = False
        self._after_backslash = False

    def add(self, parts: Sequence[Part]) -> None:
        for part in parts:
            if isinstance(part, Composed):
                if self._in_string:
                    self._add_quoted_expression(part)
                else:
                    self.add(part.parts)
            elif part.origin in _SYNTAX:
                self._check_null(part)
                self._add_syntax(part.text)
            elif self._in_string:
                self._add_to_string(part)
            else:
                self._add_value(part)

    def _add_syntax(self, text: str) -> None:
        if text:
            start, self._after_backslash = int(self._after_backslash), False
            for token in _QUOTE_OR_ESCAPE.findall(text, start):
                self._in_string ^= token == '"'
                self._after_backslash = token == "\\"
            self.output.append(text)

    def _add_quoted_expression(self, text: Composed) -> None:
        """All that an expression prints between quotes is the string's content."""
        if _opens_container(text) and text.has_written:
            # A macro's JSON inside a JSON string: its values need both rounds of escaping.
            with suppress(JobError):
                inner = write(text.parts, self._in_request)
                loads(inner)
                self._add_to_string(Piece(inner, TextOrigin.VALUE))
                return
        for piece in leaves(text.parts):
            if self._in_string and piece.origin is not TextOrigin.RAW:
                self._add_to_string(piece)
            else:
                self.add([piece])

    def _add_to_string(self, piece: Piece) -> None:
        self._check_null(piece)
        if self._after_backslash:
            self._add_syntax("\\")
        text = piece.value if piece.origin is TextOrigin.JSON_ESCAPED else piece.content
        self.output.append(encode_basestring(text)[1:-1])

    def _add_value(self, piece: Piece) -> None:
        if piece.value is None:
            self.output.append("null")
            return
        self._check_null(piece)
        if piece.origin is TextOrigin.JSON:
            self.output.append(piece.text)
        elif piece.origin is TextOrigin.VALUE and not isinstance(piece.value, str):
            # The text, not the value, which a later `do` may have changed.
            is_container = isinstance(piece.value, dict | list)
            if is_container and self._in_request:
                plain(piece.value, in_request=True)
            self.output.append(piece.text if is_container else dumps(piece.value))
        elif piece.origin is TextOrigin.MIXED:
            raise JobError(
                "a filter has mixed values into JSON text, so they cannot be escaped; "
                "apply it to each value instead"
            )
        elif piece.content.strip():
            try:
                loads(piece.content)
            except JobError:
                raise JobError(
                    "a text value stands outside quotes, but is not one JSON value; "
                    'put it in quotes, as in "{{ value }}", or add `| tojson`'
                ) from None
            self.output.append(piece.content.removeprefix("\ufeff"))

    def _check_null(self, piece: Piece) -> None:
        if piece.null and self._in_request:
            refuse_null([piece])
