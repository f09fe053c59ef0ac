"""XML as mappings: attributes under `@name`, text beside them under `#text`, repeats as lists.

Names lose their namespace prefix, which a server is free to change from one reply to the next.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from typing import IO, Any, NoReturn
from xml.parsers import expat

from .archives import InflationLimit, unpacked
from .sources import BadFile, ReadContext, Source

MAX_DEPTH = 100
_CHUNK = 256 << 10
_ENTITY = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)([^#&;\s]+);")


def parse_xml(source: Source, encoding: str | None) -> dict[str, Any]:
    """A whole document, under its root's name."""
    plain = next(unpacked(source, None, InflationLimit(source.name, source.size())), source)
    parser = _XmlParser(source.name, depth=1)
    [root] = [value for batch in parser.parse(plain, encoding) for value in batch]
    return {next(iter(parser.record_names)): root}


def read_xml(source: Source, context: ReadContext) -> Iterator[list[Any]]:
    """The records are the elements named `element`, or else the root's children."""
    element = context.settings["element"]
    parser = _XmlParser(source.name, element=element, depth=None if element else 2)
    for batch in parser.parse(source, context.settings["encoding"]):
        if not element and (len(parser.record_names) > 1 or any(map(_is_wrapper, batch))):
            raise BadFile(
                source.name,
                "it is not clear which element is a record. Set `read.element`; the commonest "
                f"are {parser.commonest()}.",
            )
        yield [value if isinstance(value, dict) else {"#text": value} for value in batch]
    if parser.record_names:
        return
    if not parser.shows_no_records():
        name = (element or "record").rpartition("/")[2]
        raise BadFile(
            source.name,
            f"it has no <{name}>. Check `read.element`; the commonest are {parser.commonest()}. If "
            f"a file may have no records, name their parent too, as in `element: parent/{name}`.",
        )
    yield []


