"""What the outside world says to one case, whether it is written in the case or recorded."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from snoweaver.project.models.tests import CannedFile, CannedReply, Case
from snoweaver.runtime.values import dumps, to_text

# 2020-01-01, so that no `min_age` holds a file back.
LONG_AGO = 1_577_836_800


class CaseError(Exception):
    """A case cannot run, though the others may."""


@dataclass
class Answer:
    """The reply to one request or command."""

    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    content: bytes = b""
    # "connect" or "timeout" when no reply comes.
    fails: str | None = None
    stdout: str = ""
    stderr: str = ""
    exit_code: int = 0
    # In a recording: the request that it answers, and the server that links in it lead back to.
    request: str | None = None
    origin: str | None = None


@dataclass
class Call:
    """A `call_proc`. Recordings hold these fields."""

    job: str
    args: dict[str, Any] = field(default_factory=dict)
    result: str | None = None
    error: str | None = None


@dataclass
class RemoteFile:
    # None for a file that a recorded run listed, but never read.
    content: bytes | None
    size: int | None
    modified: int | None = LONG_AGO


@dataclass
class Script:
    answers: list[Answer] = field(default_factory=list)
    token: dict[str, Any] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    remote_files: dict[str, RemoteFile] = field(default_factory=dict)
    remote_folders: set[str] = field(default_factory=set)
    now: datetime | None = None
    is_recorded: bool = False


def canned_script(case: Case, root: Path) -> Script:
    script = Script(token=case.token, now=case.now)
    for reply in case.replies:
        script.answers += [_answer(reply, root)] * reply.times
    for call in case.calls:
        result = None if call.result is None else to_text(call.result)
        script.calls.append(Call(call.job, call.args, result, call.error))
    for path, file in case.remote_files.items():
        content = content_of(file, root)
        modified = int(file.modified.timestamp()) if file.modified else LONG_AGO
        if path.endswith("/"):
            script.remote_folders.add(path)
        else:
            script.remote_files[path] = RemoteFile(content, len(content), modified)
    return script


def content_of(file: CannedFile, root: Path) -> bytes:
    return read_file(root, file.file) if file.file else encoded(file.text)


def read_file(root: Path, path: str) -> bytes:
    try:
        return (root / path).read_bytes()
    except OSError as error:
        raise CaseError(f"Cannot read {path}: {error.strerror}.") from None


def encoded(body: Any) -> bytes:
    """Text as it is, and any other value as JSON."""
    text = "" if body is None else body if isinstance(body, str) else dumps(body)
    return text.encode(errors="replace")


def _answer(reply: CannedReply, root: Path) -> Answer:
    headers = {name.strip().lower(): value for name, value in reply.headers.items()}
    if not isinstance(reply.body, str | None):
        headers.setdefault("content-type", "application/json")
    content = read_file(root, reply.file) if reply.file else encoded(reply.body)
    return Answer(
        reply.status, headers, content, reply.fails, reply.stdout, reply.stderr, reply.exit_code
    )
