"""Values in a URL."""

import re
from collections.abc import Sequence
from urllib.parse import quote, unquote

from ...errors import JobError
from ..text import AUTHORED, Composed, Part, Piece, TextOrigin, leaves
from .path import segments_with_values, trim

# Stands for each value while the author's text is split into the parts of a URL.
_SLOT = "\0"
_LAYOUT = re.compile(r"(?P<scheme>[^/?#]*//)?(?P<user>[^/?#]*@)?(?P<host>[^/?#]*)(?P<path>[^?#]*)")
_HOST = r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])"
_WHOLE_URL = re.compile(rf"https?://{_HOST}(?::[0-9]+)?(?:[/?#][^\x00-\x1f\\]*)?", re.IGNORECASE)
_HOST_AND_PORT = re.compile(rf"{_HOST}(?::[0-9]+)?")
_HOST_PART = re.compile(r"[\w.-]+")
_AS_WRITTEN = (*AUTHORED, TextOrigin.RAW, TextOrigin.TRUSTED)


def write(parts: Sequence[Part]) -> str:
    pieces: list[Piece] = []
    _flatten(parts, pieces)
    pieces = _accept_leading_url(trim(pieces))
    if any(_SLOT in piece.text for piece in pieces if piece.origin in _AS_WRITTEN):
        raise JobError("a URL cannot hold a NUL character")
    outline = _outline(pieces)
    layout = _LAYOUT.match(outline)
    assert layout  # Every group may be empty.
    host_start, host_end = layout.span("host")
    path_end = layout.end("path")

    output: list[str] = []
    # Each piece's share of the URL's path, and whether the piece is a value.
    path: list[tuple[str, bool]] = []
    position = 0
    for piece in pieces:
        start = position
        if piece.origin in _AS_WRITTEN:
            text = piece.text
            position += len(text)
            in_path = text[max(host_end - start, 0) : max(path_end - start, 0)]
            if text.endswith("%") and outline.startswith(_SLOT, position):
                text += "25"  # Or the value's first characters would be read as an escape.
        else:
            position += 1
            if host_start <= start < host_end:
                text = _host(piece.content, outline[host_start:start], outline[position:host_end])
            else:
                text = _encode(piece, is_query=start > path_end and outline[start - 1] != "=")
            in_path = text if host_end <= start < path_end else ""
        if in_path or (not text and host_end < start <= path_end):
            is_trusted = piece.origin is TextOrigin.TRUSTED and bool(text)
            path.append((in_path, piece.origin not in AUTHORED and not is_trusted))
        output.append(text)
    if any(unquote(segment) in (".", "..") for segment in segments_with_values(path)):
        raise JobError("a value cannot be `.` or `..` in a URL's path, as it would change the path")
    return "".join(output)


def _flatten(parts: Sequence[Part], pieces: list[Piece]) -> None:
    for part in parts:
        if not isinstance(part, Composed):
            pieces.append(part)
        elif _opens_parameter(pieces):
            # The expression is a parameter's value, so an & in one of its literals is text.
            pieces += [
                piece._replace(origin=TextOrigin.VALUE)
                if piece.origin is TextOrigin.QUOTED
                else piece
                for piece in leaves(part.parts)
            ]
        else:
            _flatten(part.parts, pieces)


def _opens_parameter(pieces: list[Piece]) -> bool:
    if not pieces or pieces[-1].origin not in _AS_WRITTEN or not pieces[-1].text.endswith("="):
        return False
    return any("?" in piece.text for piece in pieces if piece.origin in _AS_WRITTEN)


def _outline(pieces: list[Piece]) -> str:
    return "".join(piece.text if piece.origin in _AS_WRITTEN else _SLOT for piece in pieces)


def _accept_leading_url(pieces: list[Piece]) -> list[Piece]:
    """A value at the very start is a URL, or the base of one. Its host is checked later."""
    while pieces and pieces[0].origin in AUTHORED and not pieces[0].text:
        pieces = pieces[1:]
    if not pieces or pieces[0].origin in _AS_WRITTEN:
        return pieces
    url, rest = pieces[0].content.strip(), _outline(pieces[1:])
    if not (rest.startswith("://") and url.lower() in ("http", "https")):
        if not _WHOLE_URL.fullmatch(url):
            raise JobError(
                "a value at the start of a URL must begin with http:// or https:// and a host, "
                "and hold no user name, backslash or control character"
            )
        if rest and ("#" in url or ("?" in url and not rest.startswith("&"))):
            raise JobError("a value that is the base of a URL cannot hold ? or #")
    return [Piece(url, TextOrigin.RAW), *pieces[1:]]


def _host(text: str, before: str, after: str) -> str:
    ends_host = not after.strip(_SLOT) or after.startswith(":")
    if before.endswith(":") and not before.startswith("["):
        if not (text.isascii() and text.isdigit()):
            raise JobError("a value that stands for a port must be a whole number")
    elif ends_host and before.rstrip(_SLOT)[-1:] not in ("", ".", "-", ":"):
        if text:
            raise JobError(
                "a value straight after the host would change the host; put a / before it, "
                "or add `| raw` if it is a path"
            )
    elif not text:
        if before[-1:] in ("", ".") and after[:1] in ("", ".", ":"):
            raise JobError("an empty value stands for the host name, or a whole part of it")
    elif not (_HOST_PART if before or not ends_host else _HOST_AND_PORT).fullmatch(text):
        raise JobError("a value in a host name may hold only letters, digits, dots and hyphens")
    return text


def _encode(piece: Piece, is_query: bool) -> str:
    if piece.origin is TextOrigin.QUERY_STRING and is_query:
        return piece.text
    return quote(piece.value if piece.origin is TextOrigin.URL_ENCODED else piece.content, safe="")
