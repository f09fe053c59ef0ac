"""For `mode: replace`: repeats the passes over a list until no record can have been missed.

A pass misses a record only when an earlier record is deleted or moved. So if a pass sees every
record of the pass before, none had gone, and the list was read whole.
"""

from collections.abc import Iterator, Mapping
from itertools import compress
from typing import Any

from ..errors import JobError
from ..run import Output
from .fingerprints import FingerprintSet, Occurrences, fingerprint
from .lists import ListSource, ListUnit, output_of
from .runner import RequestRunner, ResponsePage

MAX_PASSES = 4


class WholeListUnit(ListUnit):
    """With a key, each pass adds the new records. Without one, it replaces the pass before."""

    def __init__(self, source: ListSource, runner: RequestRunner, saved: Mapping[str, Any]) -> None:
        super().__init__(source, runner, saved)
        # A key makes repair needless: the load drops duplicates, and the next pass fills gaps.
        self.repairs = not source.records.has_key
        self._passes = 0
        self._can_shift = False
        self._this_pass = Occurrences()
        self._last_pass, self._given = FingerprintSet(), FingerprintSet()

    def _begin_pass(self, first: ResponsePage) -> None:
        self._passes += 1
        self._can_shift = first.shifts and first.next is not None
        self._last_pass, self._this_pass = self._this_pass.seen, Occurrences()
        if self._source.records.has_key:
            self._given.update(self._last_pass)
        elif self._passes > 1 and (sink := self._source.run.sink):
            sink.discard()

    def _take(self, page: ResponsePage) -> Iterator[Output]:
        reader, values = self._source.records, page.values
        wanted = reader.kept(values, page.names)
        if self._can_shift:
            digests = [fingerprint("", each) for each in reader.identities(values, page.names)]
            digests = self._this_pass.number(digests)
            self._this_pass.seen.update(digests)
            pairs = zip(wanted, digests, strict=True)
            wanted = [is_kept and digest not in self._given for is_kept, digest in pairs]
        # Pages that only confirm an earlier pass do not count in the summary.
        if any(wanted) or self._passes == 1 or not reader.has_key:
            yield output_of(page, list(compress(values, wanted)))

    def _end_pass(self) -> bool:
        source, has_key = self._source, self._source.records.has_key
        is_seen = [digest in self._this_pass.seen for digest in self._last_pass]
        if not self._can_shift or (self._passes > 1 and all(is_seen)):
            return True
        if self._passes > 1 and not (has_key or any(is_seen)):
            problem = "the records differ on every reply, so a run cannot tell if it missed one."
            source.warn(f"{problem} Give `load` a `key`.")
            return True
        if self._passes < MAX_PASSES:
            source.run.progress("reading the pages again, in case the list has shifted")
            return False
        if not has_key:
            raise JobError(
                f"the list changed during each of {MAX_PASSES} passes, so records may be missing. "
                "Give `load` a `key`, or set `steady: true` if records never move.",
                "paginate",
            )
        problem = f"the list moved during each of {MAX_PASSES} passes. All that they met is loaded."
        source.warn(problem)
        return True
