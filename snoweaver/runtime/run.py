"""One call of a job, and the contract between it and each job type."""

import json
import logging
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

from .checkpoint import Checkpoint
from .column_types import FieldColumns
from .database import Database
from .definition import TEST_CALL_SUFFIX, Definition
from .errors import JobError, describe
from .ports import Ports
from .procedures import bind_arguments, complete_arguments
from .secrets.masking import Masker
from .secrets.reading import ReturnedTokens, SecretValue, holds_declared
from .state import State
from .templates import Trusted, not_counted
from .threads import on_handler_thread
from .values import check_depth, dumps_variant, to_text

MAX_PROCEDURE_CALLS = 10_000
MAX_SLEEP_SECONDS = 3600


@dataclass(slots=True)
class Output:
    """What one request, command or render produced. Each value becomes a row."""

    values: list[Any]
    status_code: int | None = None
    headers: dict[str, str] | None = None
    exit_code: int | None = None
    stderr: str | None = None
    # For `load`. A comparable cursor for each value: of two with one key, the greater is kept.
    cursors: list[Any] | None = None
    # For `load`: the file that the values come from, and more names for its templates.
    file: str | None = None
    names: dict[str, Any] | None = None


class Sink(Protocol):
    """Where a procedure's rows wait for a commit. Use it from the handler's own thread."""

    @property
    def size(self) -> int:
        """The bytes that wait."""

    def add(self, output: Output) -> None:
        """Mask and take all of the values, or raise and take none."""

    def commit(self) -> None:
        """Write the rows and the pending state, or else discard them all."""

    def discard(self) -> None:
        """Drop all that has come since the last commit."""

    def summary(self) -> dict[str, Any]:
        """The counts of what is committed."""


class Action(Protocol):
    """A job type's work. It is built once for a handler process and shared by its threads.

    The caller masks what an action yields or raises.
    """

    # True when the job gives a list of records or pages. Otherwise it yields one page of one value.
    many: bool

    def pages(self, run: "Run") -> Iterator[Output]: ...

    def preview(self, run: "Run") -> dict[str, Any]:
        """What `pages` would send first, as JSON data, with nothing sent and no stage read."""


class Deadline(NamedTuple):
    # On the monotonic clock.
    at: float
    message: str


class Steps(Protocol):
    def append(self, step: dict[str, Any], /) -> None: ...


