"""Reads one list, or one window of it, and works out how far the cursor may move.

The greatest value in a pass is not safe: while page 3 loads, a record on page 1 may be edited. So
the cursor moves to the pass's horizon, the greatest value known to be older than the pass. That is
a value from an earlier pass, one on the first page, or a time over a day before the server's clock.
Every later write gets a value at or above the horizon, where the next run finds it.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...cursors import TIMESTAMP
from ...errors import JobError, step
from ...run import Output
from ..fingerprints import FingerprintSet, Occurrences, fingerprint
from ..http.retry import server_time
from ..lists import ListSource, ListUnit, output_of
from ..runner import RequestRunner, ResponsePage
from .page_breaks import PageBreaks, Pass, short
from .state import CursorState

MAX_PASSES = 3
# How far the clock that stamps the records may be behind the server's Date header. A day
# also covers local times that name no zone.
CLOCK_MARGIN_SECONDS = 86_400
# A job test has no server's clock. Only a date this far ahead counts as the future there.
TEST_FUTURE_SECONDS = 366 * 86_400


class _Records(NamedTuple):
    """A page's records and what is known of each, as lists of one length."""

    records: list[Any]
    cursors: list[Any]
    positions: list[Any]
    keys: list[Any]

    def versions(self) -> list[bytes]:
        rows = zip(self.records, self.positions, self.keys, strict=True)
        return [
            fingerprint("" if at is None else at, record if key is None else key)
            for record, at, key in rows
        ]

    def greatest(self, below: Any = None) -> Any:
        """The greatest cursor, of those whose position is below a limit if there is one."""
        found = [at for at in self.positions if at is not None and (below is None or at < below)]
        return self.cursors[self.positions.index(max(found))] if found else None


