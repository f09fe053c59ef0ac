"""Renders the requests of one unit of work, sends them and checks the replies."""

import threading
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from urllib.parse import unquote_plus

from ..errors import JobError, step
from ..run import Run
from ..templates import Names
from ..templates.data import Headers
from .auth.base import Login
from .connection import Connection
from .endpoint import Endpoint
from .files import RunFiles
from .http import replies
from .http.client import PreparedRequest
from .http.exposure import mask_cookies, mask_signatures
from .http.messages import Reply, Request, find_header
from .http.retry import retry_after
from .http.urls import Url

# JSON that says which page to ask for. Never change one in place: a commit may still save it.
Position = dict[str, Any]


@dataclass(slots=True)
class ResponsePage:
    """An accepted reply. `RecordReader` adds its records, and a `Paginator` what follows it."""

    reply: Reply
    # What templates see for it, such as `_response`.
    names: dict[str, Any]
    # The job's output for this page, before `filter`.
    values: list[Any] = field(default_factory=list)
    # The page's records as they came, or None when the job does not say which they are.
    records: list[Any] | None = None
    # None on the last page.
    next: Position | None = None
    # Whether the server said that another page follows, by a link, a cursor, `total` or `stop`.
    promises_more: bool = False
    # True if an insertion or a deletion moves records between pages, as with numbers and offsets.
    shifts: bool = False
    # The file that the records come from, if the reply is one.
    file: str | None = None


class RequestRunner:
    """Create it on the handler's thread. A prefetching thread may call only `send`."""

    def __init__(
        self,
        connection: Connection,
        endpoint: Endpoint,
        run: Run,
        files: RunFiles,
        names: Names,
        login: Login | None = None,
    ) -> None:
        """`names` are this unit's own, such as `_since`. A `login` is shared with other units."""
        self.run = run
        self.names = run.names | run.prehook | dict(names)
        self._client = connection.client
        self._endpoint = endpoint
        self._files = files
        self._login = login or connection.log_in(run, self.names)
        self.filepath = endpoint.filepath(self.names) if endpoint.filepath else None

    def for_unit(self, names: Names) -> "RequestRunner":
        """A runner with other names, under the same login."""
        other = copy(self)
        other.names = self.names | dict(names)
        if self._endpoint.filepath:
            other.filepath = self._endpoint.filepath(other.names)
        return other

    def preview(self, page: Any) -> dict[str, Any]:
        request = self._render(page, offline=True)
        mask_signatures(request, self.run.masker)
        shown = self._login.preview(request).describe()
        if self.filepath is not None:
            shown["filepath"] = self._files.job_files.destination(self.filepath)
        return shown

    def fetch(self, page: Any = None, link: Url | None = None) -> ResponsePage:
        request = self.prepare(page, link)
        return self.receive(request, self.send(request))

    def prepare(
        self, page: Any, link: Url | None = None, abandoned: threading.Event | None = None
    ) -> PreparedRequest:
        endpoint, run = self._endpoint, self.run
        request = self._render(page, offline=False)
        home = request.url.origin
        if link:
            with step("paginate"):
                request = self._client.links.next_page(request, link, run.masker)
        if self.filepath is not None:
            with step("filepath"):
                request = replace(request, download=self._files.download_path(self.filepath))
        elif endpoint.streams:
            request = replace(request, download=self._files.scratch_file())
        prepared = PreparedRequest(
            run, request, endpoint.accepts, home, self._login, abandoned, page
        )
        if renews := endpoint.renew_when:
            prepared.renew_when = lambda reply: renews(self._read(reply, page))
        if when := endpoint.retry_when:
            prepared.retry_when = lambda reply: when(self._read(reply, page))
        if wait := endpoint.retry_wait:
            prepared.retry_wait = lambda reply: wait(self._read(reply, page))
        return prepared

    def send(self, request: PreparedRequest) -> Reply:
        with step("request"):
            return self._client.fetch(request)

    def receive(self, request: PreparedRequest, reply: Reply) -> ResponsePage:
        """The reply, checked and parsed. A polling job asks again until it is the final one."""
        response = self._check(reply, request.page)
        poll = self._endpoint.job["poll"]
        if not (poll and self._endpoint.until):
            return response
        limit = float(poll["timeout"])
        started = self.run.clock.monotonic()
        while not self._endpoint.until(response.names):
            waited = self.run.clock.monotonic() - started
            if waited >= limit:
                last = replies.summary(response.reply, self.run.masker)
                raise JobError(
                    f"timed out: `until` was still false after {limit:g} s. {last}", "poll"
                )
            delay = min(max(float(poll["every"]), retry_after(response.reply) or 0), limit - waited)
            self.run.progress(f"not ready after {waited:.0f} s, waiting {delay:.1f} s")
            with step("poll"):
                self.run.wait(delay)
            response = self._check(self.send(request), request.page)
        return response

    def _render(self, page: Any, *, offline: bool) -> Request:
        run, login = self.run, self._login
        names = self.names | login.names(offline=offline) | {"_secrets": run.secrets, "_page": page}
        fetch_file = self._files.placeholder if offline else self._files.fetch
        request = self._endpoint.render(names, fetch_file)
        if header := find_header(request.headers, "authorization"):
            request = request.carrying(header.split(" ", 1)[-1])
        if run.tokens:
            query = [(name, unquote_plus(text)) for name, text in request.url.fields()]
            body = request.body.text if request.body else ""
            run.tokens.sending([*query, *request.headers.items()], body)
        url = login.complete(request.url)
        return request if url is request.url else replace(request, url=url)

    def _check(self, reply: Reply, page: Any) -> ResponsePage:
        names = self._read(reply, page)
        if self._endpoint.fail_when and self._endpoint.fail_when(names):
            raise JobError(replies.summary(reply, self.run.masker), "fail_when")
        return ResponsePage(reply, names)

    def _read(self, reply: Reply, page: Any) -> dict[str, Any]:
        job = self._endpoint.job
        with step("response"):
            if self.filepath is not None:
                body: Any = (
                    self._files.job_files.destination(self.filepath) if reply.successful else None
                )
            elif reply.status == 204:
                body = None
            elif job["read"] and reply.holds_file:
                batches = () if self._endpoint.streams else self._files.records(reply)
                body = [record for batch in batches for record in batch.records]
            elif job["read"]:
                body = replies.read_status(reply)
            elif job["response_format"] == "xml":
                body = replies.read_xml(reply, job["encoding"], self.run.masker)
            elif job["response_format"] == "text":
                body = replies.read_text(reply, job["encoding"])
            else:
                body = replies.read_json(reply, job["encoding"], self.run.masker)
        return self.names | {
            "_page": page,
            "_status_code": reply.status,
            "_headers": Headers(reply.headers, partial(mask_cookies, reply, self.run.masker)),
            "_response": body,
        }
