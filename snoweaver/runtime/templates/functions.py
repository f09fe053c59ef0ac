"""A project's Python functions, as templates call them."""

import hashlib
import io
import sys
import threading
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from ..errors import JobError, describe
from .data import argument
from .limits import not_counted

# The `log` of the run whose template is being rendered.
current_log: ContextVar[Callable[[str], Any] | None] = ContextVar("current_log", default=None)


def _print(*values: Any, file: Any = None, **options: Any) -> None:
    """Logs the line, masked. On standard output it would mix with a command's results."""
    log = current_log.get()
    if log and file in (None, sys.stdout, sys.stderr):
        print(*values, file=(line := io.StringIO()), **options)
        log(line.getvalue().removesuffix("\n"))
    else:
        print(*values, file=sys.stderr if file is None else file, **options)


class ProjectFunction:
    """Runs its file on the first call, so that a job pays only for the imports it uses."""

    def __init__(self, name: str, source: str) -> None:
        self._name = name
        self._source = source
        self._filename = f"functions/{name}.py"
        self._function: Callable[..., Any] | None = None
        self._lock = threading.Lock()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        args = tuple(map(argument, args))
        kwargs = {name: argument(value) for name, value in kwargs.items()}
        try:
            with not_counted():
                return (self._function or self._load())(*args, **kwargs)
        except JobError:
            raise
        except SystemExit:
            raise JobError(f"function {self._name} tried to exit; return or raise") from None
        except Exception as error:
            lines = [
                line
                for frame, line in traceback.walk_tb(error.__traceback__)
                if frame.f_code.co_filename == self._filename
            ]
            place = f" at {self._filename}:{lines[-1]}" if lines else ""
            raise JobError(f"function {self._name} failed{place}: {describe(error)}") from None

    def _load(self) -> Callable[..., Any]:
        with self._lock:
            if self._function is None:
                digest = hashlib.sha256(self._source.encode()).hexdigest()[:12]
                module = ModuleType(f"snoweaver_function_{self._name}_{digest}")
                # Dataclasses and pickle look a class's module up by name.
                sys.modules[module.__name__] = module
                vars(module)["print"] = _print
                exec(compile(self._source, self._filename, "exec"), vars(module))
                function = vars(module).get(self._name)
                if not callable(function):
                    raise JobError(f"{self._filename} must define a function named {self._name}")
                self._function = function
            return self._function
