"""Finds the templates whose output can be computed from a secret.

The masker knows a secret by its value, but not a signature or a hash that was made from it.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from jinja2 import nodes

from ...templates.analysis import shared_sandbox
from ...templates.usage import texts_in

_MUTATORS = frozenset({"append", "extend", "insert", "setdefault", "update"})


class SecretFlow:
    def __init__(self, prehook: str | None, macros: Iterable[str]) -> None:
        self._secret_names = names = {"_secrets", "call_proc"}
        sources = (*macros, prehook or "")
        flows = [
            (_names_in(statement), set(_names_set_by(statement)))
            for source in sources
            for statement in shared_sandbox().read(source).body
        ]
        while more := {name for read, sets in flows if read & names for name in sets} - names:
            names |= more

    def reaches(self, source: Any) -> bool:
        """`source` is a template, or a structure of them."""
        trees = (shared_sandbox().read(text) for _, text, _ in texts_in(source))
        return any(_names_in(tree) & self._secret_names for tree in trees)


def _names_in(node: nodes.Node) -> set[str]:
    return {name.name for name in node.find_all(nodes.Name)}


def _names_set_by(node: nodes.Node) -> Iterator[str]:
    match node:
        case nodes.Macro(name=name):
            yield name
            return
        case nodes.Name(name=name, ctx="store") | nodes.NSRef(name=name):
            yield name
        case nodes.Output():
            yield "_prehook"
        case nodes.Getattr(node=changed, attr=method) if method in _MUTATORS:
            yield from {changed.name} if isinstance(changed, nodes.Name) else _names_in(changed)
    for child in node.iter_child_nodes():
        yield from _names_set_by(child)
