"""Renders the templates in a pipeline's SQL. A value never becomes SQL text unless it is `raw`."""

import json
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, wraps
from typing import Any, NoReturn

from jinja2 import StrictUndefined, TemplateSyntaxError, UndefinedError, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from snoweaver.project.pipelines.sql_text import (
    Lookup,
    ObjectName,
    Slot,
    Sql,
    SqlMistake,
    Value,
    slot,
    split_statements,
)
from snoweaver.project.wording import describe, is_template, suggest
from snoweaver.runtime.templates.limits import CHECK_SECONDS, LimitedEnvironment, limited_to
from snoweaver.runtime.templates.sandbox import Sandbox
from snoweaver.runtime.values import to_text

MAX_CHARACTERS = 1_000_000
_LOOKUPS = ("output_of", "config", "error")
_NAMES = "SQL here can use _proj.NAME, output_of('task'), config('key') and error()."
# These ask only whether a name exists, which is known before the run.
_EXISTENCE_CHECKS = ("d", "default", "defined", "undefined")

_job_sandbox = cache(Sandbox)


class _Raw(str):
    pass


@dataclass(frozen=True, repr=False)
class _Fragment:
    """A name or a lookup as a template sees it. The compiler writes its SQL, so it has no text."""

    slot: ObjectName | Lookup

    def refuse(self, *_: object) -> NoReturn:
        if isinstance(self.slot, ObjectName):
            raise ValueError("`identifier` must come last; put what it applies to in brackets")
        raise ValueError(
            f"{self.slot.written} is SQL, so it must stand alone between {{{{ and }}}}"
        )

    __str__ = __repr__ = __iter__ = __contains__ = __getitem__ = __call__ = refuse
    __neg__ = __pos__ = __index__ = __lt__ = __le__ = __gt__ = __ge__ = refuse


class _RunValue(_Fragment):
    """A lookup has no value yet, so it cannot be tested either."""

    __bool__ = __eq__ = __hash__ = _Fragment.refuse


def _refuse_any(refused: type[_Fragment], *values: Any) -> None:
    for value in values:
        if isinstance(value, refused):
            value.refuse()


class _Sandbox(LimitedEnvironment, ImmutableSandboxedEnvironment):
    intercepted_binops = Sandbox.intercepted_binops

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        _refuse_any(_Fragment, left, right)
        # Jobs' arithmetic is exact, and refuses absurd sizes.
        return _job_sandbox().call_binop(context, operator, left, right)

    def getattr(self, obj: Any, attribute: str) -> Any:
        _refuse_any(_Fragment, obj)
        # As in jobs, a key wins over a method.
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        if isinstance(obj, dict) and not hasattr(obj, attribute):
            hint = f"there is no key `{attribute}`. {suggest(attribute, obj)}"
            return self.undefined(hint.strip())
        return super().getattr(str(obj) if isinstance(obj, _Raw) else obj, attribute)


def has_lookup(text: str) -> bool:
    """Whether a template names something that is known only while the pipeline runs."""
    try:
        tokens = list(_environment().lex(text)) if is_template(text) else []
    except TemplateSyntaxError:
        return False
    words = [token for _, kind, token in tokens if kind in ("name", "operator")]
    triples = zip(["", *words], words, words[1:], strict=False)
    return any(
        name in _LOOKUPS and after == "(" and before != "." for before, name, after in triples
    )


def read_sql(
    text: str, variables: Mapping[str, Any], arguments: Iterable[str] | None = None
) -> list[Sql]:
    """The statements in `text`, or a SqlMistake. A job's SQL has its `arguments` as `_vars`."""
    if "\0" in text:
        raise SqlMistake(1, "This SQL holds a NUL character.", "Save it as UTF-8 text.")
    slots: list[Slot] = []
    names: dict[str, Any] = {"_proj": dict(variables)}
    if arguments is not None:
        names["_vars"] = {name: _RunValue(Lookup("_vars", name)) for name in arguments}
    return split_statements(_filled(text, names, slots), slots)