class Run:
    def __init__(
        self,
        definition: Definition,
        arguments: dict[str, Any],
        project_variables: Trusted,
        masker: Masker,
        secret_values: Mapping[str, SecretValue],
        ports: Ports,
        *,
        session: Any = None,
        deadline: Deadline | None = None,
    ) -> None:
        self.definition = definition
        self.ports = ports
        self.id = ports.new_run_id()
        self.clock = ports.clock
        self.start_time = self.clock.now()
        self.arguments = arguments
        self.masker = ports.new_masker(masker)
        self.tokens = ReturnedTokens(self.masker)
        # By the project's name for each secret; `secrets` has them by the job's aliases.
        self.secret_values = secret_values
        job = definition["job"]
        aliases = job["secrets"] if job["type"] == "web" else {}
        self.secrets = {alias: secret_values[name] for alias, name in aliases.items()}
        # A Snowpark session. Only procedures have one.
        self.session = session
        self.database = Database(session, self.clock)
        self.state = State(self.database, definition)
        # Set while a procedure that saves rows is at work.
        self.sink: Sink | None = None
        # A sink with `load` sets it. Units of work have no sink, but they keep this.
        self.columns = FieldColumns()
        self.checkpoint = Checkpoint(job, self.clock)
        # True during a failed run's last commit, which saves the pages that were complete.
        self.has_failed = False
        # Only a function's rows have one.
        self.deadline = deadline
        # The pre-hook's names, which an action adds to `names` where they are allowed.
        self.prehook: dict[str, Any] = {}
        # Set by an action as each reply arrives, so that a failed row still has its status.
        self.last_reply: Output | None = None
        # Set once a request or a command may have changed something at the other end.
        self.may_have_acted = False
        self.is_unit = False
        # What the call's summary says besides the sink's counts.
        self.summary: dict[str, Any] = {}
        # Set when someone wants to see each step, as a test call does.
        self.steps: Steps | None = None
        self._procedure_calls = 0
        # For JOB_RUNS: the jobs that it has called, and its requests and retries.
        self.called: set[str] = set()
        self.counts: Counter[str] = Counter()
        self._counting = threading.Lock()
        self._cancelled = ports.cancel_flag()
        self.names: dict[str, Any] = {
            "_vars": arguments,
            "_proj": project_variables,
            "_sys": {
                "project": definition["project"],
                "target": definition["target"],
                "job": definition["name"],
                "run_id": self.id,
            },
            "call_proc": self.call_proc,
            "sleep": self.sleep,
            "log": self.log,
        }

    def for_unit(self, names: Mapping[str, Any]) -> "Run":
        """A copy of this run for one thread, with a masker of its own and no sink."""
        unit = copy(self)
        unit.names, unit.masker = self.names | dict(names), self.ports.new_masker(self.masker)
        unit.sink, unit.checkpoint, unit.is_unit = None, Checkpoint({}, self.clock), True
        unit.last_reply, unit.may_have_acted = None, False
        return unit

    def masked(self, output: Output) -> Output:
        """Safe to return or store."""
        check_depth(output.values)
        return replace(
            output,
            values=self.masker.mask_output(output.values),
            headers=self.masker.mask_value(output.headers),
            stderr=output.stderr and self.masker.mask(output.stderr),
        )

    def count(self, **amounts: int) -> None:
        with self._counting:
            self.counts.update(amounts)

    def check_cancelled(self) -> None:
        if self._cancelled and self._cancelled.is_set():
            # Not an Exception, so that neither a retry nor `on_error: continue` can catch it.
            raise SystemExit

    def commit(self) -> None:
        """Save the rows that wait, with every position. Call it on the handler's thread."""
        if self.sink:
            self.checkpoint.commit(self.sink.commit)

    def time_left(self, limit: float) -> float:
        """`limit` seconds, or fewer when the deadline is nearer."""
        self.check_cancelled()
        if self.deadline is None:
            return limit
        left = self.deadline.at - self.clock.monotonic()
        if left <= 0:
            raise JobError(self.deadline.message)
        return min(limit, left)

    def wait(self, seconds: float) -> None:
        if self.deadline and self.time_left(seconds) < seconds:
            raise JobError(self.deadline.message)
        self.clock.sleep(seconds, self._cancelled)
        self.check_cancelled()

    def sleep(self, seconds: Any) -> str:
        if not 0 <= float(seconds) <= MAX_SLEEP_SECONDS:
            raise JobError(f"sleep takes 0 to {MAX_SLEEP_SECONDS} seconds.")
        self.wait(float(seconds))
        return ""

    def log(self, *parts: Any) -> str:
        message = " ".join(map(to_text, parts))
        if self.steps is None:
            self.report(message, "log")
        self.record("log", message=message)
        return ""

    def progress(self, message: str) -> None:
        self.check_cancelled()
        if not self.is_unit:
            self.report(message, "progress")

    def report(self, message: str, event: str, level: int = logging.INFO) -> None:
        name = self.definition["name"]
        self.ports.log(name, self.masker.mask(message), event, level, run_id=self.id)

    def record(self, step: str, **details: Any) -> None:
        """Note a step's JSON data for a test call. Test `steps` first if the data costs time."""
        if self.steps is not None:
            seconds = (self.clock.now() - self.start_time).total_seconds()
            self.steps.append({"step": step, "seconds": seconds, **details})

    def call_proc(self, job: str, /, *positional: Any, **named: Any) -> str | None:
        procedures = self.definition["procedures"]
        name = next((name for name in procedures if name.lower() == str(job).lower()), None)
        if name is None or self.session is None:
            raise JobError(f"call_proc: {job} is not a procedure that this job can call.")
        self._procedure_calls += 1
        if self._procedure_calls > MAX_PROCEDURE_CALLS:
            raise JobError(f"call_proc: a run may make {MAX_PROCEDURE_CALLS:,} calls at most.")
        try:
            arguments = complete_arguments(procedures[name], positional, named)
        except JobError as error:
            raise JobError(f"call_proc: {job} {error.cause}") from None
        if holds_declared(map(to_text, arguments.values()), self.secret_values.values()):
            raise JobError(
                "call_proc: an argument holds a secret, which query history would keep. "
                f"List it under `secrets` in {job} instead."
            )
        self.record("call_proc", job=name, arguments=arguments)
        with not_counted():
            result: str | None = on_handler_thread(
                lambda: self.ports.call_proc(name, arguments, lambda: self._invoke(name, arguments))
            )
        self.tokens.returned(result)
        self.record("result", output=result)
        return result

    def _invoke(self, job: str, arguments: dict[str, Any]) -> str | None:
        """The one place where a run calls another job."""
        placeholders, binds = bind_arguments(self.definition["procedures"][job], arguments)
        self.called.add(job)
        routine = job.upper() + TEST_CALL_SUFFIX * self.definition["test_call"]
        statement = f"CALL {self.definition['schema']}.{routine}({placeholders})"
        try:
            returned = self.database.query(statement, *binds)[0][0]
        except Exception as error:
            raise JobError(_without_repeats(describe(error), self.definition["name"])) from None
        if job in self.definition["json_procedures"]:
            # Snowflake indents a VARIANT's text, and may spell 19.99 as 1.999000000000000e+01.
            # A handler's None may come back as either kind of null.
            return dumps_variant(json.loads(returned or "null"))
        return None if returned is None else str(returned)


def _without_repeats(message: str, job: str) -> str:
    """Keep a recursive job's error to one mention of itself, however deep it went."""
    prefix = f"{job}: "
    return message.split(": ", 2)[-1] if message.startswith(prefix) else message
