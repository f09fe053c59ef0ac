"""The Jinja environment: what a template may reach, and what its operators mean."""

import threading
from collections.abc import Mapping
from datetime import date, timedelta
from decimal import Decimal
from functools import cache, partial
from inspect import isroutine
from typing import Any

from jinja2 import Environment, Template, TemplateSyntaxError, Undefined, nodes
from jinja2.lexer import Lexer
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedFormatter, modifies_known_mutable

from ..errors import JobError
from . import arithmetic, builtins, strings, text
from .codegen import ExactLexer, TrackingGenerator
from .data import Missing, kind_of, plain, refuse_change
from .limits import LimitedEnvironment, check_items, check_length, checked, guarded
from .text import Composed
from .times import TIME_REMEDY

_NUMBERS = (int, float, Decimal)
_READ_ONLY_NAMES = ("_vars", "_proj", "_sys", "_secrets", "_auth")
_NO_LOADER = "list the library under the job's `macros`, and call its macros by name"
_UNSUPPORTED: dict[type[nodes.Node], str] = {
    nodes.Import: f"`import` is not supported; {_NO_LOADER}",
    nodes.FromImport: f"`from ... import` is not supported; {_NO_LOADER}",
    nodes.Include: f"`include` is not supported; {_NO_LOADER}",
    nodes.Extends: f"`extends` is not supported; {_NO_LOADER}",
    nodes.Block: "`block` is not supported; use a macro",
    nodes.ScopedEvalContextModifier: "`autoescape` is not supported; values are always escaped",
}


@cache
def _lexer() -> Lexer:
    return ExactLexer(Environment(keep_trailing_newline=True))


class Sandbox(LimitedEnvironment):
    code_generator_class = TrackingGenerator
    intercepted_binops = frozenset(arithmetic.OPERATORS)
    intercepted_unops = frozenset("-")

    # Called by the code that TrackingGenerator writes.
    concat = staticmethod(text.compose)  # type: ignore[assignment]
    output = staticmethod(text.output)
    concatenate = staticmethod(text.concatenate)
    comparable = staticmethod(arithmetic.comparable)
    contains = staticmethod(arithmetic.contains)

    def __init__(self) -> None:
        super().__init__(
            extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
            undefined=Missing,
            # Folding constants would lose their origin, and do arithmetic in floats.
            optimized=False,
        )
        self.use_filters(builtins.FILTERS)
        self.tests = dict(builtins.TESTS)
        self.globals = {}
        self.constants: list[Any] = []
        self._constants_lock = threading.Lock()

    @property
    def lexer(self) -> Lexer:
        return _lexer()

    def keep(self, constant: Any) -> int:
        """Store a constant for compiled code, and give its index in `constants`."""
        with self._constants_lock:
            self.constants.append(constant)
            return len(self.constants) - 1

    def read(self, source: str) -> nodes.Template:
        """Parse a template, refusing the tags that have no meaning here."""
        try:
            tree = self.parse(source)
        except RecursionError:
            raise TemplateSyntaxError("the template is nested too deeply", 1) from None
        for node in tree.find_all(tuple(_UNSUPPORTED)):
            raise TemplateSyntaxError(_UNSUPPORTED[type(node)], node.lineno)
        if "\r\n" in source and "\n" not in source.replace("\r\n", ""):
            # Jinja turns every line break into \n, but a protocol may need its \r\n.
            for data in tree.find_all(nodes.TemplateData):
                data.data = data.data.replace("\n", "\r\n")
        return tree

    def build(self, tree: nodes.Template, name: str | None = None) -> Template:
        try:
            code = self.compile(tree.set_environment(self), name)  # type: ignore[call-overload]
        except SyntaxError as error:  # Such as an argument given twice, which Jinja lets through.
            raise TemplateSyntaxError(error.msg, 1) from None
        except AssertionError:  # Jinja does not look names up in the filter of a `set` block.
            raise TemplateSyntaxError("a `set` block's filter cannot take a name", 1) from None
        except (RecursionError, MemoryError):  # Python's parser gives the latter for depth.
            raise TemplateSyntaxError("the template is nested too deeply", 1) from None
        return Template.from_code(self, code, {})

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, Undefined):
            return obj  # So that `a.b.c | default(...)` works when `b` is missing too.
        try:
            return obj[argument]
        except (TypeError, LookupError):
            pass
        if isinstance(argument, str) and not isinstance(obj, Mapping):
            found = super().getattr(obj, str(argument))
            if not isroutine(found):
                return found
        return self.undefined(obj=obj, name=argument)

    def method(self, context: Context, obj: Any, name: str) -> Any:
        if isinstance(obj, Undefined):
            return obj
        if isinstance(obj, str):
            if name == "format":
                formatter = SandboxedFormatter(self)
                return lambda *args, **kwargs: strings.brace_format(formatter, obj, args, kwargs)
            if name in strings.METHODS and (isinstance(obj, Composed) or name == "join"):
                return partial(guarded(name, strings.METHODS[name]), obj)
        elif modifies_known_mutable(obj, name) and _is_read_only(context, obj):
            refuse_change()
        return super().getattr(obj, name)

    def slice(self, obj: Any, *bounds: int | None) -> Any:
        if isinstance(obj, Composed):
            return strings.sliced(obj, slice(*bounds))
        return None if obj is None else obj[slice(*bounds)]

    def add(self, left: Any, right: Any) -> Any:
        return self.call_binop(None, "+", left, right)

    def call_binop(self, context: Context | None, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, _NUMBERS) and isinstance(right, _NUMBERS):
            return arithmetic.calculate(operator, left, right)
        if isinstance(left, str):
            if operator == "%":
                return strings.percent_format(left, right)
            if operator == "+" and isinstance(right, str):
                return text.concatenate([left, right])
        if operator == "*":
            _check_repetition(left, right)
            _check_repetition(right, left)
        try:
            return checked(arithmetic.OPERATORS[operator](left, right))
        except TypeError:
            kinds = f"{_kind(left)} and {_kind(right)}"
            hint = _hint(operator, left, right)
            raise JobError(f"{operator} does not work on {kinds}{hint}") from None

    def call_unop(self, context: Context, operator: str, arg: Any) -> Any:
        return arithmetic.negate(arg)


def _kind(value: Any) -> str:
    if isinstance(value, date | timedelta):
        return "a time" if isinstance(value, date) else "a duration"
    return kind_of(plain(value))


def _hint(operator: str, *operands: Any) -> str:
    if any(isinstance(operand, date | timedelta) for operand in operands):
        return f"; {TIME_REMEDY}"
    has_text = any(isinstance(operand, str) for operand in operands)
    return "; join text with ~" if operator == "+" and has_text else ""


def _is_read_only(context: Context, obj: Any) -> bool:
    if any(obj is context.get(name) for name in _READ_ONLY_NAMES):
        return True
    secrets = context.get("_secrets")
    return isinstance(secrets, dict) and any(obj is secret for secret in secrets.values())


def _check_repetition(items: Any, times: Any) -> None:
    if not isinstance(times, int):
        return
    if isinstance(items, str | bytes):
        check_length(len(items) * times)
    elif isinstance(items, list | tuple):
        check_items(len(items) * times)
