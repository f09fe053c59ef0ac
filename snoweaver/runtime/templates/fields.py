"""Turns each field of a job into a function from names to its value."""

from collections.abc import Callable, Collection, Mapping
from enum import Enum
from functools import partial
from typing import Any, TypeVar

from jinja2 import nodes

from ..errors import JobError
from ..values import to_text
from . import strings
from .analysis import path_of
from .data import MissingKeyError, plain
from .escaping import json, path, shell, url, xml
from .limits import RUN_SECONDS, Budget, current_budget
from .program import Names as Names
from .program import Program, failure
from .text import Composed, Part, Piece, TextOrigin, compose, leaves, refuse_null, text_of

T = TypeVar("T")
Render = Callable[[Names], T]
# Joins a template's parts, and escapes the values among them.
Writer = Callable[[list[Part]], str]

_RESULT = "_lone_expression"
# These come from outside as plain data, so a path into them needs neither Jinja nor a copy.
_PLAIN_DATA = frozenset({"_record", "_response", "_vars"})
_TRUTH = {"true": True, "1": True, "false": False, "0": False, "": False}


class OutputContext(Enum):
    """Where rendered text goes, which decides how values are escaped."""

    PLAIN = "plain"
    REQUEST = "request"
    URL = "url"
    SHELL = "shell"
    XML = "xml"
    PATH = "path"
    JSON = "json"  # Sent as written and not parsed, so it may be JSON Lines.


_WRITERS: dict[OutputContext, Writer] = {
    OutputContext.PLAIN: text_of,
    OutputContext.REQUEST: text_of,
    OutputContext.URL: url.write,
    OutputContext.SHELL: shell.write,
    OutputContext.XML: xml.write,
    OutputContext.PATH: path.write,
    OutputContext.JSON: partial(json.write, in_request=True),
}


