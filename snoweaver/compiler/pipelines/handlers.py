"""How history tells `on_failure` from `finally`, which share the graph's one finalizer.

Its comment names the handlers that it holds, and its return value says how each has ended.
"""

import re
from collections.abc import Iterable

from snoweaver.compiler.pipelines.names import FINALIZER
from snoweaver.compiler.sql import string

_HANDLERS = re.compile(r"Runs (on_failure)?(?: and )?(finally)?\.")


def describe_handlers(names: Iterable[str]) -> str:
    return f"Runs {' and '.join(names)}."


def read_handlers(comment: str) -> tuple[str, ...]:
    found = _HANDLERS.match(comment)
    return tuple(filter(None, found.groups())) if found else (FINALIZER,)


def report_progress(progress: str) -> str:
    """`progress` is like "on_failure failed, finally succeeded"."""
    return f"CALL SYSTEM$SET_RETURN_VALUE({string(progress)})"


def read_progress(return_value: str | None) -> dict[str, str]:
    return dict(re.findall(r"(on_failure|finally) (succeeded|failed)", return_value or ""))
