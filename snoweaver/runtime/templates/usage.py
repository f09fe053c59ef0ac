"""Which names a job's templates read, for behaviour that depends on it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from jinja2 import TemplateSyntaxError, nodes

from .analysis import Analysis, Key, analyse, shared_sandbox

_DROPPING_FILTERS = frozenset({"reject", "rejectattr", "select", "selectattr", "unique"})
_KEEPING_FILTERS = frozenset({"d", "default", "float", "int", "trim"})


class Usage(NamedTuple):
    names: set[str]
    keys: list[Key]


def usage_of(source: Any, libraries: Iterable[Analysis]) -> Usage:
    """What a template, or a structure of them, reads itself and through the macros it calls."""
    library_of = {macro: library for library in libraries for macro in library.macros}
    own = [analyse(text) for text in _templates(source)]
    names = {use.name for analysis in own for use in analysis.names}
    keys = [key for analysis in own for key in analysis.keys]
    while called := names & library_of.keys():
        for macro in called:
            # A library's top level runs before any of its macros does.
            library, inside = library_of.pop(macro), (macro, None)
            names |= {use.name for use in library.names + library.macro_uses if use.macro in inside}
            keys += [key for key in library.keys if key.macro in inside]
    return Usage(names, keys)


def names_used(source: Any, macros: Mapping[str, str]) -> set[str]:
    return usage_of(source, map(analyse, macros.values())).names


def drops_items(source: str, macros: Mapping[str, str]) -> bool:
    """Whether a template, or a macro that it reaches, takes some items and leaves others."""
    try:
        trees: list[nodes.Node] = [shared_sandbox().read(source)]
        used = names_used(source, macros)
        for library in map(shared_sandbox().read, macros.values()):
            trees += [macro for macro in library.find_all(nodes.Macro) if macro.name in used]
    except (TemplateSyntaxError, RecursionError):
        return False
    return any(_drops(node) for tree in trees for node in tree.find_all((nodes.For, nodes.Filter)))


def _drops(node: nodes.Node) -> bool:
    if isinstance(node, nodes.Filter):
        return node.name in _DROPPING_FILTERS
    assert isinstance(node, nodes.For)
    match [step for step in node.body if not _is_blank(step)]:
        case [nodes.If(else_=[])]:
            return True
    return bool(node.test or node.find(nodes.Continue))


def _is_blank(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Output) and all(
        isinstance(part, nodes.TemplateData) and part.data.isspace() for part in node.nodes
    )


def printed_field(source: str) -> str | None:
    """The last key of a template that gives one field, as it is or converted."""
    try:
        body = shared_sandbox().read(source.strip()).body
    except (TemplateSyntaxError, RecursionError):
        return None
    match body:
        case [nodes.Output(nodes=[node])]:
            while isinstance(node, nodes.Filter) and node.name in _KEEPING_FILTERS and node.node:
                node = node.node
            match node:
                case nodes.Getattr(attr=key) | nodes.Getitem(arg=nodes.Const(value=str(key))):
                    return key
    return None


def _templates(source: Any) -> Iterator[str]:
    if isinstance(source, Mapping):
        yield from _templates([*source, *source.values()])
    elif isinstance(source, list | tuple):
        for item in source:
            yield from _templates(item)
    elif isinstance(source, str):
        yield source
