"""Compiles a job's templates, and runs them with its macros and functions in reach."""

import traceback
from collections.abc import Mapping
from itertools import islice
from typing import Any

from jinja2 import Template, TemplateError, TemplateSyntaxError, nodes
from jinja2.nodes import EvalContext
from jinja2.runtime import Context
from jinja2.utils import missing

from ..errors import JobError, describe
from . import builtins
from .functions import ProjectFunction, current_log
from .limits import MAX_ITEMS, check_items
from .sandbox import Sandbox
from .text import Part
from .times import TIME_REMEDY

Names = Mapping[str, Any]


class Program:
    def __init__(
        self, macros: Mapping[str, str], functions: Mapping[str, str], own_builtins: Names
    ) -> None:
        self.builtins = {**builtins.FUNCTIONS, **own_builtins}
        self.sandbox = Sandbox()
        self.eval_context = EvalContext(self.sandbox)
        self.functions = {name: ProjectFunction(name, code) for name, code in functions.items()}
        for name in self.functions.keys() & self.sandbox.filters.keys():
            self.sandbox.filters[name] = self.functions[name]
        self.library_of: dict[str, Template] = {}
        for library, source in macros.items():
            label = f"macros/{library}.j2"
            tree = self.parse(source.removeprefix("\ufeff").replace("\r\n", "\n"), label)
            template = self.compile(tree, label, name=label)
            self.library_of.update(dict.fromkeys(macro_lines(tree), template))

    def parse(self, source: str, field: str) -> nodes.Template:
        try:
            return self.sandbox.read(source)
        except TemplateSyntaxError as error:
            raise JobError(f"{error.message} (line {error.lineno})", field) from None

    def compile(self, tree: nodes.Template, field: str, name: str | None = None) -> Template:
        try:
            return self.sandbox.build(tree, name)
        except TemplateSyntaxError as error:
            raise JobError(f"{error.message} (line {error.lineno})", field) from None

    def run(self, template: Template, names: Names) -> tuple[list[Part], dict[str, Any]]:
        """The parts that a template prints, and the names that it sets at its top level."""
        scope = _Scope(self, names, {})
        outer = current_log.set(names.get("log"))
        try:
            parts = list(islice(template.root_render_func(scope), MAX_ITEMS + 1))
        finally:
            current_log.reset(outer)
        check_items(len(parts))
        return parts, scope.vars  # type: ignore[return-value]


class _Scope(Context):
    """Looks names up in place. Jinja's own context would copy them all for each render."""

    def __init__(self, program: Program, names: Names, libraries: dict[Template, "_Scope"]) -> None:
        self.environment = program.sandbox
        self.eval_ctx = program.eval_context
        self.parent = names  # type: ignore[assignment]
        self.vars = {}
        self.exported_vars = set()
        self._program = program
        self._libraries = libraries

    def resolve_or_missing(self, key: str) -> Any:
        if key in self.vars:
            return self.vars[key]
        if key in self.parent and key not in builtins.RUN_BUILTIN_NAMES:
            return self.parent[key]
        if library := self._program.library_of.get(key):
            return self._open(library).vars.get(key, missing)
        if key in self._program.functions:
            return self._program.functions[key]
        return self.parent.get(key, self._program.builtins.get(key, missing))

    def derived(self, locals: dict[str, Any] | None = None) -> Context:
        return self

    def _open(self, library: Template) -> "_Scope":
        """Bind a library's compiled macros to this render's names."""
        if library not in self._libraries:
            scope = self._libraries[library] = _Scope(self._program, self.parent, self._libraries)
            list(library.root_render_func(scope))
        return self._libraries[library]


def macro_lines(node: nodes.Node) -> dict[str, int]:
    """The macros that a template defines at its top level."""
    found = {}
    for child in node.iter_child_nodes():
        if isinstance(child, nodes.Macro):
            found[child.name] = child.lineno
        elif isinstance(child, nodes.If):
            found.update(macro_lines(child))
    return found


def failure(error: Exception, field: str) -> JobError:
    """Any exception of a render, as the job reports it."""
    if isinstance(error, JobError):
        error.step = error.step or field
        return error
    if isinstance(error, RecursionError):
        cause = "macros or data are nested too deeply; does a macro call itself without end?"
    elif isinstance(error, TemplateError):
        cause = str(error)
    elif isinstance(error, UnicodeError):
        cause = "a value holds characters that cannot be encoded"
    elif isinstance(error, TypeError):
        cause = str(error).replace("'Composed'", "'str'").replace("'NoneType'", "NULL")
        if "not supported between" in cause and "'datetime." in cause:
            cause += f"; {TIME_REMEDY}"
    else:
        cause = describe(error)
    return JobError(cause + _place(error), field)


def _place(error: Exception) -> str:
    for frame, python_line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if template := frame.f_globals.get("__jinja_template__"):
            line = template.get_corresponding_lineno(python_line)
            if template.name:
                return f" ({template.name}:{line})"
            return f" (line {line})" if line > 1 else ""
    return ""
