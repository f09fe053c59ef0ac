"""Which names a job's templates read, for behaviour that depends on it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from jinja2 import TemplateSyntaxError, nodes

from .analysis import Analysis, Key, Use, analyse, shared_sandbox

KeyPath = tuple[str | int, ...]

_DROPPING_FILTERS = frozenset({"reject", "rejectattr", "select", "selectattr", "unique"})
_KEEPING_FILTERS = frozenset({"d", "default", "float", "int", "trim"})


class Usage(NamedTuple):
    names: set[str]
    keys: list[Key]


class ReachedMacro(NamedTuple):
    name: str
    # The template's own call, which leads to this macro.
    entry: Use
    # What the macro itself uses.
    analysis: Analysis


def texts_in(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str, bool]]:
    """Each text in a YAML value: its path, the text, and whether it is a mapping's key."""
    if isinstance(value, str):
        yield path, value, False
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield (*path, key), str(key), True
            yield from texts_in(item, (*path, key))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from texts_in(item, (*path, index))


def macros_reached(own: Analysis, library_of: Mapping[str, Analysis]) -> Iterator[ReachedMacro]:
    """Each macro that a template calls, directly or through others. The nearest come first."""
    seen: set[str] = set()
    waiting = [(use, use.name) for use in own.names]
    while waiting:
        entry, macro = waiting.pop(0)
        if macro in library_of and macro not in seen:
            seen.add(macro)
            found = library_of[macro].within(macro)
            waiting += [(entry, use.name) for use in found.names + found.macro_uses]
            yield ReachedMacro(macro, entry, found)


def usage_of(source: Any, libraries: Iterable[Analysis]) -> Usage:
    """What a template, or a structure of them, reads itself and through the macros it calls."""
    library_of = {macro: library for library in libraries for macro in library.macros}
    own = [analyse(text) for _, text, _ in texts_in(source)]
    macros = [macro for analysis in own for macro in macros_reached(analysis, library_of)]
    found = own + [macro.analysis for macro in macros]
    names = {use.name for analysis in found for use in analysis.names}
    keys = [key for analysis in found for key in analysis.keys]
    return Usage(names | {macro.name for macro in macros}, keys)


def names_used(source: Any, macros: Mapping[str, str]) -> set[str]:
    return usage_of(source, map(analyse, macros.values())).names


def drops_items(source: str, macros: Mapping[str, str]) -> bool:
    """Whether a template, or a macro that it reaches, takes some items and leaves others."""
    try:
        trees: list[nodes.Node] = [shared_sandbox().read(source)]
        used = names_used(source, macros)
        called = [text for text in macros.values() if used & analyse(text).macros.keys()]
        for library in map(shared_sandbox().read, called):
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
