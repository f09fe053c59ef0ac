"""Values in XML."""

import re
from collections.abc import Sequence

from ...errors import JobError
from ..text import VERBATIM, Part, TextOrigin, leaves

_TEXT, _TAG, _CDATA, _COMMENT = "", "<", "<![CDATA[", "<!--"
# A place in the document is named by the text that opens it. These patterns end each place.
_EXITS = {
    _TEXT: re.compile(r"<!\[CDATA\[|<!--|<"),
    _TAG: re.compile("[\"'>]"),
    '"': re.compile('"'),
    "'": re.compile("'"),
    _CDATA: re.compile(r"\]\]>"),
    _COMMENT: re.compile("-->"),
}
# A parser turns a bare \r into \n, and any white space in an attribute into a space.
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;", "\r": "&#13;"}
_IN_TEXT = str.maketrans(_ESCAPES)
_IN_ATTRIBUTE = str.maketrans({**_ESCAPES, "\n": "&#10;", "\t": "&#9;"})
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NAME = re.compile(r"[\w.:-]+")


def write(parts: Sequence[Part]) -> str:
    output = []
    place = _TEXT
    for piece in leaves(parts):
        if piece.origin in VERBATIM:
            place = _advance(place, piece.text)
            output.append(piece.text)
        elif piece.text or piece.origin is not TextOrigin.QUOTED:
            is_escaped = piece.origin is TextOrigin.XML_ESCAPED and place != _CDATA
            output.append(_escape(piece.value if is_escaped else piece.content, place))
    return "".join(output)


def _advance(place: str, text: str) -> str:
    position = 0
    while match := _EXITS[place].search(text, position):
        position = match.end()
        entered = _TEXT if match[0].endswith(">") else match[0]
        place = _TAG if place in ('"', "'") else entered
    return place


def _escape(text: str, place: str) -> str:
    if match := _FORBIDDEN.search(text):
        raise JobError(f"a value holds the character U+{ord(match[0]):04X}, which XML cannot carry")
    if place == _TAG:
        if not _NAME.fullmatch(text):
            raise JobError("a value inside a tag must be a name, or stand in an attribute's quotes")
        return text
    if place == _CDATA:
        if any(char in text for char in "]>\r"):
            return f"]]>{text.translate(_IN_TEXT)}{_CDATA}"
        return text
    if place == _COMMENT:
        return text.translate(_IN_TEXT).replace("-", "&#45;")
    return text.translate(_IN_TEXT if place == _TEXT else _IN_ATTRIBUTE)
