"""The functions, filters and tests that every template has."""

import base64
import binascii
import hashlib
import hmac
import operator
import uuid
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta, tzinfo
from functools import reduce, wraps
from itertools import chain, repeat
from typing import Any, NoReturn
from urllib.parse import quote, urlencode
from zoneinfo import ZoneInfo

import markupsafe
from jinja2 import Environment, Undefined, pass_environment
from jinja2.filters import FILTERS as JINJA_FILTERS
from jinja2.filters import do_int, make_attrgetter
from jinja2.tests import TESTS as JINJA_TESTS
from jinja2.utils import Cycler, Namespace

from ..errors import JobError
from ..values import dumps, loads, to_text
from . import arithmetic, strings, times
from .data import kind_of, plain
from .escaping import json as json_text
from .text import Composed, TextOrigin, has_authored, holds_null, marked, printed

MAX_RANGE = 1_000_000
_MAX_JSON_INDENT = 100
# These need the run, which passes them among its names.
RUN_BUILTIN_NAMES = frozenset({"call_proc", "log", "sleep"})


def now(tz: str = "UTC") -> datetime:
    try:
        zone: tzinfo = UTC if tz.upper() == "UTC" else ZoneInfo(str(tz))
    except (KeyError, ValueError, OSError):
        raise JobError(f"{tz!r} is not a time zone; use a name such as 'Europe/Paris'") from None
    return datetime.now(zone)


def json_loads(text: Any) -> Any:
    if isinstance(text, Composed) and has_authored(text):
        return loads(json_text.write(text.parts, in_request=False))
    if text is None or isinstance(text, str | bytes):
        return text if text is None else loads(text)
    raise JobError(f"json_loads takes text, but got {kind_of(plain(text))}")


def json_dumps(value: Any, indent: int | None = None, sort_keys: bool = False) -> Composed:
    if indent and indent > _MAX_JSON_INDENT:
        raise JobError(f"the indent of JSON is limited to {_MAX_JSON_INDENT}")
    data = plain(value)
    text = dumps(data, indent=indent, sort_keys=sort_keys)
    return marked(text, TextOrigin.JSON, data if isinstance(data, str) else (), holds_null(value))


def raise_exception(message: Any) -> NoReturn:
    raise JobError(str(to_text(message)))


def _range(*bounds: int) -> range:
    numbers = range(*bounds)
    if numbers[MAX_RANGE:]:
        raise JobError(f"range() is limited to {MAX_RANGE:,} numbers")
    return numbers


def _joiner(sep: str | None = None) -> Callable[[], str]:
    """Replaces Jinja's `joiner`, whose default comma would be escaped as a value."""
    separator = marked(", ", TextOrigin.QUOTED) if sep is None else sep
    return chain([marked("", TextOrigin.QUOTED)], repeat(separator)).__next__


def _timedelta(**amounts: Any) -> timedelta:
    return timedelta(**{unit: float(amount) for unit, amount in amounts.items()})


def _bytes(value: Any) -> bytes:
    return value if isinstance(value, bytes) else to_text(value).encode()


def _b64encode(value: Any, urlsafe: bool = False) -> str:
    return base64.b64encode(_bytes(value), b"-_" if urlsafe else None).decode()


def _b64decode(value: Any) -> str | bytes:
    """Text where the result is UTF-8; otherwise bytes, which can still be a key for `hmac`."""
    encoded = b"".join(_bytes(value).split()).rstrip(b"=")
    try:
        data = base64.b64decode(encoded + b"=" * (-len(encoded) % 4), b"-_", validate=True)
    except binascii.Error:
        raise JobError("b64decode got text that is not base64") from None
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def _digest(data: bytes, output: str) -> str | bytes:
    match output:
        case "hex":
            return data.hex()
        case "base64":
            return _b64encode(data)
        case "bytes":
            return data
    raise JobError("a digest's output must be hex, base64 or bytes")


def _sha256(value: Any, output: str = "hex") -> str | bytes:
    return _digest(hashlib.sha256(_bytes(value)).digest(), output)


def _hmac(value: Any, key: Any, algorithm: str = "sha256", output: str = "hex") -> str | bytes:
    if key is None:
        raise JobError("the key for hmac is NULL")
    if algorithm not in ("sha1", "sha256", "sha384", "sha512"):
        raise JobError("hmac's algorithm must be sha1, sha256, sha384 or sha512")
    return _digest(hmac.digest(_bytes(key), _bytes(value), str(algorithm)), output)


def _hmac_sha256(value: Any, key: Any, output: str = "hex") -> str | bytes:
    return _hmac(value, key, "sha256", output)


def _urlencode(value: Any) -> Composed:
    null, data = holds_null(value), plain(value)
    if isinstance(data, dict):
        data = [list(pair) for pair in data.items()]
    if not isinstance(data, list) or not all(isinstance(pair, list) for pair in data):
        return marked(quote(to_text(data)), TextOrigin.URL_ENCODED, to_text(data), null)
    fields = [
        (to_text(name), to_text(item))
        for name, items in data
        for item in (items if isinstance(items, list) else [items])
        if item is not None
    ]
    return marked(urlencode(fields), TextOrigin.QUERY_STRING, null=null)


def _escape(value: Any) -> Composed:
    text = str(to_text(value))
    return marked(str(markupsafe.escape(text)), TextOrigin.XML_ESCAPED, text, holds_null(value))


