"""String operations that keep track of what the author wrote."""

import re
from collections.abc import Callable, Iterable, Mapping
from string import Formatter
from typing import Any

from jinja2.filters import do_indent

from ..values import to_text
from .limits import check_format
from .text import (
    AUTHORED,
    Composed,
    Part,
    Piece,
    TextOrigin,
    compose,
    concatenate,
    has_authored,
    holds_null,
    leaves,
    marked,
    printed,
    relabel,
)

_KEEPS_ORIGIN = (*AUTHORED, TextOrigin.RAW, TextOrigin.TRUSTED)
_PERCENT_FIELD = re.compile(r"(%(?:\([^)]*\))?[-+ #0]*\d*(?:\.\d+)?[a-zA-Z%])")

Edit = Callable[[Piece, int], Iterable[Part]]


def derived(result: Any, source: Any) -> Any:
    """Marks the result of an operation that tracks no origins: a value, NULL if its source was."""
    if type(result) is not str:
        return result
    null = holds_null(source)
    if isinstance(source, Composed) and has_authored(source) and not _is_authored(source):
        return marked(result, TextOrigin.MIXED, null=null)
    return marked(result, TextOrigin.VALUE, null=True) if null else result


def _edited(text: Composed, edit: Edit, expected: str) -> str:
    """Edit each piece, given its offset. If that does not give `expected`, origins are lost."""
    offset = 0

    def visit(composed: Composed) -> Composed:
        nonlocal offset
        parts: list[Part] = []
        for part in composed.parts:
            if isinstance(part, Composed):
                parts.append(visit(part))
            else:
                parts += edit(part, offset)
                offset += len(part.text)
        return compose(parts)

    result = visit(text)
    return result if result == expected else derived(expected, text)


def _with_text(piece: Piece, text: str) -> Piece:
    if text == piece.text:
        return piece
    origin = (
        piece.origin if piece.origin in (*_KEEPS_ORIGIN, TextOrigin.MIXED) else TextOrigin.VALUE
    )
    return Piece(text, origin, text, piece.null)


def _cut(text: Composed, start: int, end: int, keep_values: bool = False) -> str:
    def edit(piece: Piece, offset: int) -> list[Part]:
        kept = piece.text[max(start - offset, 0) : max(end - offset, 0)]
        # An empty value is kept, since it may be NULL or stand for a whole path segment.
        stays = piece.origin not in AUTHORED and (keep_values or not piece.text)
        return [_with_text(piece, kept)] if kept or stays else []

    return _edited(text, edit, text[start:end])


def sliced(text: Composed, span: slice) -> Any:
    start, end, step = span.indices(len(text))
    if step != 1:
        return derived(text[span], text)
    match text.parts:
        case [Piece(origin=TextOrigin.JSON, value=str()) as piece] if span == slice(1, -1):
            return marked(text[span], TextOrigin.JSON_ESCAPED, piece.value, piece.null)
    return _cut(text, start, end)


def strip(text: Composed, chars: str | None = None) -> str:
    if len(text.strip(chars)) == len(text):
        return text
    start = len(text) - len(text.lstrip(chars))
    return _cut(text, start, start + len(text.strip(chars)), keep_values=True)


def _lstrip(text: Composed, chars: str | None = None) -> str:
    return _cut(text, len(text) - len(text.lstrip(chars)), len(text), keep_values=True)


def _rstrip(text: Composed, chars: str | None = None) -> str:
    return _cut(text, 0, len(text.rstrip(chars)), keep_values=True)


def _removeprefix(text: Composed, prefix: str) -> str:
    return _cut(text, len(text) - len(text.removeprefix(prefix)), len(text), keep_values=True)


def _removesuffix(text: Composed, suffix: str) -> str:
    return _cut(text, 0, len(text.removesuffix(suffix)), keep_values=True)


def _lower(text: Composed) -> str:
    return _edited(text, lambda piece, _: [_with_text(piece, piece.text.lower())], text.lower())


def _upper(text: Composed) -> str:
    return _edited(text, lambda piece, _: [_with_text(piece, piece.text.upper())], text.upper())


def replace(text: str, old: Any, new: Any, count: int | None = None) -> Any:
    old, new_text = to_text(old), to_text(new)
    left = -1 if count is None else count
    expected = text.replace(old, new_text, left)
    if not isinstance(text, Composed) or not old:
        return derived(expected, [text, concatenate([new]) if old in text else ""])

    def edit(piece: Piece, _: int) -> Iterable[Part]:
        nonlocal left
        between = piece.text.split(old, left)
        if left > 0:
            left -= len(between) - 1
        if len(between) == 1 or piece.origin not in _KEEPS_ORIGIN:
            return [_with_text(piece, new_text.join(between))]
        # What goes into the author's text keeps its own origin.
        return join(new, [compose([_with_text(piece, run)]) for run in between]).parts

    return _edited(text, edit, expected)


