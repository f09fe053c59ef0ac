"""Stand-ins for what only a real run can know: a secret, or the result of a `call_proc`.

Each prints as a label in square brackets, and whatever is worked out from one is a label too.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from typing import Any

from snoweaver.runtime.templates import CHECK_SECONDS, Templates
from snoweaver.runtime.templates.builtins import json_loads
from snoweaver.runtime.templates.fields import Render
from snoweaver.runtime.templates.limits import check_time

# From a label, these would give a value that looks real and is not.
_DERIVING_FILTERS = frozenset({"b64decode", "b64encode", "hmac", "hmac_sha256", "sha256", "length"})


class Unknown:
    def __init__(self, label: str, shown: set[str]) -> None:
        self._label = label
        self._shown = shown

    def __str__(self) -> str:
        self._shown.add(text := f"[{self._label}]")
        return text

    def tolist(self) -> str:
        """How the runtime asks a foreign object for its JSON form."""
        return str(self)

    def __getitem__(self, key: Any) -> "Unknown":
        suffix = f".{key}" if isinstance(key, str | int) else ""
        return Unknown(self._label + suffix, self._shown)

    def __iter__(self) -> Iterator["Unknown"]:
        yield self[0]

    def __call__(self, *_: Any, **__: Any) -> "Unknown":
        return self

    def __contains__(self, _: Any) -> bool:
        return True

    def items(self) -> list[tuple["Unknown", "Unknown"]]:
        return [(self["key"], self["value"])]

    def __add__(self, other: Any) -> Any:
        return f"{self}{other}" if isinstance(other, str) else self

    def __radd__(self, other: Any) -> Any:
        return f"{other}{self}" if isinstance(other, str) else self

    __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __call__
    __floordiv__ = __mod__ = __call__
    __lt__ = __le__ = __gt__ = __ge__ = __contains__


class OfflineTemplates(Templates):
    """Templates whose functions and filters let an unknown value pass through them."""

    def __init__(self, macros: Mapping[str, str], functions: Mapping[str, str]) -> None:
        super().__init__(macros, functions, CHECK_SECONDS)
        self._shown: set[str] = set()
        # The function that was last compiled for each field.
        self.compiled: dict[str, Render[Any]] = {}
        program: Any = self._program
        for name, function in program.functions.items():
            program.functions[name] = self._passing(name, function, derives=True)
        for name, function in program.sandbox.filters.items():
            derives = name in _DERIVING_FILTERS or name in functions
            program.sandbox.filters[name] = self._passing(name, function, derives=derives)
        program.sandbox.filters["json_loads"] = self._json_loads
        if "json_loads" not in program.functions:
            program.functions["json_loads"] = self._json_loads

    def unknown(self, label: str) -> Unknown:
        return Unknown(label, self._shown)

    def _reporting(self, render: Render[Any], field: str, missing_ok: bool = False) -> Render[Any]:
        self.compiled[field] = super()._reporting(render, field, missing_ok)
        return self.compiled[field]

    def _json_loads(self, text: Any) -> Any:
        # A pre-hook's output is text by the time that another template reads it.
        if isinstance(text, str) and text.strip() in self._shown:
            return self.unknown(text.strip()[1:-1])
        return text if isinstance(text, Unknown) else json_loads(text)

    def _passing(self, name: str, function: Callable[..., Any], *, derives: bool) -> Any:
        @wraps(function, updated=("__dict__",) if hasattr(function, "jinja_pass_arg") else ())
        def passing(*positional: Any, **named: Any) -> Any:
            source = self._source([positional, named])
            if source is None:
                return function(*positional, **named)
            if not derives:
                try:
                    return function(*positional, **named)
                except Exception:
                    pass  # It failed on a placeholder. The real value may work.
            return self.unknown(f"{name} of {source}")

        return passing

    def _source(self, value: Any) -> str | None:
        """The label of an unknown value that is in this one, or is printed in it."""
        if isinstance(value, Unknown):
            return str(value)[1:-1]
        if isinstance(value, str):
            return next((text[1:-1] for text in sorted(self._shown) if text in value), None)
        if isinstance(value, dict):
            value = list(value.values())
        if isinstance(value, list | tuple):
            check_time()
            return next(filter(None, map(self._source, value)), None)
        return None