def _string(value: Any) -> str:
    part = printed(value)
    return part if isinstance(part, Composed) else part.text


def _method(name: str) -> Callable[..., Any]:
    def apply(text: str, *args: Any) -> Any:
        if isinstance(text, Composed):
            return strings.METHODS[name](text, *args)
        return getattr(text, name)(*args)

    return apply


def _trim(text: str, chars: str | None = None) -> Any:
    return _method("strip")(text, chars)


def _format(pattern: str, *args: Any, **kwargs: Any) -> Any:
    return strings.percent_format(pattern, kwargs or args)


def _attributes(environment: Environment, items: Iterable[Any], name: Any) -> Iterable[Any]:
    return items if name is None else map(make_attrgetter(environment, name), items)


@pass_environment
def _join(environment: Environment, items: Any, d: Any = "", attribute: Any = None) -> Any:
    return None if items is None else strings.join(d, _attributes(environment, items, attribute))


@pass_environment
def _sum(environment: Any, items: Any, attribute: Any = None, start: Any = 0) -> Any:
    return reduce(environment.add, _attributes(environment, items, attribute), start)


def _converter(convert: Callable[..., Any]) -> Callable[..., Any]:
    """`int` or `float`. Jinja's own turn text that is not a number into 0, without an error."""

    def apply(value: Any, default: Any = ..., base: int = 10) -> Any:
        if isinstance(value, Undefined):
            value = plain(value)
        if base != 10 and isinstance(value, str):
            number = do_int(value, None, base)  # type: ignore[arg-type]
        else:
            number = arithmetic.to_number(value)  # type: ignore[assignment]
        if number is not None:
            return convert(number)
        if default is ... and value is not None:
            raise JobError(f"{kind_of(value)} is not a number; give a fallback, as in `| int(0)`")
        return None if default is ... else default

    return apply


def _to_int(number: arithmetic.Number) -> int:
    whole = arithmetic.calculate("//", arithmetic.absolute(number), 1)
    return int(-whole if number < 0 else whole)


def _to_float(number: arithmetic.Number) -> Any:
    return arithmetic.to_number(f"{number:d}.0") if isinstance(number, int) else number


def _keeps_null(function: Callable[..., Any], on_text: bool = False) -> Callable[..., Any]:
    """NULL in gives NULL out, as in SQL. Jinja's filters would work on the word None."""
    position = 1 if hasattr(function, "jinja_pass_arg") else 0

    @wraps(function)
    def apply(*args: Any, **kwargs: Any) -> Any:
        value = args[position]
        if value is None:
            return None
        if on_text and not isinstance(value, str):
            args = (*args[:position], _string(value), *args[position + 1 :])
        return strings.derived(function(*args, **kwargs), value)

    return apply


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: compare(arithmetic.comparable(a), arithmetic.comparable(b))


FUNCTIONS: Mapping[str, Any] = {
    "cycler": Cycler,
    # Not the class, whose unbound methods could change read-only data.
    "dict": lambda *args, **kwargs: dict(*args, **kwargs),
    "joiner": _joiner,
    "json_dumps": json_dumps,
    "json_loads": json_loads,
    "namespace": Namespace,
    "now": now,
    "raise_exception": raise_exception,
    "range": _range,
    "timedelta": _timedelta,
    "uuid": lambda: str(uuid.uuid4()),
}
BUILTIN_NAMES = frozenset(FUNCTIONS) | RUN_BUILTIN_NAMES

_TEXT_FILTERS: dict[str, Callable[..., Any]] = {
    **{
        name: JINJA_FILTERS[name]
        for name in ("capitalize", "center", "striptags", "title", "truncate", "urlize", "wordwrap")
    },
    "e": _escape,
    "escape": _escape,
    "forceescape": _escape,
    "format": _format,
    "indent": strings.indent,
    "lower": _method("lower"),
    "replace": strings.replace,
    "string": _string,
    "trim": _trim,
    "upper": _method("upper"),
}
_VALUE_FILTERS: dict[str, Callable[..., Any]] = {
    "abs": arithmetic.absolute,
    "b64decode": _b64decode,
    "b64encode": _b64encode,
    "hmac": _hmac,
    "hmac_sha256": _hmac_sha256,
    "round": arithmetic.rounded,
    "sha256": _sha256,
    "to_datetime": times.to_datetime,
    "to_epoch": times.to_epoch,
    "urlencode": _urlencode,
}
FILTERS: Mapping[str, Any] = {
    **JINJA_FILTERS,
    **{name: _keeps_null(function, on_text=True) for name, function in _TEXT_FILTERS.items()},
    **{name: _keeps_null(function) for name, function in _VALUE_FILTERS.items()},
    "float": _converter(_to_float),
    "int": _converter(_to_int),
    "join": _join,
    "json_dumps": json_dumps,
    "json_loads": json_loads,
    "raw": strings.raw,
    # Does nothing, since people write it by habit after `tojson`. Only `raw` stops escaping.
    "safe": lambda value: value,
    "sum": _sum,
    "tojson": json_dumps,
}
_COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
TESTS: Mapping[str, Any] = {
    **{
        name: _comparison(test) if test in _COMPARISONS else test
        for name, test in JINJA_TESTS.items()
    },
    "in": lambda item, container: arithmetic.contains(container, item),
}