def read_text(text: str, variables: Mapping[str, Any]) -> Sql:
    """An expression for a template of plain text. A lookup that is NULL adds nothing to it."""
    slots: list[Slot] = []
    pieces = _filled(text.replace("\0", ""), {"_proj": dict(variables)}, slots).split("\0")
    expression = Sql(1, [Value(pieces[0])])
    for index, following in zip(pieces[1::2], pieces[2::2], strict=False):
        found = slots[int(index)]
        if isinstance(found, Lookup):
            expression.parts += [" || COALESCE(", found, "::VARCHAR, '')"]
        else:
            value = found.written if isinstance(found, ObjectName) else found.value
            following = to_text(value) + following
        expression.parts += [" || ", Value(following)] if following else []
    return expression


def _filled(text: str, names: Mapping[str, Any], slots: list[Slot]) -> str:
    if any(opening in text for opening in ("{{", "{%", "{#")):
        with limited_to(CHECK_SECONDS):
            text = _render(text, names, slots)
    if len(text) > MAX_CHARACTERS:
        cause = f"This SQL has more than {MAX_CHARACTERS:,} characters."
        raise SqlMistake(1, cause, "Split it into several tasks.")
    return text


def _render(text: str, names: Mapping[str, Any], slots: list[Slot]) -> str:
    pieces, size = [], 0
    try:
        template = _environment().from_string(text)
        for piece in template.generate(names, _slots=slots):
            pieces.append(piece)
            if (size := size + len(piece)) > MAX_CHARACTERS:
                break
    except TemplateSyntaxError as error:
        cause = f"This template cannot be read: {str(error.message).rstrip('.')}."
        remedy = "Braces that belong to the SQL go between {% raw %} and {% endraw %}."
        raise SqlMistake(error.lineno, cause, remedy) from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno or 1 for frame in frames if frame.filename == "<template>"]
        cause = f"This template cannot be rendered: {str(error).rstrip('.')}"
        known = "SQL here can use _proj.NAME and _vars.NAME." if "_vars" in names else _NAMES
        remedy = known if isinstance(error, UndefinedError) and "?" not in cause else ""
        raise SqlMistake([1, *lines][-1], cause + "." * (cause[-1] != "?"), remedy) from None
    return "".join(pieces)


@cache
def _environment() -> _Sandbox:
    environment = _Sandbox(
        undefined=StrictUndefined, finalize=_to_slot, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.use_filters(environment.filters | {"identifier": _identifier, "raw": _Raw})
    for table, refused in ((environment.filters, _Fragment), (environment.tests, _RunValue)):
        for name in table.keys() - _EXISTENCE_CHECKS:
            table[name] = _refusing(refused, table[name])
    environment.globals |= {"output_of": output_of, "config": config, "error": error}
    return environment


def _refusing(refused: type[_Fragment], function: Any) -> Callable[..., Any]:
    """Guards a filter or a test. Otherwise `| int` would give 0, and `is none` false."""
    position = 1 if hasattr(function, "jinja_pass_arg") else 0

    @wraps(function)
    def apply(*args: Any, **kwargs: Any) -> Any:
        _refuse_any(refused, args[position])
        return function(*args, **kwargs)

    return apply


def output_of(task: str) -> _RunValue:
    return _RunValue(Lookup("output_of", str(task)))


def config(key: str) -> _RunValue:
    return _RunValue(Lookup("config", str(key)))


def error() -> _RunValue:
    return _RunValue(Lookup("error"))


def _identifier(value: Any) -> _Fragment:
    name = str(value).strip()
    if not isinstance(value, str) or not name or not name.isprintable():
        raise ValueError(f"`identifier` takes a name, not {describe(value)}")
    return _Fragment(ObjectName(name))


@pass_context
def _to_slot(context: Context, value: Any) -> str:
    """Prints a slot in place of a value, so that the compiler can quote the value later."""
    if isinstance(value, _Raw):
        return value
    if isinstance(value, _Fragment):
        value = value.slot
    else:
        json.dumps(value, default=_refuse, allow_nan=False)
        if isinstance(value, str) and "\0" in value:
            raise ValueError("SQL that a macro or a set block wrote needs `| raw`")
        value = Value(value)
    slots: list[Slot] = context["_slots"]
    slots.append(value)
    return slot(len(slots) - 1)


def _refuse(value: Any) -> str:
    # An undefined name and a fragment each raise their own error here.
    text = str(value)
    if isinstance(value, Decimal):
        return text
    raise TypeError("a function needs its brackets" if callable(value) else "this is not a value")
