"""Paging in which each page names the next: by a cursor, a link or a Link header."""

from collections.abc import Mapping
from typing import Any

from ...errors import JobError, step
from ...secrets.credential_names import is_credential_name, words
from ...secrets.masking import Masker
from ...settings import WebSettings
from ...templates import Templates
from ...values import to_text
from ..fingerprints import fingerprint
from ..http.links import next_link
from ..http.urls import Url
from ..runner import Position, RequestRunner, ResponsePage
from .base import Identify, PageReader, Pages, Paginator

# A number in a link's parameter with one of these words is a page's size, or a record's id.
_NOT_COUNTERS = frozenset({
    "count", "first", "limit", "max", "pagesize", "per", "perpage", "rows", "size", "take", "top",
    "after", "before", "cursor", "id", "since", "token",
})  # fmt: skip


class CursorPaginator(Paginator):
    noun = "cursor"
    source = "`next`"

    def __init__(self, job: WebSettings, templates: Templates, macros: Mapping[str, str]) -> None:
        super().__init__(job, templates, macros)
        self._next = templates.value(self._settings["next"], "paginate.next", missing_ok=True)

    def pages(self, reader: PageReader, position: Position | None) -> Pages:
        at = position["page"] if position else self._settings["start"]
        # True if the cursor stays the same and the server keeps the place. None until page 2.
        scrolls: bool | None = position["scrolls"] if position else None
        shifts: bool = position["shifts"] if position else False
        visited: set[bytes] = set()
        for number in range(self._settings["max_pages"]):
            page = reader.read(self._fetch(reader.runner, at))
            with step("paginate"):
                following = self._following(page)
                if position or number:
                    if position and not number:
                        _check_restored(page, position.get("left_out", []))
                        _check_resumed(page, scrolls is None and following in (None, at))
                    scrolls = scrolls or following == at
                else:
                    shifts = self._shifts(by_default=self._is_numbered(page, following))
                if following == at and page.records == [] and not self._stop:
                    following = None
                if (digest := _digest(following, page, reader.identify)) in visited:
                    raise JobError(
                        f"the server repeated the {self.noun} {to_text(following)} and its page, "
                        "so paging would never end. If the last page has one too, add `stop`."
                    )
            visited.add(digest)
            at, page.shifts = following, shifts
            page.promises_more = at is not None and self._can_promise(page)
            page.next = None if at is None else {"page": at, "scrolls": scrolls, "shifts": shifts}
            yield page
            if at is None:
                return
        raise self._too_many(reader, page)

    def saved(self, page: ResponsePage, identify: Identify, masker: Masker) -> Position | None:
        if page.next is None or page.next["scrolls"]:
            return None
        position = self._without_secrets(page.next, masker)
        return None if not position or masker.holds_secret(to_text(position["page"])) else position

    def _without_secrets(self, position: Position, masker: Masker) -> Position | None:
        return position

    def _is_numbered(self, first: ResponsePage, following: Any) -> bool:
        """Whether the link to the second page holds a page number or an offset."""
        return False

    def _fetch(self, runner: RequestRunner, at: Any) -> ResponsePage:
        return runner.fetch(at)

    def _read_next(self, page: ResponsePage) -> Any:
        return self._next(page.names)

    def _following(self, page: ResponsePage) -> Any:
        if page.reply.is_blank or (self._stop and self._stop(page.names)):
            return None
        following = self._read_next(page)
        # 0 is a cursor like any other.
        if following is not False and following not in (None, "", [], {}):
            return following
        if self._stop:
            raise JobError(f"`stop` says that there are more pages, but {self.source} gives none.")
        return None


class NextUrlPaginator(CursorPaginator):
    noun = "link"

    def _fetch(self, runner: RequestRunner, at: Any) -> ResponsePage:
        return runner.fetch(at, Url.of_link(at) if at else None)

    def _following(self, page: ResponsePage) -> str | None:
        link = super()._following(page)
        return None if link is None else str(page.reply.request.url.resolve(to_text(link)))

    def _without_secrets(self, position: Position, masker: Masker) -> Position | None:
        """Leave out the job's secrets, which are added back. None if the server added its own."""
        url, kept, left_out = Url.of_link(position["page"]), [], []
        for name, field in url.fields():
            if masker.holds_secret(field):
                left_out.append(name)
            elif is_credential_name(name, in_body=True) and words(name) != ["token"]:
                return None
            else:
                kept.append(field)
        if masker.holds_secret(" ".join(left_out)):
            return None
        return position | {"page": str(url._replace(query="&".join(kept))), "left_out": left_out}

    def _is_numbered(self, first: ResponsePage, following: Any) -> bool:
        if following is None:
            return False
        old, new = first.reply.request.url, Url.of_link(following)
        values = set(new.path.split("/")) - set(old.path.split("/"))
        for name, field in set(new.fields()) - set(old.fields()):
            if _NOT_COUNTERS.isdisjoint(words(name)):
                values.add(field.partition("=")[2])
        size = len(first.records or ())
        return not values.isdisjoint(map(str, (1, 2, size, size + 1)))


class LinkHeaderPaginator(NextUrlPaginator):
    source = "the Link header"

    def _can_promise(self, page: ResponsePage) -> bool:
        return True

    def _read_next(self, page: ResponsePage) -> str | None:
        return next_link(page.reply.headers.get("link", ""))


def _check_restored(page: ResponsePage, left_out: list[str]) -> None:
    """Fail if a masked field was not added back, as happens to one that equals a cookie."""
    if missing := set(left_out) - {name for name, _ in page.reply.request.url.fields()}:
        raise JobError(f"the link's {min(missing)} could not be saved, as it may be a secret.")


def _check_resumed(page: ResponsePage, may_scroll: bool) -> None:
    if page.records == []:
        raise JobError("the page is empty, which may mean that its cursor has expired.")
    if may_scroll:
        raise JobError("the server may have kept the place itself, and moved on since.")


def _digest(following: Any, page: ResponsePage, identify: Identify) -> bytes:
    """Of a page's cursor and its first and last records. Whole cursors can be kilobytes long."""
    records = page.records
    ends = page.values if records is None else identify(records[:1] + records[-1:], page.names)
    return fingerprint("", repr([following, ends]))
