"""The ports that a job's handler is given for one test case.

A routine runs its own copy of the runtime, out of the staged zip. Its classes differ from those of
`snoweaver.runtime`, so the ports get them from `runtime()`.
"""

import copy
import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any

from snoweaver.compiler.routines.statements import runtime_package
from snoweaver.compiler.sql import quoted, string
from snoweaver.project.models.tests import Case
from snoweaver.runtime.definition import Definition
from snoweaver.runtime.ports import Ports
from snoweaver.runtime.quoting import UNQUOTED_NAME
from snoweaver.runtime.templates.builtins import now
from snoweaver.runtime.values import dumps
from snoweaver.testing.scripts import RemoteFile, Script


@dataclass
class Observed:
    """What a case's job did."""

    # A web request's method, url, headers and body, or an SSH job's command.
    requests: list[dict[str, Any]] = field(default_factory=list)
    error: str | None = None
    # What went wrong whatever the case expects, such as a request that has no reply.
    faults: list[str] = field(default_factory=list)
    remote_files: dict[str, RemoteFile] = field(default_factory=dict)
    output: Any = None
    rows: list[Any] = field(default_factory=list)
    # Of the table that the job loads.
    table: list[dict[str, Any]] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    rejects: list[Any] = field(default_factory=list)
    each: dict[str, str] = field(default_factory=dict)
    cursor: Any = None
    # Every path on the DATA stage, with the content of those that the case names.
    files: dict[str, bytes | None] = field(default_factory=dict)


def runtime(module: str) -> Any:
    return importlib.import_module(f"{runtime_package()}.{module}")


class CaseEnvironment(Ports, ABC):
    """Each abstract method replaces one of the job's real client, which it gets as `real`."""

    scripted = True
    logs_runs = False

    def __init__(self, job: str, case: Case, script: Script) -> None:
        self.job, self.case, self.script = job, case, script
        self.observed = Observed()
        self._handlers: dict[str, Any] = {}
        self._builtins: dict[str, Callable[..., Any]] = {}
        if moment := script.now:
            self._builtins["now"] = lambda tz="UTC": moment.astimezone(now(tz).tzinfo)

    def run_handler(self, compiled: Any, method: str, *arguments: Any) -> Any:
        """Call `method` on a new handler, so that no token or connection outlasts a case."""
        definition = compiled.job.definition
        if (name := definition["name"]) not in self._handlers:
            self._handlers[name] = type(compiled)(self._adapted(definition), self)
        with self.guard() if definition["functions"] else nullcontext():
            result = getattr(self._handlers[name], method)(*arguments)
            return list(result) if isinstance(result, Generator) else result

    @abstractmethod
    def send(self, real: Callable[..., Any], request: Any, timeout: float) -> Any: ...

    @abstractmethod
    def execute(self, real: Callable[..., Any], *arguments: Any) -> Any: ...

    @abstractmethod
    def remote_files(
        self, real: Callable[..., Any], *arguments: Any
    ) -> AbstractContextManager[Any]: ...

    def guard(self) -> AbstractContextManager[None]:
        """Around a job with Python functions, which can reach the network without any port."""
        return nullcontext()

    def shows(self, event: str) -> bool:
        return True

    def http(self, transport: Any) -> Any:
        return SimpleNamespace(send=partial(self.send, transport.send))

    def ssh(self, client: Any) -> Any:
        return SimpleNamespace(
            run_command=partial(self.execute, client.run_command),
            open_files=partial(self.remote_files, client.open_files),
        )

    def templates(self, definition: Definition) -> Any:
        sources = definition["macros"], definition["functions"]
        return runtime("templates").Templates(*sources, builtins=self._builtins)

    def new_masker(self, parent: Any) -> Any:
        return runtime("secrets.masking").Masker(parent)

    def log(self, job: str, message: str, event: str, level: int, **attributes: str) -> None:
        # Noted even when `on_error: continue` keeps it from the caller.
        if event in ("failure", "row_failure"):
            self.observed.error = f"{job}: {message}"
        if self.shows(event):
            super().log(job, message, event, level, **attributes)

    def _settings(self) -> Any:
        return self._handlers[self.job].job.definition["job"]

    def _adapted(self, compiled: Any) -> Any:
        definition = copy.deepcopy(compiled)
        job = definition["job"]
        if "concurrency" in job:
            # Pages that load side by side would ask in no fixed order.
            job["concurrency"] = 1
        if definition["name"] == self.job and self.case.since is not None:
            job["incremental"]["initial"] = self.case.since
        if definition["name"] == self.job and self.case.for_each:
            definition["row_source"] = [_as_query(self.case.for_each)]
        if job.get("min_age") and job["operation"] == "upload":
            # The case's files were staged a moment ago.
            job["min_age"] = 0
        return definition


def _as_query(rows: list[dict[str, Any]]) -> str:
    names = dict.fromkeys(name for row in rows for name in row)
    cells = [f"GET(value, {string(name)}) AS {quoted(_column(name))}" for name in names]
    given = f"TABLE(FLATTEN(INPUT => PARSE_JSON({string(dumps(rows))})))"
    return f"(SELECT {', '.join(cells)} FROM {given})"


def _column(name: str) -> str:
    """A name in lower case stands for an unquoted one, which is how `_row` shows those."""
    upper = name.upper()
    return upper if name == upper.lower() and UNQUOTED_NAME.fullmatch(upper) else name
