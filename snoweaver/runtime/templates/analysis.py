"""What a template uses and defines, found without running it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, NamedTuple

from jinja2 import TemplateSyntaxError, nodes

from .program import macro_lines
from .sandbox import Sandbox

_MACRO_NAMES = frozenset({"caller", "kwargs", "varargs"})
_PRINTED_PATHS = (nodes.Output, nodes.TemplateData, nodes.Name, nodes.Getattr, nodes.Const)
_FEW_NODES = 50
_GUARDS = frozenset({"d", "default", "defined", "undefined"})


class Use(NamedTuple):
    name: str
    line: int  # From 1, within the template.
    macro: str | None = None  # The top-level macro that holds the use.
    guarded: bool = False  # The template tests it with `is defined` or `| default`.


class Key(NamedTuple):
    """`_vars.x`, `_vars['x']` or `_vars.get('x')`: the root is `_vars` and the name `x`."""

    root: str
    name: str
    line: int
    macro: str | None = None
    guarded: bool = False
    attribute: str | None = None  # The next key, as in `_secrets.login.password`.


@dataclass
class Analysis:
    errors: list[tuple[int, str]] = field(default_factory=list)  # Line and cause.
    names: list[Use] = field(default_factory=list)  # Free names, built-ins included.
    keys: list[Key] = field(default_factory=list)  # On free names that start with `_`.
    sets: set[str] = field(default_factory=set)
    macros: dict[str, int] = field(default_factory=dict)  # Name and line.
    macro_uses: list[Use] = field(default_factory=list)  # Of those macros: they are not free.
    calls: list[Use] = field(default_factory=list)  # Jobs that call_proc names with a literal.
    computed_calls: list[Use] = field(default_factory=list)  # Any other use of call_proc.
    call_nodes: list[nodes.Call] = field(default_factory=list)  # Each `call_proc(...)`, as parsed.
    unknown_filters: list[Use] = field(default_factory=list)
    unknown_tests: list[Use] = field(default_factory=list)

    def within(self, macro: str) -> "Analysis":
        """What one of a library's macros uses, with the top level, which runs before it does."""
        inside = (macro, None)
        return Analysis(
            names=[use for use in self.names if use.macro in inside],
            keys=[key for key in self.keys if key.macro in inside],
            macro_uses=[use for use in self.macro_uses if use.macro in inside],
            calls=[call for call in self.calls if call.macro in inside],
            computed_calls=[call for call in self.computed_calls if call.macro in inside],
        )


# For parsing only: a sandbox keeps the constants of all that it compiles.
shared_sandbox = cache(Sandbox)


@lru_cache(maxsize=4096)
def analyse(source: str) -> Analysis:
    """Callers share the result, so none may change it."""
    analysis = Analysis()
    if "{" not in source:
        return analysis
    try:
        tree = shared_sandbox().read(source)
        analysis = _Walker(tree).analysis
        has_mistake = analysis.errors or analysis.unknown_filters or analysis.unknown_tests
        if not has_mistake and not _surely_compiles(tree):
            Sandbox().build(tree)
    except TemplateSyntaxError as error:
        analysis.errors.append((error.lineno, str(error.message)))
    except RecursionError:
        analysis.errors.append((1, "the template is nested too deeply"))
    return analysis


def _surely_compiles(tree: nodes.Template) -> bool:
    """Most templates only print paths, and compiling them all would slow every command."""
    found = list(tree.find_all(nodes.Node))
    return len(found) < _FEW_NODES and all(isinstance(node, _PRINTED_PATHS) for node in found)


