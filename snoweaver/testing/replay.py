"""An environment that answers from a script. Nothing leaves the process, and nothing waits."""

import itertools
import re
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from http.client import responses
from typing import Any

from snoweaver.project.models.tests import Case
from snoweaver.runtime.values import dumps
from snoweaver.testing.environments import CaseEnvironment, runtime
from snoweaver.testing.fakes import VirtualClock, no_sockets
from snoweaver.testing.matching import fits
from snoweaver.testing.remote import MemoryFiles
from snoweaver.testing.scripts import Answer, Script, encoded

REACHED_NETWORK = "A Python function tried to reach the network."

_TOKEN = {"access_token": "[access_token]", "token_type": "Bearer"}
_NO_REPLY = {"connect": "could not connect", "timeout": "timed out"}


class _NoRateLimit:
    def take_turn(self, *_: Any) -> None:
        """Rate limits and pauses after a 429 are waits too."""

    pause = relax = take_turn


class Replay(CaseEnvironment):
    needs_host_key = False
    applies_pgp = False
    has_deadlines = False

    def __init__(self, job: str, case: Case, script: Script, *, signs: bool = True) -> None:
        super().__init__(job, case, script)
        self._signs = signs
        self.clock = VirtualClock(script.now)
        numbers = itertools.count(1)
        self._builtins["uuid"] = lambda: _uuid(next(numbers))
        self._answers, self._calls = deque(script.answers), deque(script.calls)
        # Each request in the form that a recording knows it by, and each call's arguments.
        self.asked: list[str] = []
        self.called: list[dict[str, Any]] = []
        self._origins: dict[str, str] = {}

    def finish(self) -> None:
        """Report the script's unused entries, unless an earlier failure explains them."""
        script, faults = self.script, self.observed.faults
        if faults or (self.observed.error and not self.case.expect.error):
            return
        if self._answers:
            used = len(script.answers) - len(self._answers)
            faults.append(f"The job asked for {used} of the {len(script.answers)} replies.")
        if self._calls:
            faults.append(
                f"The job never made call {len(self.called) + 1}, to {self._calls[0].job}."
            )

    def new_run_id(self) -> str:
        return _uuid(0)

    def rate_limiter(self, limiter: Any) -> Any:
        return _NoRateLimit()

    def shows(self, event: str) -> bool:
        """Show only `log` events: a test skips waits, and reports failures itself."""
        return event == "log"

    def guard(self) -> AbstractContextManager[None]:
        return no_sockets(partial(self._fault, REACHED_NETWORK))

    def send(self, real: Callable[..., Any], request: Any, timeout: float) -> Any:
        if request.asks_for_token:
            content = encoded(self.script.token | _TOKEN)
            return self._reply(request, Answer(content=content))
        body = request.body and b"".join(request.body.chunks()).decode(errors="replace")
        self.observed.requests.append(request.describe() | {"body": body})
        answer = self._next(f"{request.method} {request.url.target}")
        if answer.fails:
            cause = f"{request} {_NO_REPLY[answer.fails]}"
            raise runtime("web.http.transport").NetworkError(cause, sent=answer.fails == "timeout")
        if answer.origin:
            self._origins[answer.origin] = str(request.url.origin)
        return self._reply(request, answer)

    def execute(self, real: Callable[..., Any], *arguments: Any) -> Any:
        command = str(arguments[1])
        self.observed.requests.append({"command": command})
        answer = self._next(command)
        return runtime("ssh.client").CommandResult(answer.stdout, answer.stderr, answer.exit_code)

    @contextmanager
    def remote_files(self, real: Callable[..., Any], *arguments: Any) -> Iterator[MemoryFiles]:
        files = MemoryFiles(self.script)
        self.observed.remote_files = files.files
        yield files

    def call_proc(self, job: str, arguments: dict[str, Any], call: Callable[[], Any]) -> str | None:
        given = runtime("values").loads(runtime("values").dumps(arguments))
        self.called.append(given)
        made = f"Call {len(self.called)} is {job} with {dumps(given)}"
        if not self._calls:
            raise self._fault(f"{made}, and the case has no result for it.", "calls")
        canned = self._calls.popleft()
        by_name = {name.lower(): value for name, value in given.items()}
        if canned.job.lower() != job.lower() or not all(
            name.lower() in by_name and fits(value, by_name[name.lower()])
            for name, value in canned.args.items()
        ):
            wanted = f"{canned.job} with {dumps(canned.args)}" if canned.args else canned.job
            raise self._fault(f"{made}, but the case has {wanted}.", "calls")
        if canned.error:
            raise runtime("errors").JobError(canned.error)
        return canned.result

    def _next(self, asked: str) -> Answer:
        self.asked.append(asked)
        made = f"Request {len(self.asked)} is `{asked}`"
        if not self._answers:
            raise self._fault(f"{made}, and the case has no reply for it.", "replies")
        answer = self._answers.popleft()
        if answer.request not in (None, asked):
            raise self._fault(f"{made}, but the recording has `{answer.request}`.", "replies")
        return answer

    def _reply(self, request: Any, answer: Answer) -> Any:
        headers = {name: self._relinked(value) for name, value in answer.headers.items()}
        reason = responses.get(answer.status, "")
        cookies = [headers["set-cookie"]] if "set-cookie" in headers else []
        reply = runtime("web.http.messages").Reply(
            request, answer.status, reason, headers, b"", cookies
        )
        if request.download and reply.successful:
            request.download.write_bytes(answer.content)
        else:
            reply.content = self._relinked(answer.content.decode("latin-1")).encode("latin-1")
        return reply

    def _relinked(self, text: str) -> str:
        """Point links to a recorded server at the origin that the job now uses."""
        moved = {old: new for old, new in self._origins.items() if old != new}
        if not moved:
            return text
        pattern = rf"(?:{'|'.join(map(re.escape, moved))})(?![\w.:-])"
        return re.sub(pattern, lambda match: moved[match[0]], text)

    def _fault(self, message: str, key: str | None = None) -> Exception:
        if key:
            remedy = "Run `test --record` again." if self.script.is_recorded else f"See `{key}`."
            message = f"{message} {remedy}"
        self.observed.faults.append(message)
        error: Exception = runtime("errors").JobError(message)
        return error

    def _adapted(self, compiled: Any) -> Any:
        definition = super()._adapted(compiled)
        if not self._signs:
            definition["job"]["auth"] = None
        return definition


def _uuid(number: int) -> str:
    return str(uuid.UUID(int=number, version=4))
