"""Recovers skipped records, and drops repeated ones, when a list changes between numbered pages.

It acts only on a visible change, such as a new `total`. That is enough for a full load, whose next
run reads everything again.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from hashlib import blake2b
from itertools import chain
from typing import Any

from ...errors import JobError
from ...settings import WebSettings
from ...values import dumps
from ..runner import ResponsePage
from .base import PageReader
from .prefetch import Prefetcher

REMEMBERED_PAGES = 8
# After a change, so many page breaks are checked even if `total` stays the same. In a busy list, a
# deletion and an insertion can cancel out.
BREAKS_TO_CHECK = 4
MAX_TRIES = 6
MAX_PAGES_BACK = 20

CHANGED_TOO_MUCH = (
    "the list changed so much during the run that records would be lost or doubled. Run it again. "
    "If that keeps happening, sort the list by id or creation time, or page by cursor."
)

# Records, each with the digest of its identity.
_Hashed = list[tuple[str, Any]]


class ShiftRepair:
    def __init__(
        self,
        job: WebSettings,
        stride: Callable[[int], int],
        reader: PageReader,
        prefetcher: Prefetcher,
    ) -> None:
        assert job["paginate"]
        self._stride, self._reader, self._prefetcher = stride, reader, prefetcher
        self._style = job["paginate"]["type"]
        self._start = self._last_page = int(job["paginate"]["start"])
        self._has_total = bool(job["paginate"]["total"])
        # Reached only in job tests and test calls. Cases written for 0.1.0 answer this request.
        self._checks_first_page = bool(job["incremental"]) and not self._has_total
        # The identities of the recent pages' records. Only a repair, which is rare, hashes them.
        self._given: deque[list[Any]] = deque(maxlen=REMEMBERED_PAGES)
        self._last: list[Any] = []
        # The digests of the last page, if an earlier run read it.
        self._resumed: list[str] = []
        self._size = self._checks_left = 0
        # True if the last page ended in repeated records. The next may then begin with more.
        self._is_repeating = False

    def resume(self, last_page: int, last_records: list[str], size: int) -> None:
        self._last_page, self._resumed, self._size = last_page, last_records, size
        self._checks_left = int(not self._has_total)

    def join(self, at: int, page: ResponsePage, growth: int) -> ResponsePage:
        """`page`, or a newer copy, whose values are the records that have not been output yet.

        `growth` is the change in `total` since the page before.
        """
        first_copy, identify = page, self._reader.identify
        identities = identify(page.records or [], page.names)
        self._size = max(self._size, len(identities))
        if self._last or self._resumed:
            # An insertion pushes the last page's final records onto this one.
            is_pushed = growth > 0 and identities[:growth] == self._last[-growth:] != []
            if is_pushed and not self._is_repeating:
                page = replace(page, values=_unseen(self._hashed(page), self._known()))
            elif growth or self._checks_left or self._overlaps(identities):
                self._checks_left = BREAKS_TO_CHECK if growth else max(self._checks_left - 1, 0)
                page = self._repaired(at, digests(identities))
            elif identities and self._may_have_filled_up(len(identities)):
                added = self._hashed(self._reread(self._last_page))[len(self._last) :]
                if added:
                    page = replace(page, values=_unseen(added + self._hashed(page), self._known()))
        given = identities
        if page is not first_copy:
            identities, given = (
                identify(each or [], page.names) for each in (page.records, page.values)
            )
        if identities:
            self._last_page, self._last, self._resumed = at, identities, []
            self._is_repeating = given[-1:] != identities[-1:]
        if given:
            self._given.append(identities if given == identities else identities + given)
        return page

    def _overlaps(self, identities: list[Any]) -> bool:
        # Plain values repeat by chance.
        if not (identities and isinstance(identities[0], dict | list)):
            return False
        if self._resumed:
            return digests(identities[:1])[0] in self._resumed
        return any(identities[0] in given for given in self._given)

    def _may_have_filled_up(self, size: int) -> bool:
        """Whether the page before may have been the last one when it was read."""
        if not self._stride(0) or self._resumed:
            return False
        is_second = self._last_page == self._start and size < len(self._last)
        return len(self._last) < self._size or (is_second and self._checks_first_page)

    def _repaired(self, at: int, first_copy: list[str]) -> ResponsePage:
        """Read the pages around a boundary again, until they overlap or the first is unchanged."""
        known, before = self._known(), self._resumed or digests(self._last)
        skipped: list[Any] = []
        for attempt in range(MAX_TRIES):
            page = self._reread(at)
            records, earlier = self._hashed(page), self._hashed(self._reread(self._last_page))
            now_before, now_after = ([digest for digest, _ in each] for each in (earlier, records))
            is_unchanged = (now_before, now_after) == (before, first_copy)
            if is_unchanged and not (attempt or self._is_repeating):
                return page
            self._checks_left = BREAKS_TO_CHECK
            if known.isdisjoint(now_after[:1]):
                skipped += _unseen(self._from_known(earlier, known), known)
            if not known.isdisjoint(now_after[:1]) or now_before[-1:] == before[-1:]:
                return replace(page, values=skipped + _unseen(records, known))
            before = now_before
        raise JobError(CHANGED_TOO_MUCH, "paginate")

    def _from_known(self, records: _Hashed, known: set[str]) -> _Hashed:
        """The list from a known record to the end of `records`, which are the previous page's."""
        at, later = self._last_page, _Hashed()
        for _ in range(MAX_PAGES_BACK):
            for index, (digest, _record) in enumerate(records):
                # All before a known record was output too, even if `known` no longer has it.
                if digest in known:
                    return records[index:] + later
            if at == self._start:
                break
            later = records + later
            at = max(at - self._stride(self._size), self._start)
            records = self._hashed(self._reread(at))
        raise JobError(CHANGED_TOO_MUCH, "paginate")

    def _reread(self, at: int) -> ResponsePage:
        run = self._reader.runner.run
        run.progress(f"the list may have moved, reading {self._style} {at:,} again")
        return self._reader.read(self._prefetcher.fetch(at))

    def _hashed(self, page: ResponsePage) -> _Hashed:
        records = page.records or []
        return list(zip(digests(self._reader.identify(records, page.names)), records, strict=True))

    def _known(self) -> set[str]:
        return {*self._resumed, *digests(list(chain(self._last, *self._given)))}


def digests(identities: list[Any]) -> list[str]:
    texts = (dumps(identity, sort_keys=True) for identity in identities)
    return [blake2b(t.encode(errors="surrogatepass"), digest_size=8).hexdigest() for t in texts]


def _unseen(records: _Hashed, known: set[str]) -> list[Any]:
    """The records that `known` lacks, which it then has."""
    unseen = {digest: record for digest, record in records if digest not in known}
    known.update(unseen)
    return list(unseen.values())
