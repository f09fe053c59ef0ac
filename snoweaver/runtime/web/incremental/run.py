"""One run of a job with a cursor: from `_since` on, as one list or as windows side by side."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...cursors import window_unit
from ...definition import only_merges
from ...errors import JobError, step
from ...run import Output, Run
from ...units import run_units
from ...values import to_text
from ..accounts import AccountCheck, unknown_account
from ..lists import ListSource
from ..runner import RequestRunner
from ..state_keys import StateKey
from .passes import CursorUnit
from .state import CursorState, IncrementalSpec

MAX_WINDOWS = 100_000
# The steps that the text of a time can be rounded to, in seconds.
_PRECISIONS = (1, 60, 86_400)


@dataclass
class _Window:
    since: Any
    # None for a job without windows.
    until: Any
    unit: CursorUnit


class IncrementalRun:
    """While its work is unfinished, the state holds the windows that have begun."""

    def __init__(self, incremental: IncrementalSpec, run: Run) -> None:
        self._run = run
        self._key = StateKey(run)
        saved, merges = self._key.load(), only_merges(run.definition["job"])
        self._state = state = CursorState(incremental, saved, merges=merges)
        self._account = AccountCheck(self._key.credential, saved)
        self._saved = saved.get("unfinished")
        self._request = self._key.request()
        # A changed request starts over. The saved fingerprints still prevent duplicates.
        resumed = self._saved if self._saved and self._saved["request"] == self._request else {}
        self._waiting: list[dict[str, Any]] = list(resumed.get("windows", []))
        self._begun: list[_Window] = []
        # Set once the cursor stops short of a window's end. No later window may move it then.
        self._held_back: bool = resumed.get("held_back", False)
        self._done = self._too_old = 0
        self._server_start = 0.0
        self._has_begun, self._is_finished = bool(resumed), False
        self._width = incremental.settings["window"]
        with step("incremental"):
            # Where the next window starts.
            self._next = resumed["next"] if resumed else state.since()
            if not (resumed or self._width):
                self._waiting = [{"since": self._next, "until": None}]
            elif self._width:
                self._plan(run.start_time.timestamp(), at_least_one=not self._waiting)
        first = self._waiting[0] if self._waiting else {"since": self._next, "until": self._next}
        self.names = {"_since": first["since"], "_until": first["until"]}

    def outputs(self, source: ListSource, runner: RequestRunner) -> Iterator[Output]:
        run, concurrency = self._run, source.concurrency
        if self._account.has_new_credential and not self._account.is_same(source, runner):
            raise unknown_account(self._key.credential_names)
        run.checkpoint.savers.append(self._save)
        self._report_resume()
        while self._waiting:
            side_by_side = min(concurrency, len(self._waiting))
            source.concurrency = concurrency // side_by_side
            for output in run_units(run, self._units(source, runner), side_by_side):
                yield output
                self._account.note(output)
                self._has_begun = True
                self._advance_cursor(source)
            self._advance_cursor(source)
            if self._begun or self._waiting:
                run.checkpoint.complete = False
                return
            # A server whose clock is ahead of ours has records beyond the last window.
            # The extra second allows for the rounding of its Date header.
            if self._width and self._server_start > run.start_time.timestamp() + 1:
                with step("incremental"):
                    self._plan(self._server_start + 1, at_least_one=False)
        self._is_finished = True
        if not (self._state.incremental.uses_since or self._held_back):
            self._state.drop_floor()
        if self._too_old:
            source.warn(
                f"left out {self._too_old:,} of the server's records for a cursor before "
                f"{to_text(self._state.floor_value)}, where this job's memory of them begins"
            )

    def _units(self, source: ListSource, runner: RequestRunner) -> Iterator[CursorUnit]:
        while self._waiting:
            saved = self._waiting.pop(0)
            since, until = saved["since"], saved["until"]
            own_runner = runner.for_unit({"_since": since, "_until": until})
            unit = CursorUnit(source, own_runner, saved, self._state)
            self._begun.append(_Window(since, until, unit))
            if not unit.done:
                yield unit

    def _plan(self, now: float, *, at_least_one: bool) -> None:
        """Add the windows from the last one's end until just after `now`."""
        state, since = self._state, self._next
        position = state.position(since)
        unit = window_unit(state.format, position)
        width, end = state.span(self._width, "window"), int(now) * unit
        if at_least_one:
            end = max(end, position)
        if (count := math.ceil((end - position) / width)) > MAX_WINDOWS:
            raise JobError(
                f"`window` would make {count:,} windows, and a run takes {MAX_WINDOWS:,} at most. "
                "Widen it, or start from a later `initial`."
            )
        rounded = (state.position(state.format.write(end + each * unit)) for each in _PRECISIONS)
        last = next(each for each in rounded if each > end)
        while position <= end:
            until = state.format.write(min(position + width, last))
            if state.position(until) <= position:
                raise JobError(f"`window` is too short to be written like {to_text(since)}.")
            self._waiting.append({"since": since, "until": until})
            since, position = until, state.position(until)
        self._next = since

    def _advance_cursor(self, source: ListSource | None = None) -> None:
        """Move the cursor over the windows at the front that are done."""
        state = self._state
        while self._begun and self._begun[0].unit.done:
            window = self._begun.pop(0)
            unit, reached = window.unit, window.unit.reached
            if window.until is not None and reached is not None:
                reached = min(window.until, reached, key=state.position)
            if not self._held_back:
                state.advance(reached)
            self._held_back |= not unit.is_proven or window.until not in (None, reached)
            self._too_old += unit.too_old
            self._server_start = self._server_start or unit.server_start or 0
            self._done += 1
        if source and self._width:
            done = self._done + sum(window.unit.done for window in self._begun)
            count = self._done + len(self._begun) + len(self._waiting)
            source.note = f"{done:,} of {count:,} windows done"

    def _report_resume(self) -> None:
        if self._has_begun:
            pages = sum(window.get("pages", 0) for window in self._waiting)
            where = (
                f"from {to_text(self.names['_since'])}" if self._width else f"after page {pages:,}"
            )
            self._run.report(f"resuming {where}", "log")
        elif self._saved:
            self._run.report("the request has changed, so the pages are read again", "log")

    def _save(self) -> None:
        self._advance_cursor()
        unfinished = self._unfinished() if self._has_begun and not self._is_finished else None
        if self._state.changed or unfinished or self._saved or self._account.has_new_credential:
            with step("incremental"):
                state = self._state.to_json() | ({"unfinished": unfinished} if unfinished else {})
            self._run.state.save_with_results(self._key.text, state | self._account.to_json())
            self._state.changed, self._saved = False, unfinished

    def _unfinished(self) -> Mapping[str, Any] | None:
        begun = [{"since": w.since, "until": w.until, **w.unit.saved()} for w in self._begun]
        # Windows that no run has begun are planned again.
        resumed = [window for window in self._waiting if len(window) > 2]
        if not (begun or self._waiting):
            return None
        unplanned = self._waiting[len(resumed) :]
        return {
            "request": self._request,
            "windows": begun + resumed,
            "next": unplanned[0]["since"] if unplanned else self._next,
            "held_back": self._held_back,
        }
