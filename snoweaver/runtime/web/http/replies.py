"""Reads a reply's body, and shows it safely."""

from typing import Any

from ...errors import JobError
from ...formats.sources import Source
from ...formats.xml_files import parse_xml
from ...secrets.masking import MASK, Masker
from ...values import loads
from .exposure import mask_cookies
from .messages import Reply, charset

EXCERPT_LENGTH = 500


def stored_headers(reply: Reply) -> dict[str, str]:
    return reply.headers | {"set-cookie": MASK} if reply.cookies else reply.headers


def read_text(reply: Reply, encoding: str | None) -> str:
    encoding = encoding or charset(reply.headers.get("content-type", ""))
    try:
        return reply.content.decode(encoding).removeprefix("\ufeff")
    except (LookupError, ValueError):
        raise JobError(
            f"the reply to {reply.request} cannot be read as {encoding}. "
            "Name its `encoding`, or use `response_format: file`."
        ) from None


def read_json(reply: Reply, encoding: str | None, masker: Masker) -> Any:
    # RFC 8259 gives JSON no charset, and servers that state one often state their default.
    text = read_text(reply, encoding or "utf-8") if reply.successful else _readable(reply, encoding)
    if not text or text.isspace():
        return None
    try:
        return loads(text)
    except JobError as error:
        if not reply.successful:
            # An error page from a gateway is no fault of the API's JSON.
            return text
        raise JobError(
            f"{error.cause}. If the reply is meant to be text, set `response_format: text`. "
            f"{summary(reply, masker)}"
        ) from None


def read_xml(reply: Reply, encoding: str | None, masker: Masker) -> Any:
    if not reply.content.strip():
        return None
    # RFC 7303: a charset in the header wins over the document's own.
    if "charset" in reply.headers.get("content-type", "").lower():
        encoding = encoding or charset(reply.headers["content-type"])
    try:
        return parse_xml(Source.of("the reply", reply.content.lstrip()), encoding)
    except (JobError, LookupError) as error:
        if not reply.successful:
            return _readable(reply)
        raise JobError(f"{error} {summary(reply, masker)}") from None


def read_status(reply: Reply) -> Any:
    """What a server sends in place of a file, such as "not ready": JSON, or else text."""
    if reply.request.download and reply.successful:
        reply.content = reply.request.download.read_bytes()
    try:
        return loads(text := _readable(reply))
    except JobError:
        return text or None


def summary(reply: Reply, masker: Masker) -> str:
    """The request, the status and the start of the body, for an error message."""
    mask_cookies(reply, masker)
    status = f"{reply.request} returned {reply.status} {reply.reason}".rstrip()
    # Masked whole, because a secret that the cut splits would no longer be recognised.
    text = masker.mask(_readable(reply)).strip()
    excerpt = " ".join(text[:EXCERPT_LENGTH].split()) + " [...]" * (len(text) > EXCERPT_LENGTH)
    return f"{status}: {excerpt}" if excerpt else status


def describe(reply: Reply) -> dict[str, Any]:
    """As JSON data, not yet masked."""
    return {"status_code": reply.status, "headers": stored_headers(reply), "body": _readable(reply)}


def _readable(reply: Reply, encoding: str | None = None) -> str:
    is_json = reply.headers.get("content-type", "").partition(";")[0].rstrip().endswith("json")
    try:
        return read_text(reply, encoding or ("utf-8" if is_json else None))
    except JobError:
        return reply.content.decode(errors="replace")