def _is_wrapper(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    children = [child for name, child in value.items() if not name.startswith("@")]
    return len(children) == 1 and isinstance(children[0], dict | list)


class _XmlParser:
    """Builds only the records, so that memory does not grow with the file."""

    def __init__(self, name: str, *, element: str | None = None, depth: int | None) -> None:
        self._name = name
        self._parent, self._element = map(_local, f"/{element or ''}".split("/")[-2:])
        self._record_depth = depth
        self._path: list[str] = []
        self._blank_lines = 0
        # The open elements of the record under way: the fields and the text of each.
        self._open: list[tuple[dict[str, Any], list[str]]] = []
        self._finished: list[Any] = []
        self.names: Counter[str] = Counter()
        self.record_names: set[str] = set()
        # What lies outside the records, to tell a file that has none from a misspelt `element`.
        self._has_data = self._has_empty_list = self._may_be_empty_list = False
        self._siblings: set[str] = set()
        self._has_doctype = False
        self._markup_end = ""
        self._expat = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity
        parser.StartDoctypeDeclHandler = self._doctype
        # Under a DOCTYPE, expat drops an unknown entity from an attribute and tells no handler.
        # So a second parser hands over the tags as they are written.
        self._markup = markup = expat.ParserCreate()
        markup.DefaultHandler = self._check_markup
        markup.CharacterDataHandler = markup.CommentHandler = lambda text: None
        markup.ProcessingInstructionHandler = lambda target, text: None

    def parse(self, source: Source, encoding: str | None) -> Iterator[list[Any]]:
        """Without `encoding`, the document's own declaration decides."""
        stream: IO[Any]
        with source.text(encoding) if encoding else source.open() as stream:
            chunk = self._from_first_tag(stream.read(_CHUNK))
            while True:
                try:
                    self._expat.Parse(chunk, not chunk)
                except (expat.ExpatError, ValueError, LookupError) as error:
                    reason = str(error).partition(": line ")[0]
                    self._fail(
                        f"not valid XML: {reason}. If it is in another encoding than it declares, "
                        "set `encoding`."
                    )
                if self._has_doctype or not self.names:
                    with suppress(expat.ExpatError):
                        self._markup.Parse(chunk, not chunk)
                if self._finished:
                    yield self._finished
                    self._finished = []
                if not chunk:
                    return
                chunk = stream.read(_CHUNK)

    def _from_first_tag(self, start: str | bytes) -> str | bytes:
        """Servers' templates often put empty lines before the declaration, which XML forbids."""
        rest = start.lstrip()
        if rest[:2] not in ("<?", b"<?"):
            return start
        self._blank_lines = len(start.splitlines()) - len(rest.splitlines())
        return rest

    def commonest(self) -> str:
        return ", ".join(f"<{name}>" for name, _ in self.names.most_common(5))

    def shows_no_records(self) -> bool:
        """Whether a document with no records is an empty list, and `element` not just misspelt."""
        if self._parent:
            alike = get_close_matches(self._element.lower(), self._siblings, cutoff=0.8)
            return self._parent in self.names and not alike
        is_empty = self._has_empty_list or not self._has_data
        is_miscased = self._element.lower() in map(str.lower, self.names)
        return is_empty and not is_miscased and max(self.names.values()) == 1

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._path.append(name := _local(tag))
        if len(self._path) > MAX_DEPTH:
            self._fail(f"its elements are nested more than {MAX_DEPTH} deep.")
        self.names[name] += 1
        fields: dict[str, Any] = {}
        for key, value in attributes.items():
            # These say how the document is written, and are no part of its data.
            if key.partition(":")[0] != "xmlns" and not key.endswith(":nil"):
                _add(fields, f"@{_local(key)}", value)
        if not self._open:
            is_placed = not self._parent or self._path[-2:-1] == [self._parent]
            if not (is_placed and name == self._element) and len(self._path) != self._record_depth:
                self._note_other(name.lower(), is_placed=is_placed, has_attributes=bool(fields))
                return
            self.record_names.add(name)
        self._open.append((fields, []))

    def _note_other(self, name: str, *, is_placed: bool, has_attributes: bool) -> None:
        self._has_data |= has_attributes
        # Such as <orders/> or <OrderList/> for `order`. With attributes, it could be a record.
        is_bare = not has_attributes or len(self._path) == 1
        self._may_be_empty_list = is_bare and self._element.lower() in name
        if is_placed or name == self._element.lower():
            self._siblings.add(name)

    def _text(self, text: str) -> None:
        if self._open:
            self._open[-1][1].append(text)
        elif not text.isspace():
            self._has_data, self._may_be_empty_list = True, False

    def _end(self, tag: str) -> None:
        self._path.pop()
        if not self._open:
            self._has_empty_list |= self._may_be_empty_list
            return
        fields, texts = self._open.pop()
        text = "".join(texts).strip() or None
        if fields and text:
            fields["#text"] = text
        if self._open:
            _add(self._open[-1][0], _local(tag), fields or text)
        else:
            self._finished.append(fields or text)

    def _doctype(self, *_: Any) -> None:
        self._has_doctype = True

    def _check_markup(self, text: str) -> None:
        # A long tag comes in pieces, which may split an entity.
        text = self._markup_end + text
        if found := _ENTITY.search(text):
            self._refuse_entity(found[1], line=self._markup.CurrentLineNumber)
        self._markup_end = text[-100:]

    def _refuse_entity(self, name: str, *_: Any, line: int | None = None) -> None:
        self._fail(
            f"it uses the entity &{name[:40]};, and entities are never expanded. Ask its sender "
            "to write the text out.",
            line,
        )

    def _fail(self, cause: str, line: int | None = None) -> NoReturn:
        place = f"line {self._blank_lines + (line or self._expat.CurrentLineNumber)}"
        raise BadFile(self._name, cause, place) from None


def _local(name: str) -> str:
    return name.rpartition(":")[2]


def _add(fields: dict[str, Any], name: str, value: Any) -> None:
    if name not in fields:
        fields[name] = value
    elif isinstance(fields[name], list):
        fields[name].append(value)
    else:
        fields[name] = [fields[name], value]