class CursorUnit(ListUnit):
    def __init__(
        self,
        source: ListSource,
        runner: RequestRunner,
        saved: Mapping[str, Any],
        state: CursorState,
    ) -> None:
        super().__init__(source, runner, saved)
        self.done = saved.get("done", False)
        # Once done: the horizon of a proven pass, or None.
        self.reached = saved.get("reached")
        self.is_proven: bool = saved.get("is_proven", False)
        self.too_old = 0
        # When this run began, on the server's clock.
        self.server_start: float | None = None
        # Further passes find what a shift hides, so only a test needs repair.
        self.repairs = self._is_test = source.is_test
        self._state = state
        self._seen_before = state.greatest(state.cursor, state.ahead)
        self._breaks = PageBreaks(saved.get("passes", []))
        self._occurrences = Occurrences(saved.get("occurrences", ""))
        # A record stamped before this epoch time is older than the pass. 0 without a Date header.
        self._settled: int = saved.get("settled", 0)
        self._first_page: list[int] = saved.get("first_page", [])
        self._delivered = FingerprintSet()
        self._is_volatile = self._key_came_twice = False

    def saved(self) -> dict[str, Any]:
        if self.done:
            return {"done": True, "reached": self.reached, "is_proven": self.is_proven}
        return super().saved() | {
            "passes": self._breaks.to_json(),
            "occurrences": self._occurrences.seen.to_json(),
            "settled": self._settled,
            "first_page": self._first_page,
        }

    def _begin_pass(self, first: ResponsePage) -> None:
        ours, theirs = self._source.run.clock.now().timestamp(), self._server_now(first)
        has_date = self._is_test or server_time(first.reply)
        self._settled = int(min(ours, theirs)) - CLOCK_MARGIN_SECONDS if has_date else 0
        self._breaks.current = Pass(self._seen_before)
        self._occurrences, self.too_old = Occurrences(), 0

    def _take(self, page: ResponsePage) -> Iterator[Output]:
        state, reader, records = self._state, self._source.records, page.values
        with step("incremental.cursor"):
            cursors = reader.values_of(state.incremental.cursor, records, page.names)
            positions = [state.position(value, "a record's cursor") for value in cursors]
        tracks_breaks = page.shifts and not self._is_test
        needs_digests = tracks_breaks or not (state.merges and state.incremental.uses_since)
        needs_keys = needs_digests or page.shifts or state.incremental.settings["key"]
        ids = reader.keys(records, page.names) if needs_keys else []
        found = _Records(records, cursors, positions, ids)
        digests = found.versions() if needs_digests else []
        versions = keys = list(map(short, digests)) if tracks_breaks else []
        counted: list[bytes] = []
        if not reader.has_key:
            if tracks_breaks and not self.pages and self._differs_on_every_reply(cursors, versions):
                page.next, self._is_volatile = None, True
                return
            # Equal records on one page are separate events. On two pages they may be one record
            # that shifted, so they count as two only once another pass has found the same.
            counted = self._occurrences.number(digests)
            is_confirmed = not tracks_breaks or self._breaks.would_repeat(keys, versions)
            digests = counted if is_confirmed else Occurrences().number(digests)
        elif page.shifts:
            key_digests = [fingerprint("", key) for key in found.keys]
            keys = list(map(short, key_digests))
            if self._is_test:
                counted = self._occurrences.number(key_digests)
                self._key_came_twice |= counted != key_digests and bool(self.pages)
        chosen, remembered = self._choose(page, found, digests)
        contents = {}
        if state.merges and tracks_breaks:
            # Skip what an earlier pass output. Compare contents: an edit may keep its cursor.
            contents = {at: fingerprint("", repr(records[at])) for at in chosen}
            chosen = [at for at in chosen if contents[at] not in self._delivered]
        # Pages that only confirm an earlier pass do not count in the summary.
        if chosen or not self._breaks.ended:
            yield output_of(page, [records[at] for at in chosen], [positions[at] for at in chosen])
        for digest, at in remembered.items():
            state.remember(positions[at], cursors[at], digest)
        self._occurrences.seen.update(counted)
        self._delivered.update(contents.values())
        if tracks_breaks:
            self._breaks.add(keys, versions, is_last=page.next is None)
        self._raise_horizon(page, found)

    def _choose(
        self, page: ResponsePage, found: _Records, digests: list[bytes]
    ) -> tuple[list[int], dict[bytes, int]]:
        """The indexes of the records to output, and of those to remember, by fingerprint."""
        state = self._state
        floor, start, uses_since = state.floor, state.start, state.incremental.uses_since
        needs_key = bool(state.incremental.settings["key"])
        kept = self._source.records.kept(found.records, page.names)
        chosen: list[int] = []
        remembered: dict[bytes, int] = {}
        for at, position in enumerate(found.positions):
            if not kept[at]:
                continue
            is_old = floor is not None and position is not None and position < floor
            if is_old and uses_since:
                self.too_old += 1
            elif needs_key and found.keys[at] is None and not is_old:
                raise JobError("is null or empty for a record.", "incremental.key")
            elif state.merges and (uses_since or None in (start, position) or position >= start):
                chosen.append(at)
            elif digests[at] not in state.known and digests[at] not in remembered:
                remembered[digests[at]] = at
                if not is_old:
                    chosen.append(at)
        return chosen, remembered

    def _raise_horizon(self, page: ResponsePage, found: _Records) -> None:
        state, this_pass = self._state, self._breaks.current
        now, windows = self._server_now(page), state.incremental.settings["window"]
        if self.server_start is None:
            run = self._source.run
            self.server_start = now - (run.clock.now() - run.start_time).total_seconds()
        known = [position for position in found.positions if position is not None]
        unit = state.units_per_second([min(known), max(known)] if known else [], now)
        # A Date header is rounded down to the second.
        future = now + (TEST_FUTURE_SECONDS if self._is_test else 1)
        newest = found.greatest(unit and int(future) * unit)
        state.note(newest)
        safe = None
        if self._is_test or not self.pages:
            safe = newest
        elif unit and known and (windows or state.format.kind == TIMESTAMP):
            # A number may be a version that only looks like a time. With windows it must be a time.
            safe = found.greatest(self._settled * unit)
        settled = (
            state.format.write(self._settled * unit) if windows and unit and self._settled else None
        )
        this_pass.horizon = state.greatest(this_pass.horizon, safe, settled)

    def _end_pass(self) -> bool:
        source, state, breaks = self._source, self._state, self._breaks
        proven = breaks.ended[0] if self._is_volatile else breaks.end_pass()
        if self._is_volatile:
            source.warn(
                "the records differ on every reply, so a run cannot tell which ones it has saved "
                "or missed. Give `incremental` a `key`."
            )
        # 0.1.0 made a second pass after a repeated key, and its job tests hold those replies.
        if proven and not (self._key_came_twice and len(breaks.ended) == 1):
            self.reached, self.is_proven = proven.horizon, True
            return True
        if len(breaks.ended) >= MAX_PASSES:
            source.warn(
                f"the list moved during each of {MAX_PASSES} passes. The records are saved, but "
                "the cursor stays, so that the next run finds any that were missed."
            )
            return True
        source.run.progress("reading the pages again, in case the list has shifted")
        self._seen_before = state.greatest(state.cursor, state.ahead)
        return False

    def _differs_on_every_reply(self, cursors: list[Any], versions: list[int]) -> bool:
        """Whether the first page has the same cursors as in pass 1, but every record differs."""
        digest = short(fingerprint("", cursors))
        if not self._breaks.ended:
            self._first_page = [digest, *versions]
            return False
        is_dated = any(cursor is not None for cursor in cursors)
        earlier = set(self._first_page)
        return is_dated and digest in earlier and earlier.isdisjoint(versions)

    def _server_now(self, page: ResponsePage) -> float:
        dated = None if self._is_test else server_time(page.reply)
        return (dated or self._source.run.clock.now()).timestamp()
