"""Loads a routine's handler, and reports its exceptions as Snowflake does."""

import builtins
import importlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from snoweaver.local.core.context import Context
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.errors import EngineError, compilation_error
from snoweaver.local.handlers import imports, snowflake_module
from snoweaver.local.handlers.definition import StoredRoutine
from snoweaver.local.security.integrations import check_access
from snoweaver.local.stages.locations import read_file

_MODULE_NAME = "udf_py_code"


@dataclass(frozen=True)
class _Loaded:
    entry: CatalogEntry
    imports: imports.Imports | None
    handler: Any


def verify(context: Context, routine: StoredRoutine) -> None:
    """What CREATE checks. Snowflake would install a missing package, so only a call needs it."""
    if imports.missing_packages(routine["packages"]):
        check_access(context, routine["integrations"], routine["secrets"].values())
    else:
        load(context, routine)


def load(context: Context, routine: StoredRoutine) -> Any:
    """The handler. What it depends on is checked each time, and its module runs once."""
    check_access(context, routine["integrations"], routine["secrets"].values())
    imports.require_packages(routine["packages"])
    unpacked = _unpack(context, routine)
    if unpacked:
        imports.activate(unpacked)
    loaded: dict[object, _Loaded] = context.engine.cache.setdefault("handlers", {})
    key = (routine.entry.kind, routine.name, routine.entry.signature)
    known = loaded.get(key)
    if not known or known.entry.properties != routine.entry.properties or known.imports != unpacked:
        with running(context, routine):
            handler = _find_handler(routine, unpacked)
        _check_shape(routine, handler)
        known = loaded[key] = _Loaded(routine.entry, unpacked, handler)
    return known.handler


@contextmanager
def running(context: Context, routine: StoredRoutine) -> Iterator[None]:
    with snowflake_module.serving(context, routine):
        try:
            yield
        except (Exception, SystemExit) as error:
            context.check_interrupt()
            raise EngineError(
                f"Python Interpreter Error: {type(error).__name__}: {error}\n"
                f" in function {routine.name.name} with handler {routine['handler']}",
                100357,
            ) from None


def is_vectorized(function: Any) -> bool:
    return getattr(function, "_sf_vectorized_input", None) is not None


def _unpack(context: Context, routine: StoredRoutine) -> imports.Imports | None:
    if not routine["imports"]:
        return None
    home = context.for_procedure(database=routine.name.database, schema=routine.name.schema)
    files = {path.rpartition("/")[2]: read_file(home, path) for path in routine["imports"]}
    return imports.unpack(files, context.engine.directory / "imports", context.engine.installed)


def _find_handler(routine: StoredRoutine, unpacked: imports.Imports | None) -> Any:
    module = ModuleType(_MODULE_NAME)
    restricted = imports.importer(unpacked.modules if unpacked else ())
    vars(module)["__builtins__"] = {**vars(builtins), "__import__": restricted}
    if routine["body"] is not None:
        sys.modules[_MODULE_NAME] = module  # dataclasses look their module up
        exec(compile(routine["body"], "_udf_code.py", "exec", dont_inherit=True), vars(module))
    path, _, name = routine["handler"].rpartition(".")
    if path:
        restricted(path)
        module = importlib.import_module(path)
    if not hasattr(module, name):
        raise AttributeError(f"Could not find the handler '{name}' in the Python code")
    return getattr(module, name)


def _check_shape(routine: StoredRoutine, handler: Any) -> None:
    count = len(routine.parameters) + routine.is_procedure
    function = handler
    if routine.columns is not None and not routine.is_procedure:
        if not inspect.isclass(handler):
            raise compilation_error("The handler of a table function must be a class.")
        function, end = getattr(handler, "process", None), getattr(handler, "end_partition", None)
        if is_vectorized(end) == (function is not None):
            raise compilation_error(
                "A table function's class needs either process or a vectorized end_partition."
            )
        function = function or end
        count = 1 + (1 if is_vectorized(function) else count)
    elif is_vectorized(function):
        count = 1
    if is_vectorized(function) and "pandas" not in map(imports.package_name, routine["packages"]):
        raise compilation_error("A vectorized handler needs pandas among its PACKAGES.")
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        raise compilation_error(
            f"The handler {routine['handler']} of {routine.name.name} "
            f"cannot be called with {count} arguments.",
            100357,
        ) from None
