"""Recordings as files. They live in users' repositories, so every later release must read them.

A release may add keys, which earlier ones pass over. Any other change needs a new `version`.
"""

import base64
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import AwareDatetime, Base64Bytes, BaseModel, ConfigDict, Field, ValidationError

from snoweaver.runtime.errors import JobError
from snoweaver.runtime.values import dumps, loads
from snoweaver.testing.scripts import (
    Answer,
    Call,
    CaseError,
    RemoteFile,
    Script,
    encoded,
    read_file,
)

FORMAT = "snoweaver-recording"
VERSION = 1

_AGAIN = "Mend it, or run `test --record` again."


class _Stored(BaseModel):
    model_config = ConfigDict(defer_build=True)


class _Content(_Stored):
    """A body or a file, stored as JSON, as text or in base64."""

    data: Any = Field(None, alias="json")
    text: str | None = None
    base64: Base64Bytes | None = None

    def content(self) -> bytes | None:
        if "data" in self.model_fields_set:
            return dumps(self.data).encode()
        return self.base64 if self.text is None else encoded(self.text)


class _Exchange(_Content):
    request: str
    origin: str | None = None
    status: int = 200
    headers: dict[str, str] = {}
    fails: str | None = Field(None, pattern="^(connect|timeout)$")
    stdout: str = ""
    stderr: str = ""
    exit_code: int = 0


class _File(_Content):
    size: int | None = None
    modified: AwareDatetime | None = None


class _Recording(_Stored):
    version: int = Field(ge=1, le=VERSION)
    recorded_at: AwareDatetime
    token: dict[str, Any] = {}
    exchanges: list[_Exchange] = []
    calls: list[Call] = []
    remote_folders: list[str] = []
    remote_files: dict[str, _File] = {}


def read_recording(root: Path, path: str) -> Script:
    if not (root / path).exists():
        raise CaseError(f"There is no recording {path} yet. Run `snoweaver test --record`.")
    try:
        data = loads(read_file(root, path))
    except JobError as error:
        raise CaseError(f"{path} is {error.cause}. {_AGAIN}") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise CaseError(f'{path} is not a recording: it lacks "format": "{FORMAT}".')
    if isinstance(version := data.get("version"), int) and version > VERSION:
        raise CaseError(
            f"{path} is of version {version}, and this release reads version {VERSION}. "
            "Upgrade Snoweaver."
        )
    try:
        return _script(_Recording.model_validate(data))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise CaseError(f"{path} is damaged at `{place}`: {first['msg']}. {_AGAIN}") from None


def refuse_foreign_file(root: Path, path: str) -> None:
    """Recording replaces a recording, even a damaged one, and no other file."""
    if not (root / path).resolve().is_relative_to(root.resolve()):
        raise CaseError(f"{path} leads outside the project, so nothing was recorded.")
    if (root / path).exists():
        content = read_file(root, path).replace(b"\0", b"")
        if content.strip() and FORMAT.encode() not in content:
            raise CaseError(f"{path} is not a recording, so it was left alone. Name another file.")


def write_recording(root: Path, path: str, script: Script, *, parse_json: bool) -> None:
    """With `parse_json`, bodies are stored as JSON values, which loses their white space."""
    assert script.now
    parts = {
        "format": FORMAT,
        "version": VERSION,
        "recorded_at": script.now,
        "token": script.token,
        "exchanges": [_exchange(answer, parse_json) for answer in script.answers],
        "calls": [_given(**vars(call)) for call in script.calls],
        "remote_folders": sorted(script.remote_folders),
        "remote_files": {name: _file(file) for name, file in sorted(script.remote_files.items())},
    }
    text = dumps({key: value for key, value in parts.items() if value}, indent=2) + "\n"
    file = root / path
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(text.encode())
        draft.replace(file)
    except OSError as error:
        raise CaseError(f"Cannot write {path}: {error.strerror}.") from None


def _script(recording: _Recording) -> Script:
    script = Script(token=recording.token, now=recording.recorded_at, is_recorded=True)
    for each in recording.exchanges:
        headers = {name.lower(): value for name, value in each.headers.items()}
        plain = each.model_dump(exclude={*_Content.model_fields, "headers"})
        script.answers.append(Answer(headers=headers, content=each.content() or b"", **plain))
    script.calls = recording.calls
    script.remote_folders = set(recording.remote_folders)
    for path, file in recording.remote_files.items():
        content = file.content()
        size = file.size if content is None else len(content)
        modified = int(file.modified.timestamp()) if file.modified else None
        script.remote_files[path] = RemoteFile(content, size, modified)
    return script


def _exchange(answer: Answer, parse_json: bool) -> dict[str, Any]:
    if answer.fails:
        return {"request": answer.request, "fails": answer.fails}
    if answer.origin is None:
        keys = ("request", "exit_code", "stdout", "stderr")
        return {key: getattr(answer, key) for key in keys}
    head = {"request": answer.request, "origin": answer.origin, "status": answer.status}
    headers = dict(sorted(answer.headers.items()))
    # A reply in another encoding must keep its bytes, since its header still names that one.
    content_type = headers.get("content-type", "").lower()
    is_utf8 = "charset" not in content_type or "utf-8" in content_type
    return head | {"headers": headers} | _content(answer.content, parse_json and is_utf8)


def _file(file: RemoteFile) -> dict[str, Any]:
    modified = None if file.modified is None else datetime.fromtimestamp(file.modified, UTC)
    if file.content is None:
        return _given(modified=modified, size=file.size)
    return _given(modified=modified) | _content(file.content, parse_json=False)


def _content(content: bytes, parse_json: bool) -> dict[str, Any]:
    try:
        text = content.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(content).decode()}
    try:
        return {"json": loads(text)} if parse_json else {"text": text}
    except JobError:
        return {"text": text}


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