def indent(text: str, width: int | str = 4, first: bool = False, blank: bool = False) -> str:
    expected = do_indent(str(text), width, first, blank)
    if not isinstance(text, Composed) or not text.has_written:
        return derived(expected, text)  # type: ignore[no-any-return]
    margin = str(width) if isinstance(width, str) else " " * width
    if margin.strip() and not _is_authored(width):
        return derived(expected, text)  # type: ignore[no-any-return]
    line_start = re.compile("\n" if blank else "\n(?=[^\n])")

    def edit(piece: Piece, offset: int) -> list[Part]:
        end = offset + len(piece.text)
        cuts = [m.end() for m in line_start.finditer(text, offset, end + 1) if m.end() <= end]
        lines = [text[a:b] for a, b in zip([offset, *cuts], [*cuts, end], strict=True)]
        if piece.origin in _KEEPS_ORIGIN or not cuts:
            return [_with_text(piece, margin.join(lines))]
        return [Piece(margin.join(lines), TextOrigin.INDENTED, piece.content, piece.null)]

    # Jinja also turns every other kind of line break into \n, which would change a value.
    result = _edited(text, edit, line_start.sub(lambda _: "\n" + margin, text))
    return concatenate([marked(margin, TextOrigin.WRITTEN), result]) if first else result


def _is_authored(value: Any) -> bool:
    return isinstance(value, Composed) and all(p.origin in AUTHORED for p in leaves(value.parts))


def join(separator: Any, items: Iterable[Any]) -> Composed:
    operands = [operand for item in items for operand in (separator, item)]
    return concatenate(operands[1:])


def percent_format(pattern: str, arguments: Any) -> Any:
    """`pattern % arguments`, field by field."""
    if isinstance(arguments, Mapping) and "%(" in pattern:
        named, listed = arguments, []
    else:
        named, listed = None, list(arguments) if isinstance(arguments, tuple) else [arguments]
    operands: list[Any] = []
    for index, token in enumerate(_PERCENT_FIELD.split(pattern)):
        if index % 2 == 0 or token == "%%":
            operands.append(_with_origin_of(pattern, "%" if index % 2 else token))
            continue
        if named is not None:
            key, _, spec = token[2:].partition(")")
            argument, token = named[key], "%" + spec
        elif listed:
            argument = listed.pop(0)
        else:
            raise TypeError("not enough arguments for the format string")
        check_format(token)
        if token == "%s" or argument is None:
            operands.append(argument)
        elif token[-1] == "f" and not isinstance(argument, float):
            # The % operator would pass an exact number through a double.
            operands.append(format(argument, token[1:] if "." in token else token[1:-1] + ".6f"))
        else:
            operands.append(token % (to_text(argument) if token[-1] == "s" else argument,))
    if listed:
        raise TypeError("too many arguments for the format string")
    return concatenate(operands)


def brace_format(
    formatter: Formatter, pattern: str, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> Any:
    """`pattern.format(...)`, field by field. The formatter guards access to attributes."""
    operands: list[Any] = []
    position = 0
    for literal, field, spec, conversion in formatter.parse(pattern):
        operands.append(_with_origin_of(pattern, literal))
        if field is None:
            continue
        if not field or field[0] in ".[":
            field, position = f"{position}{field}", position + 1
        argument = formatter.get_field(field, args, kwargs)[0]
        if argument is not None and (spec or conversion):
            argument = formatter.convert_field(argument, conversion)
            while spec and "{}" in spec:
                spec, position = spec.replace("{}", f"{{{position}}}", 1), position + 1
            check_format(spec := formatter.vformat(spec or "", args, kwargs))
            argument = format(argument, spec)
        operands.append(argument)
    return concatenate(operands)


def _with_origin_of(pattern: str, text: str) -> str:
    """Gives the text its pattern's origin, unless the pattern mixes several."""
    if isinstance(pattern, Composed):
        origins = {piece.origin for piece in leaves(pattern.parts)}
        if len(origins) == 1 and (origin := origins.pop()) in _KEEPS_ORIGIN:
            return marked(text, origin)
    return derived(text, pattern)  # type: ignore[no-any-return]


def raw(value: Any) -> Any:
    """Write a value without escaping it."""
    if value is None:
        return None
    pieces = leaves([printed(value)])
    return compose(
        p if p.origin is TextOrigin.WRITTEN else p._replace(origin=TextOrigin.RAW) for p in pieces
    )


def as_quoted(text: Composed) -> Composed:
    """The text as if its author had put it together from literals and values with `~`."""
    return compose(
        as_quoted(part)
        if isinstance(part, Composed)
        else relabel(part, TextOrigin.WRITTEN, TextOrigin.QUOTED)
        for part in text.parts
    )


METHODS: dict[str, Callable[..., Any]] = {
    "join": join,
    "lower": _lower,
    "lstrip": _lstrip,
    "removeprefix": _removeprefix,
    "removesuffix": _removesuffix,
    "replace": replace,
    "rstrip": _rstrip,
    "strip": strip,
    "upper": _upper,
}