class _Walker:
    """Follows Jinja's scopes. Jinja's own search gives no lines, and flags names set in an `if`."""

    def __init__(self, tree: nodes.Template) -> None:
        self.analysis = Analysis(macros=macro_lines(tree))
        self._macro: str | None = None
        self._in_loop = False
        self._guarded = {
            path_of(node.node)
            for node in tree.find_all((nodes.Filter, nodes.Test))
            if isinstance(node, nodes.Filter | nodes.Test) and node.name in _GUARDS
        }
        self._deferred: list[tuple[nodes.Macro, set[str], str]] = []
        top: set[str] = set()
        self._visit_all(tree.body, top)
        # A macro's body runs later, so it sees names that are defined after it.
        for macro, bound, owner in self._deferred:
            self._macro = owner
            self._visit_callable(macro, bound)
        self.analysis.sets = top - self.analysis.macros.keys()

    def _visit_all(self, children: Iterable[nodes.Node | None], bound: set[str]) -> None:
        for child in children:
            if child is not None:
                self._visit(child, bound)

    def _visit(self, node: nodes.Node, bound: set[str]) -> None:
        match node:
            case nodes.Name(name=name, ctx="store" | "param"):
                bound.add(name)
            case nodes.Name(name=name) | nodes.NSRef(name=name):
                if name not in bound:
                    self._note_name(name, node.lineno)
                    if name == "call_proc":
                        self.analysis.computed_calls.append(self._use(name, node.lineno))
                elif name in self.analysis.macros:
                    self.analysis.macro_uses.append(self._use(name, node.lineno))
            case nodes.Assign():
                self._visit_all([node.node, node.target], bound)
            case nodes.AssignBlock():
                self._visit_all([*node.body, node.filter], set(bound))
                self._visit(node.target, bound)
            case nodes.For():
                self._visit_loop(node, bound)
            case nodes.With():
                self._visit_all(node.values, bound)
                self._visit_all([*node.targets, *node.body], set(bound))
            case nodes.FilterBlock():
                self._visit_all([*node.body, node.filter], set(bound))
            case nodes.Macro():
                bound.add(node.name)
                self._deferred.append((node, bound, self._macro or node.name))
            case nodes.CallBlock():
                self._visit(node.call, bound)
                self._visit_callable(node, bound)
            case nodes.Break() | nodes.Continue() if not self._in_loop:
                tag = type(node).__name__.lower()
                self.analysis.errors.append((node.lineno, f"`{tag}` is outside a loop"))
            case nodes.Call():
                self._visit_call(node, bound)
            case nodes.Getattr() | nodes.Getitem() if _has_only_names(path := path_of(node)):
                self._note_path(path, node.lineno, bound)
            case _:
                self._note_unknown(node)
                self._visit_all(node.iter_child_nodes(), bound)

    def _visit_loop(self, node: nodes.For, bound: set[str]) -> None:
        self._visit(node.iter, bound)
        self._visit_all(node.else_, set(bound))
        outer, self._in_loop = self._in_loop, True
        self._visit_all([node.target, node.test, *node.body], bound | {"loop"})
        self._in_loop = outer

    def _visit_callable(self, node: nodes.Macro | nodes.CallBlock, bound: set[str]) -> None:
        outer, self._in_loop = self._in_loop, False
        self._visit_all([*node.args, *node.defaults, *node.body], bound | set(_MACRO_NAMES))
        self._in_loop = outer

    def _visit_call(self, node: nodes.Call, bound: set[str]) -> None:
        calls_job = path_of(node.node) == ("call_proc",) and "call_proc" not in bound
        if calls_job:
            self.analysis.call_nodes.append(node)
        match node.node, node.args[:1]:
            case _, [nodes.Const(value=str(job))] if calls_job:
                self._note_name("call_proc", node.lineno)
                self.analysis.calls.append(self._use(job, node.lineno))
            case nodes.Getattr(node=nodes.Name(name=root), attr="get"), [
                nodes.Const(value=str(key))
            ]:
                self._guarded.add((root, key))
                self._note_path((root, key), node.lineno, bound)
            case nodes.Getattr(node=owner), _:  # A method, not a key.
                self._visit(owner, bound)
            case callee, _:
                self._visit(callee, bound)
        self._visit_all(node.iter_child_nodes(exclude=("node",)), bound)

    def _use(self, name: str, line: int) -> Use:
        return Use(name, line, self._macro)

    def _note_name(self, name: str, line: int) -> None:
        self.analysis.names.append(Use(name, line, self._macro, (name,) in self._guarded))

    def _note_path(self, path: tuple[str, ...], line: int, bound: set[str]) -> None:
        root, name, *rest = path
        if root not in bound:
            self._note_name(root, line)
            if root.startswith("_"):
                guarded = (root, name) in self._guarded
                attribute = rest[0] if rest else None
                self.analysis.keys.append(Key(root, name, line, self._macro, guarded, attribute))

    def _note_unknown(self, node: nodes.Node) -> None:
        if isinstance(node, nodes.Filter) and node.name not in shared_sandbox().filters:
            self.analysis.unknown_filters.append(self._use(node.name, node.lineno))
        elif isinstance(node, nodes.Test) and node.name not in shared_sandbox().tests:
            self.analysis.unknown_tests.append(self._use(node.name, node.lineno))


def _has_only_names(path: tuple[Any, ...]) -> bool:
    return bool(path) and all(isinstance(key, str) for key in path)


def path_of(node: nodes.Node | None) -> tuple[Any, ...]:
    """The name and the keys in `a.b['c'][0]`; empty for any other expression."""
    match node:
        case nodes.Name(name=name):
            return (name,)
        case (
            nodes.Getattr(node=parent, attr=key)
            | nodes.Getitem(node=parent, arg=nodes.Const(value=key))
        ):
            keys = path_of(parent)
            return keys and (*keys, key)
    return ()
