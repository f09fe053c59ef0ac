"""Lets a job reach real servers, and keeps what they say without its secrets."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from snoweaver.project.models.tests import Case
from snoweaver.runtime.errors import JobError
from snoweaver.runtime.secrets.credential_names import is_credential_name
from snoweaver.runtime.secrets.masking import MASK, Masker
from snoweaver.runtime.secrets.reading import MIN_PART_LENGTH
from snoweaver.runtime.values import loads
from snoweaver.testing.environments import CaseEnvironment, runtime
from snoweaver.testing.fakes import ShiftedClock
from snoweaver.testing.remote import RecordingFiles
from snoweaver.testing.scripts import Answer, Call, RemoteFile, Script

MAX_RECORDED_BYTES = 20 << 20

# They describe the connection, or change with every request.
_DROPPED_HEADERS = frozenset(
    {"connection", "content-encoding", "content-length", "date", "keep-alive", "server"}
    | {"transfer-encoding"}
)
# A server can hand out credentials that the project never declared. These find names with their
# values in JSON, in a query or a form, and in XML. All are tried, as one may nest in another.
_NAMED_VALUES = (
    re.compile(r'"([\w-]{1,60})"\s*:\s*("(?:[^"\\]|\\.)*")'),
    re.compile(r'(?:^|[?&;\s]|\\u0026)([\w-]{1,60})=([^&;"\s<>\\]+)'),
    re.compile(r"<([\w:-]{1,60})>([^<]+)"),
)


class Recorder(CaseEnvironment):
    """The jobs that the case's job calls run for real too, and only their results are kept."""

    def __init__(self, job: str, case: Case) -> None:
        now = case.now or datetime.now(UTC).replace(microsecond=0)
        super().__init__(job, case, Script(now=now, is_recorded=True))
        self.clock = ShiftedClock(now)
        self._found = Masker()
        # Each run's, with the tokens that it met.
        self._maskers: list[Any] = []
        self._depth = self._size = 0

    def send(self, real: Callable[..., Any], request: Any, timeout: float) -> Any:
        is_token = request.asks_for_token
        kept = not (self._depth or is_token)
        answer = Answer(request=f"{request.method} {request.url.target}")
        self._find_in_request(request)
        try:
            reply = real(request, timeout)
        except runtime("web.http.transport").NetworkError as error:
            answer.fails = "timeout" if error.sent else "connect"
            if kept:
                self.script.answers.append(answer)
            raise
        runtime("web.http.exposure").mask_cookies(reply, self._found)
        if is_token and reply.successful and not self._depth:
            with suppress(JobError):
                token = loads(reply.content)
                self.script.token = token if isinstance(token, dict) else {}
        if kept:
            downloaded = request.download and reply.successful
            self._count(request.download.stat().st_size if downloaded else len(reply.content))
            answer.status, answer.origin = reply.status, str(request.url.origin)
            answer.content = request.download.read_bytes() if downloaded else reply.content
            answer.headers = {k: v for k, v in reply.headers.items() if k not in _DROPPED_HEADERS}
            self.script.answers.append(answer)
        return reply

    def execute(self, real: Callable[..., Any], *arguments: Any) -> Any:
        result = real(*arguments)
        if not self._depth:
            self._count(len(result.stdout) + len(result.stderr))
            self.script.answers.append(
                Answer(
                    request=str(arguments[1]),
                    stdout=result.stdout,
                    stderr=result.stderr,
                    exit_code=result.exit_code,
                )
            )
        return result

    @contextmanager
    def remote_files(self, real: Callable[..., Any], *arguments: Any) -> Iterator[RecordingFiles]:
        script = Script() if self._depth else self.script
        with real(*arguments) as server:
            yield RecordingFiles(script, server, self._count)

    def call_proc(self, job: str, arguments: dict[str, Any], call: Callable[[], Any]) -> Any:
        kept = Call(job)
        if not self._depth:
            self.script.calls.append(kept)
        self._depth += 1
        try:
            kept.result = call()
        except Exception as error:
            kept.error = str(error)
            raise
        finally:
            self._depth -= 1
        return kept.result

    def new_masker(self, parent: Any) -> Any:
        self._maskers.append(masker := super().new_masker(parent))
        return masker

    def masked_script(self) -> Script:
        """Call it once the run is over, when every token that it fetched is known."""
        script = self.script
        for answer in script.answers:
            for name, value in answer.headers.items():
                self._note(name, value)
                self._find_in(value)
            self._find_in(answer.content.decode(errors="replace") + answer.stdout)
        for call in script.calls:
            self._find_in(call.result or "")
        token = {key: value for key, value in script.token.items() if not _is_credential(key)}
        return replace(
            script,
            answers=[self._masked_answer(answer) for answer in script.answers],
            token=self._mask(token),
            calls=[
                replace(call, result=self._mask(call.result), error=self._mask(call.error))
                for call in script.calls
            ],
            remote_files={
                self._mask(path): self._masked_file(file)
                for path, file in script.remote_files.items()
            },
            remote_folders=set(map(self._mask, script.remote_folders)),
        )

    def _masked_answer(self, answer: Answer) -> Answer:
        cookie = {"set-cookie": MASK} if "set-cookie" in answer.headers else {}
        return replace(
            answer,
            headers=self._mask(answer.headers) | cookie,
            content=self._masked_bytes(answer.content),
            stdout=self._mask(answer.stdout),
            stderr=self._mask(answer.stderr),
            request=self._mask(answer.request),
        )

    def _masked_file(self, file: RemoteFile) -> RemoteFile:
        if file.content is None:
            return file
        content = self._masked_bytes(file.content)
        return RemoteFile(content, len(content), file.modified)

    def _masked_bytes(self, content: bytes) -> bytes:
        text: str = self._mask(content.decode(errors="surrogateescape"))
        return text.encode(errors="surrogateescape")

    def _mask(self, value: Any) -> Any:
        for masker in (*self._maskers, self._found):
            value = masker.mask_value(value)
        return value

    def _find_in_request(self, request: Any) -> None:
        """Treat a called job's result as a secret if this job sends it as a credential."""
        results = "\n".join(call.result or "" for call in self.script.calls)
        fields = ((name, field.partition("=")[2]) for name, field in request.url.fields())
        for name, value in (*request.headers.items(), *fields):
            credential = value.rpartition(" ")[2]
            if credential in results and is_credential_name(name):
                self._note("secret", credential)

    def _find_in(self, text: str) -> None:
        for name, value in (pair for form in _NAMED_VALUES for pair in form.findall(text)):
            if _is_credential(name):
                with suppress(JobError):
                    self._note(name, loads(value) if value.startswith('"') else value)

    def _note(self, name: str, value: str) -> None:
        # In a job that pages, a bare `token` is likelier a cursor, which replay needs as it is.
        is_cursor = name.lower() == "token" and self._settings().get("paginate")
        if _is_credential(name) and len(value) >= MIN_PART_LENGTH and not is_cursor:
            self._found.add(value)

    def _count(self, size: int) -> None:
        self._size += size
        if self._size > MAX_RECORDED_BYTES:
            self.observed.faults.append(
                message := f"The replies pass the {MAX_RECORDED_BYTES >> 20} MB that a recording "
                "may hold. Ask for less with `args` or `since`."
            )
            raise runtime("errors").JobError(message)


def _is_credential(name: str) -> bool:
    return is_credential_name(name, in_body=True)
