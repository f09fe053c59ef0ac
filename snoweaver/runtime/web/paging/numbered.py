"""Paging by number or offset. A short page is not the end, as many servers cap the size."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

from ...errors import JobError, step
from ...secrets.masking import Masker
from ...settings import WebSettings
from ...templates import Templates
from ...templates.usage import names_used
from ...values import to_text
from ..runner import Position, ResponsePage
from .base import Identify, PageReader, Pages, Paginator
from .prefetch import Prefetcher
from .shift_repair import CHANGED_TOO_MUCH, ShiftRepair, digests


@dataclass
class RecordCount:
    """The records so far, and the server's total. Saved positions hold these fields."""

    received: int = 0
    # Those passed on, which a repair can make more or fewer.
    given: int = 0
    # The length of the longest page.
    size: int = 0
    total: int | None = None
    total_moved: bool = False
    # The first total, less every drop since. At least so many records must be passed on.
    lasting: int = 0

    def update(self, total: int | None) -> int:
        """Take a page's total, and give its growth. Some servers count on the first page only."""
        if total is None:
            return 0
        if self.total is None:
            self.total = self.lasting = total
        growth, self.total = total - self.total, total
        self.total_moved |= growth != 0
        self.lasting += min(growth, 0)
        return growth

    def add(self, received: int, given: int) -> None:
        self.received += received
        self.given += given
        self.size = max(self.size, received)

    def is_complete(self) -> bool:
        # If the pages exceed a total that never changed, it is a cap or an estimate: keep reading.
        return self.received == self.total or (
            self.total_moved and self.received > (self.total or 0)
        )


