"""Finds places in a template by Jinja's tokens, so that an edit never lands in text or a string."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from jinja2 import nodes

from snoweaver.editing.template_tokens import TemplateToken, plain_jinja, tokenize
from snoweaver.runtime.templates import analyse

# In an outline, these stand for each character of a `{{ ... }}`, and of any other tag.
VALUE, TAG = "\0", "\1"

_ATOMS = (nodes.Name, nodes.Getattr, nodes.Getitem, nodes.Call, nodes.Filter)


class Edit(NamedTuple):
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Printed:
    """A `{{ ... }}`. `start` and `end` include the braces, and `inner` does not."""

    start: int
    end: int
    inner: list[TemplateToken]
    code: str

    @property
    def node(self) -> nodes.Node:
        return next(next(parse(f"{{{{ {self.code} }}}}").iter_child_nodes()).iter_child_nodes())

    def with_filter(self, name: str) -> Edit:
        code = self.code if isinstance(self.node, _ATOMS) else f"({self.code})"
        return Edit(self.inner[0].start, self.inner[-1].end, f"{code} | {name}")


@lru_cache(maxsize=256)
def parse(source: str) -> nodes.Template:
    """A template with a syntax error counts as empty here. The project's checks report it."""
    return nodes.Template([]) if analyse(source).errors else plain_jinja().parse(source)


def tokens_of(source: str) -> list[TemplateToken]:
    return tokenize(source) if parse(source).body else []


def printed_in(source: str) -> Iterator[Printed]:
    tokens, begin = tokens_of(source), 0
    for index, token in enumerate(tokens):
        if token.kind == "variable_begin":
            begin = index
        elif token.kind == "variable_end":
            inner = tokens[begin + 1 : index]
            code = source[inner[0].start : inner[-1].end]
            yield Printed(tokens[begin].start, token.end, inner, code)


def outline(source: str) -> str:
    """The template with each character of a tag replaced by VALUE or TAG. Offsets are kept."""
    characters = [TAG] * len(source)
    for token in tokens_of(source):
        if token.kind == "data":
            characters[token.start : token.end] = token.text
    for printed in printed_in(source):
        characters[printed.start : printed.end] = VALUE * (printed.end - printed.start)
    return "".join(characters)


def edited(source: str, edits: Iterable[Edit]) -> str:
    pieces, position = [], 0
    for start, end, text in sorted(edits):
        pieces += [source[position:start], text]
        position = end
    return "".join(pieces) + source[position:]