class Templates:
    """One job's templates. Each method compiles once and returns a thread-safe function."""

    def __init__(
        self,
        macros: Mapping[str, str] | None = None,
        functions: Mapping[str, str] | None = None,
        seconds: float = RUN_SECONDS,
        builtins: Names | None = None,
    ) -> None:
        """`builtins` override the standard ones, as a job test does with `now`."""
        self._seconds = seconds
        self._program = Program(macros or {}, functions or {}, builtins or {})

    def text(
        self, source: str, field: str, context: OutputContext | Writer = OutputContext.PLAIN
    ) -> Render[str]:
        if context is OutputContext.PLAIN:
            source = source.removesuffix("\n")  # YAML's block styles add it.
        return self._reporting(self._text(source, field, context), field)

    def json(self, source: Any, field: str, in_request: bool = False) -> Render[Any]:
        """A YAML structure, or one template of JSON text."""
        if not isinstance(source, str):
            return self._reporting(self._structure(source, field, in_request), field)
        tree = self._program.parse(source.strip(), field)
        if expression := _lone_expression(tree):
            convert = partial(json.lone, in_request=in_request)
            value = self._expression(expression, field, convert, converts_text=True)
            return self._reporting(value, field)
        parts = self._parts(tree, field)
        return self._reporting(lambda names: json.parse(parts(names), in_request), field)

    def value(self, source: Any, field: str, missing_ok: bool = False) -> Render[Any]:
        """A template that prints one expression gives its value, and any other gives text."""
        return self._reporting(self._value(source, field, plain), field, missing_ok)

    def condition(
        self, source: str | bool, field: str, false_words: Collection[str] = ("false",)
    ) -> Render[bool]:
        """XML and headers hold only text, so a value that is one of `false_words` is false."""
        truth = partial(_truth, false_words=false_words)
        value = self._value(source, field, truth, converts_text=True)
        return self._reporting(lambda names: bool(value(names)), field)

    def prehook(self, source: str) -> Render[dict[str, Any]]:
        """The names that a pre-hook adds for later templates."""
        template = self._program.compile(self._program.parse(source, "prehook"), "prehook")

        def render(names: Names) -> dict[str, Any]:
            parts, assigned = self._program.run(template, names)
            added = {k: v for k, v in assigned.items() if not (k.startswith("_") and k in names)}
            return {**added, "_prehook": strings.strip(strings.as_quoted(compose(parts)))}

        return self._reporting(render, "prehook")

    def _reporting(self, render: Render[T], field: str, missing_ok: bool = False) -> Render[T]:
        """Gives each render its own limits, and turns any exception into the field's JobError."""

        def reporting(names: Names) -> Any:
            outer = current_budget.set(Budget(self._seconds))
            try:
                return render(names)
            except Exception as error:
                if missing_ok and isinstance(error, MissingKeyError):
                    return None
                raise failure(error, field) from None
            finally:
                current_budget.reset(outer)

        return reporting

    def _parts(self, tree: nodes.Template, field: str) -> Render[list[Part]]:
        template, run = self._program.compile(tree, field), self._program.run
        return lambda names: run(template, names)[0]

    def _text(self, source: str, field: str, context: OutputContext | Writer) -> Render[str]:
        parts_of = self._parts(self._program.parse(source, field), field)
        write = _WRITERS[context] if isinstance(context, OutputContext) else context
        allows_null = context in (OutputContext.PLAIN, OutputContext.JSON)

        def render(names: Names) -> str:
            parts = parts_of(names)
            if not allows_null:
                refuse_null(parts)
            return write(parts)

        return render

    def _expression(
        self,
        node: nodes.Expr,
        field: str,
        convert: Callable[[Any], Any],
        *,
        converts_text: bool = False,
    ) -> Render[Any]:
        """A path into plain data skips `convert`, unless it gives text and `converts_text`."""
        assignment = nodes.Assign(nodes.Name(_RESULT, "store"), node, lineno=node.lineno)
        template = self._program.compile(nodes.Template([assignment]), field)
        run = self._program.run

        def evaluate(names: Names) -> Any:
            return convert(run(template, names)[1][_RESULT])

        keys = path_of(node)
        if not keys or keys[0] not in _PLAIN_DATA:
            return evaluate

        def follow(names: Names) -> Any:
            value: Any = names
            try:
                for key in keys:
                    value = value[key]
            except (LookupError, TypeError):
                return evaluate(names)
            return convert(value) if converts_text and type(value) is str else value

        return follow

    def _value(
        self, source: Any, field: str, convert: Callable[[Any], Any], *, converts_text: bool = False
    ) -> Render[Any]:
        if not isinstance(source, str):
            return lambda _: source
        tree = self._program.parse(source.strip(), field)
        if expression := _lone_expression(tree):
            return self._expression(expression, field, convert, converts_text=converts_text)
        parts = self._parts(tree, field)
        return lambda names: convert(_only_value(parts(names)))

    def _structure(self, source: Any, field: str, in_request: bool) -> Render[Any]:
        context = OutputContext.REQUEST if in_request else OutputContext.PLAIN
        if isinstance(source, Mapping):
            entries = [
                (self._key(to_text(key), field, context), self._structure(item, field, in_request))
                for key, item in source.items()
            ]
            return lambda names: {key(names): item(names) for key, item in entries}
        if isinstance(source, list | tuple):
            items = [self._structure(item, field, in_request) for item in source]
            return lambda names: [item(names) for item in items]
        if not isinstance(source, str) or "{" not in source:
            return lambda _: source
        if expression := _lone_expression(self._program.parse(source.removesuffix("\n"), field)):
            return self._expression(expression, field, partial(plain, in_request=in_request))
        return self._text(source, field, context)

    def _key(self, source: str, field: str, context: OutputContext) -> Render[str]:
        return self._text(source, field, context) if "{" in source else lambda _: source


def _lone_expression(tree: nodes.Template) -> nodes.Expr | None:
    match tree.body:
        case [nodes.Output(nodes=[node])] if not isinstance(node, nodes.TemplateData):
            return node
    return None


def _only_value(parts: list[Part]) -> Any:
    """The one value among blank text, as `{% if %}` leaves it; otherwise the text."""
    match [part for part in parts if not _is_blank(part)]:
        case [Composed() as text]:
            return text
        case [Piece(origin=TextOrigin.VALUE, value=value)]:
            return value
    return strings.strip(compose(parts))


def _is_blank(part: Part) -> bool:
    """The author's white space, or the empty text that `log()` prints."""
    if isinstance(part, Composed):
        return False
    return not part.text.strip() if part.origin is TextOrigin.WRITTEN else part.value == ""


def _truth(value: Any, false_words: Collection[str]) -> bool:
    if isinstance(value, str) and value.strip().lower() in false_words:
        return False
    if not isinstance(value, Composed):
        return bool(value)
    shown = [piece for piece in leaves(value.parts) if piece.text.strip()]
    if len(shown) == 1 and shown[0].origin is TextOrigin.VALUE:
        return bool(shown[0].value)  # A macro that prints the result of a test.
    if not value.has_written:
        return bool(value)
    # The author's text, from a macro or around the braces: "false" must not count as true.
    try:
        return _TRUTH[value.strip().lower()]
    except KeyError:
        raise JobError(
            "a condition must give true or false; put the whole test inside one {{ ... }}"
        ) from None