class NumberedPaginator(Paginator):
    # A server that filters after paging can send empty pages and say that more follow.
    max_empty_pages: int

    def __init__(self, job: WebSettings, templates: Templates, macros: Mapping[str, str]) -> None:
        super().__init__(job, templates, macros)
        self._start = int(self._settings["start"])
        total = self._settings["total"]
        self._total = templates.value(total, "paginate.total", missing_ok=True) if total else None
        # Only a `stop` that reads the reply alone is the server's word that more pages follow.
        used = names_used(self._settings["stop"], macros)
        self._server_says_stop = bool(
            used & {"_response", "_headers"} and not used & {"_since", "_until", "_vars"}
        )

    @abstractmethod
    def stride(self, length: int) -> int:
        """How far `_page` moves after a page of so many records."""

    def pages(self, reader: PageReader, position: Position | None) -> Pages:
        at: int = position["page"] if position else self._start
        count = RecordCount(**position["count"]) if position else RecordCount()
        previous: ResponsePage | None = None
        expected, empty_pages, max_pages = range(0), 0, self._settings["max_pages"]
        shifts = self._shifts(by_default=True)
        with Prefetcher(reader.runner, reader.concurrency) as prefetcher:
            repair = None
            if reader.repairs and shifts and self._job["records"]:
                repair = ShiftRepair(self._job, self.stride, reader, prefetcher)
                if position:
                    repair.resume(position["last_page"], position["last_records"], count.size)
            for number in range(1, max_pages + 1):
                page = reader.read(prefetcher.fetch(at, expected))
                growth = count.update(self._read_total(page, at))
                # A repeated page is no fault if exactly a page of records was inserted before it.
                if not growth or growth != len(page.records or ()):
                    with step("paginate"):
                        self._check_progress(page, previous, reader.identify)
                if repair:
                    first_copy, page = page, repair.join(at, page, growth)
                    if page.reply is not first_copy.reply:
                        count.update(self._read_total(page, at))
                length = len(page.records or ())
                count.add(length, len(page.values) if self._job["records"] else length)
                empty_pages = empty_pages + 1 if page.records == [] else 0
                page.shifts = shifts
                with step("paginate"):
                    if not self._is_last(page, count, empty_pages, repairs=reader.repairs):
                        at += self.stride(length)
                        page.next = {"page": at, "count": dict(vars(count))}
                        is_flagged = self._server_says_stop and self._can_promise(page)
                        page.promises_more = is_flagged or self._records_left(count) > 0
                yield page
                if page.next is None:
                    return
                left = math.ceil(self._records_left(count) / count.size) if count.size else 0
                stride = self.stride(max(count.size, 1))
                expected = range(at, at + min(left, max_pages - number) * stride, stride)
                previous = page
        raise self._too_many(reader, page)

    def saved(self, page: ResponsePage, identify: Identify, masker: Masker) -> Position | None:
        records = digests(identify(page.records or [], page.names))
        return page.next and page.next | {"last_page": page.names["_page"], "last_records": records}

    def _is_last(
        self, page: ResponsePage, count: RecordCount, empty_pages: int, *, repairs: bool
    ) -> bool:
        blank = page.reply.is_blank
        if not blank and self._stop and self._stop(page.names):
            return True
        if count.is_complete():
            # An incremental job finds a record that moved ahead on its next run.
            if count.given < count.lasting and not self._job["incremental"]:
                raise JobError(CHANGED_TOO_MUCH)
            return True
        if not blank and (not empty_pages or self._server_says_stop):
            if empty_pages > self.max_empty_pages:
                raise JobError(
                    "`stop` says that there are more pages, but the server sends empty ones. "
                    "If an empty page is the end, make `stop` true for it."
                )
            return False
        # Without repair, a list that changed can end short of its total. The next pass catches up.
        if self._records_left(count) > 0 and (repairs or not count.total_moved):
            hint = ", and whether pages start at 0" if self._start == 1 else ""
            raise JobError(
                f"the pages ended at {count.received:,} of {count.total:,} records. Check for a "
                f"limit on how far the API pages{hint}. If its count is only an estimate, "
                "remove `total`."
            )
        return True

    def _records_left(self, count: RecordCount) -> int:
        if count.total is None:
            return 0
        # A later `start` leaves records out on purpose.
        size = max(count.size, 1)
        skipped = self._start * size // self.stride(size)
        return count.total - count.received - (skipped if self._start > 1 else 0)

    def _check_progress(
        self, page: ResponsePage, previous: ResponsePage | None, identify: Identify
    ) -> None:
        records = page.records
        if records is None and (self._total or not self._stop or not self.stride(0)):
            raise JobError("the reply is not a list, so it needs `records` to count them.")
        if (
            previous is None
            or records == []
            or _first(page, identify) != _first(previous, identify)
        ):
            return
        if identify(records or [], page.names) != identify(previous.records or [], page.names):
            return
        # Plain values may repeat by chance, unless the whole reply does.
        if (
            records and isinstance(records[0], dict)
        ) or page.reply.content == previous.reply.content:
            raise JobError(
                f"{self._settings['type']} {page.names['_page']} repeats the one before it. Check "
                "the name of the parameter that holds `_page`. If the server repeats its last "
                "page, add `stop` or `total`."
            )

    def _read_total(self, page: ResponsePage, at: int) -> int | None:
        value = self._total(page.names) if self._total and not page.reply.is_blank else None
        if value is None:
            return None
        try:
            total = int(Decimal(to_text(value)))
        except (InvalidOperation, OverflowError, ValueError):
            raise JobError(f"must be a count, not {to_text(value)}.", "paginate.total") from None
        # -1 and 0 are how servers say that they did not count.
        if total < 0 or (total == 0 and (page.records or at != self._start)):
            return None
        if total < len(page.records or ()):
            raise JobError(
                f"is {total}, but this page alone has more records. It must count the records "
                "of all pages.",
                "paginate.total",
            )
        return total


def _first(page: ResponsePage, identify: Identify) -> list[Any] | None:
    return page.records and identify(page.records[:1], page.names)


class PageNumberPaginator(NumberedPaginator):
    max_empty_pages = 20

    def stride(self, length: int) -> int:
        return 1


class OffsetPaginator(NumberedPaginator):
    max_empty_pages = 0

    def stride(self, length: int) -> int:
        return length
