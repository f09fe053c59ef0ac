"""Values in a command for a POSIX shell."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from ...errors import JobError
from ...values import to_text
from ..text import VERBATIM, Part, Piece, TextOrigin, leaves, printed, refuse_null, text_of
from .shell_syntax import SLOT, WORD_BREAKS, ShellPosition, places

_PLAIN_WORD = re.compile(r"[A-Za-z0-9_@%+:./-]+")
_PLAIN_START = re.compile(r"(?:^|(?<!\\)[ \t\n])([\w./=:-]*)\Z")
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_KEYWORD = re.compile(
    "case|coproc|do|done|elif|else|esac|fi|for|function|if|in|select|then|time|until|while"
)
_LOOK_BACK = 80


def write(parts: Sequence[Part]) -> str:
    pieces = list(command_pieces(parts))
    if any(SLOT in piece.text for piece in pieces):
        raise JobError("a command cannot hold a NUL character")
    outline = "".join(piece.text if piece.origin in VERBATIM else SLOT for piece in pieces)
    found = places(outline)
    values = (piece for piece in pieces if piece.origin not in VERBATIM)
    output, position = [], 0
    for index, piece in zip(sorted(found), values, strict=True):
        place, prefix = found[index]
        # A `$` or backslash before a value is kept as that character.
        output.append(outline[position : index - len(prefix)] + (prefix and "\\" + prefix))
        position = index + 1
        if place is ShellPosition.BARE:
            output.append(_bare(piece, outline, index))
        else:
            output.append(_enclosed(piece, place))
    return "".join(output) + outline[position:]


def command_pieces(parts: Sequence[Part]) -> Iterator[Piece]:
    """An expression that holds no verbatim text becomes one piece, so that it is one word."""
    for part in parts:
        if isinstance(part, Piece):
            yield part
            continue
        inner = list(leaves(part.parts))
        if any(piece.origin in VERBATIM for piece in inner):
            yield from command_pieces(part.parts)
        # `{{ '-v' if loud else '' }}` adds no empty argument.
        elif part or any(piece.origin is not TextOrigin.QUOTED for piece in inner):
            yield inner[0] if len(inner) == 1 else printed("".join(p.content for p in inner))  # type: ignore[misc]


def is_array(piece: Piece) -> bool:
    return piece.origin is TextOrigin.VALUE and isinstance(piece.value, list | tuple)


def array_words(piece: Piece) -> list[str]:
    items = [printed(item) for item in piece.value]
    refuse_null(items)
    return [text_of([item]) for item in items]


def _bare(piece: Piece, outline: str, index: int) -> str:
    before, after = outline[max(index - 1, 0) : index], outline[index + 1 : index + 2]
    if is_array(piece) and before in WORD_BREAKS and after in WORD_BREAKS:
        words = array_words(piece)
        if any(SLOT in word for word in words):
            raise JobError("a command cannot hold a NUL character")
        return " ".join(map(_quote, words))
    # Needless quotes are left out, for the sake of previews and of servers with other shells.
    text = piece.content
    start = (
        _PLAIN_START.search(outline, max(index - _LOOK_BACK, 0), index)
        if after in " \t\n"
        else None
    )
    if start and _PLAIN_WORD.fullmatch(text) and not _KEYWORD.fullmatch(start[1] + text):
        return text
    return _quote(text)


def _enclosed(piece: Piece, place: ShellPosition) -> str:
    text = piece.content
    if place is ShellPosition.SINGLE:
        return text.replace("'", "'\\''")
    if place is ShellPosition.DOUBLE:
        # Stepping out of the quotes also ends a $name that stands just before.
        return f'"{_quote(text)}"'
    if place is ShellPosition.COMMENT:
        return ""
    if isinstance(piece.value, int | float | Decimal) and _NUMBER.fullmatch(to_text(piece.value)):
        return text
    raise JobError(f"a value cannot be written safely {place.value}")


def _quote(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"
