"""A request and a reply, as they cross the network."""

import re
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...errors import JobError
from ...values import to_text
from .urls import Url

CHUNK_BYTES = 256 * 1024
# 202 says that the file is still being made, and 204 that there is none.
FILE_STATUSES = frozenset(range(200, 300)) - {202, 204}

_CHARSET = re.compile(r""";\s*charset\s*=\s*["']?([^\s"';,]+)""", re.I)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.A)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


@dataclass(frozen=True, slots=True)
class Body:
    """Bytes and local files, in order, so that each attempt can stream them afresh."""

    parts: tuple[bytes | Path, ...]
    content_type: str

    @property
    def has_files(self) -> bool:
        return any(isinstance(part, Path) for part in self.parts)

    @property
    def text(self) -> str:
        """All of the body but its files."""
        data = b"".join(part for part in self.parts if isinstance(part, bytes))
        return data.decode(charset(self.content_type), "replace")

    def size(self) -> int:
        return sum(len(p) if isinstance(p, bytes) else p.stat().st_size for p in self.parts)

    def chunks(self) -> Iterator[bytes]:
        for part in self.parts:
            if isinstance(part, bytes):
                yield from (part[at : at + CHUNK_BYTES] for at in range(0, len(part), CHUNK_BYTES))
            else:
                with part.open("rb") as file:
                    while chunk := file.read(CHUNK_BYTES):
                        yield chunk


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    url: Url
    headers: dict[str, str]
    body: Body | None = None
    # Where the body of a successful reply goes, when it is a file.
    download: Path | None = None
    # Job tests answer these themselves, and recordings leave them out.
    asks_for_token: bool = False
    # The client certificate and its key, in PEM form.
    certificate: str | None = field(default=None, repr=False)
    # Credentials that may be new for each request, such as a signature.
    signatures: tuple[str, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        return f"{self.method} {self.url}"

    @property
    def is_idempotent(self) -> bool:
        return self.method not in ("POST", "PATCH")

    def authorized(self, authorization: str) -> "Request":
        headers = {k: v for k, v in self.headers.items() if k.lower() != "authorization"}
        return replace(self, headers=headers | {"Authorization": authorization})

    def carrying(self, *signatures: str) -> "Request":
        return replace(self, signatures=(*self.signatures, *signatures))

    def describe(self) -> dict[str, Any]:
        """As JSON data, not yet masked."""
        return {
            "method": self.method,
            "url": str(self.url),
            "headers": self.headers,
            "body": self.body and self.body.text,
        }


@dataclass(slots=True)
class Reply:
    request: Request
    status: int
    reason: str
    # Names are in lower case. Repeated headers are joined with commas.
    headers: dict[str, str]
    # Inflated. Empty when it went to `request.download`.
    content: bytes
    # Each Set-Cookie header apart, since cookies have commas of their own.
    cookies: list[str] = field(default_factory=list)

    @property
    def successful(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_blank(self) -> bool:
        """Whether the status means "no records": a 204, or an accepted one such as 404."""
        return self.status == 204 or not self.successful

    @property
    def holds_file(self) -> bool:
        return self.status in FILE_STATUSES


def charset(content_type: str) -> str:
    declared = _CHARSET.search(content_type)
    return declared[1] if declared else "utf-8"


def header_value(name: str, value: Any) -> str:
    """A header's value as text that cannot start another header."""
    if not _HEADER_NAME.fullmatch(name):
        raise JobError(f"this is not a valid header name: {name}")
    text = to_text(value)
    if found := _CONTROL.search(text):
        what = "a line break" if found[0] in "\r\n" else "a control character"
        raise JobError(f"the header {name} holds {what}.")
    return text.strip(" \t")


def find_header(headers: dict[str, str], lower_name: str) -> str | None:
    return next((value for name, value in headers.items() if name.lower() == lower_name), None)


def basic_authorization(username: str, password: str) -> str:
    if ":" in username:
        raise JobError("basic authentication allows no colon in a user name.")
    return "Basic " + b64encode(f"{username}:{password}".encode()).decode()
