"""Data on its way into and out of templates."""

from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NoReturn

from jinja2 import StrictUndefined, Undefined, UndefinedError
from jinja2.utils import missing

from ..errors import JobError
from ..values import json_form
from .limits import check_time
from .text import Composed, TextOrigin, marked, refuse_null

_MAX_KEYS_NAMED = 20
_MAX_KEY_LENGTH = 60
_SCALARS = frozenset({str, int, float, bool, Decimal, type(None)})


def refuse_change(*_: Any, **__: Any) -> NoReturn:
    raise JobError("the job's own data cannot be changed; make a copy first with `.copy()`")


class Headers(Mapping[str, str]):
    """A reply's headers, found in any letter case. Cookies are masked once a template reads one."""

    def __init__(self, headers: dict[str, str], mask_cookies: Callable[[], None]) -> None:
        self._headers = headers
        self._mask_cookies = mask_cookies

    def __getitem__(self, name: str) -> str:
        if str(name).lower() == "set-cookie":
            self._mask_cookies()
        return self._headers[str(name).lower()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._headers)

    def __len__(self) -> int:
        return len(self._headers)


class Trusted(dict[str, Any]):
    """Read-only data whose text goes into an endpoint as written. Make it once, and share it."""

    def __init__(self, mapping: Mapping[str, Any]) -> None:
        super().__init__({key: _trust(value) for key, value in mapping.items()})

    __setitem__ = __delitem__ = __ior__ = refuse_change
    clear = pop = popitem = setdefault = update = refuse_change

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class _TrustedList(list[Any]):
    __setitem__ = __delitem__ = __iadd__ = __imul__ = refuse_change
    append = clear = extend = insert = pop = remove = reverse = sort = refuse_change

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def _trust(value: Any) -> Any:
    if isinstance(value, str):
        return marked(str(value), TextOrigin.TRUSTED)
    if isinstance(value, Mapping):
        return Trusted(value)
    return _TrustedList(map(_trust, value)) if isinstance(value, list) else value


def plain(value: Any, in_request: bool = False) -> Any:
    """A copy made only of JSON types and Decimals."""
    if type(value) in _SCALARS or isinstance(value, float):
        return value
    if isinstance(value, str):
        if in_request and isinstance(value, Composed):
            refuse_null(value.parts)
        return str(value)
    check_time()
    if isinstance(value, dict):
        return {plain(key, in_request): plain(item, in_request) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item, in_request) for item in value]
    if type(value) is Undefined:  # An inline `if` that has no `else`.
        return None
    return int(value) if isinstance(value, int) else plain(json_form(value), in_request)


def argument(value: Any) -> Any:
    """A value as a Python function should get it."""
    if isinstance(value, Composed | Trusted | _TrustedList | Undefined):
        return plain(value)
    return value


class MissingKeyError(UndefinedError):
    """The data lacks a key, as opposed to the template using a name that does not exist."""


class Missing(StrictUndefined):
    """An undefined name or key. Its message names keys, but never shows a value."""

    __slots__ = ()

    def __init__(
        self,
        hint: str | None = None,
        obj: Any = missing,
        name: str | None = None,
        exc: Any = None,
    ) -> None:
        # Jinja gives neither an object nor a name for the `first` or `last` of an empty array.
        is_name = obj is missing and name is not None
        super().__init__(hint, obj, name, exc or (UndefinedError if is_name else MissingKeyError))

    @property
    def _undefined_message(self) -> str:
        data, name = self._undefined_obj, self._undefined_name
        if self._undefined_hint or data is missing:
            return super()._undefined_message
        if isinstance(data, Mapping):
            return f"there is no key {name!r}; {_describe_keys(data)}"
        if isinstance(data, list | tuple) and isinstance(name, int):
            return f"there is no item {name} in an array of {len(data)}"
        return f"there is no key {name!r} in {kind_of(data)}"


def _describe_keys(data: Mapping[Any, Any]) -> str:
    if not data:
        return "the object is empty"
    # Long keys are left out whole: half of a secret would escape masking.
    named = [str(key) for key in data if len(str(key)) <= _MAX_KEY_LENGTH][:_MAX_KEYS_NAMED]
    if len(named) < len(data):
        named.append(f"({len(data) - len(named)} more)")
    return "the keys are " + ", ".join(named)


def kind_of(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, str):
        return "text"
    if isinstance(value, bool):
        return "a boolean"
    if isinstance(value, int | float | Decimal):
        return "a number"
    if isinstance(value, Mapping):
        return "an object"
    return "an array" if isinstance(value, list | tuple) else f"a {type(value).__name__}"
