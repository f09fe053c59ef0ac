"""A run that has no cursor: it reads the whole list, or all that came after a sync token."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..definition import only_merges
from ..errors import JobError
from ..run import Output, Run
from ..templates import Names
from ..units import run_units
from ..values import to_text
from .accounts import AccountCheck, unknown_account
from .lists import AppendUnit, ListSource, ListUnit, PageStep
from .runner import RequestRunner
from .state_keys import StateKey
from .whole_list import WholeListUnit


def _list_unit(source: ListSource, runner: RequestRunner, saved: Mapping[str, Any]) -> ListUnit:
    """The unit that suits where the job's rows go, and how often they are committed."""
    run = source.run
    load: Mapping[str, Any] = run.definition["job"]["load"] or {}
    if load.get("mode") == "replace" and not (source.is_test or run.is_unit):
        return WholeListUnit(source, runner, saved)
    appends = run.checkpoint.seconds and not only_merges(run.definition["job"])
    return (AppendUnit if appends else ListUnit)(source, runner, saved)


class FullRun:
    """Its state may hold `cursor`, the sync token, and `unfinished`, a position in the list."""

    def __init__(self, run: Run, token: Callable[[Names], Any] | None, initial: Any) -> None:
        self._run, self._token = run, token
        if not run.definition["job"].get("paginate"):
            # One reply has no position within it.
            run.checkpoint.seconds = None
        self._key = StateKey(run) if token or run.checkpoint.seconds else None
        self._saved = self._key.load() if self._key else {}
        self._cursor = self._saved.get("cursor")
        self._account = AccountCheck(self._key.credential if self._key else None, self._saved)
        self.names = {"_since": initial if self._cursor is None else self._cursor}

    def outputs(self, source: ListSource, runner: RequestRunner) -> Iterator[Output]:
        run, unfinished = self._run, self._saved.get("unfinished", {})
        if self._key:
            if self._account.has_new_credential and not self._account.is_same(source, runner):
                if self._token:
                    raise unknown_account(self._key.credential_names)
                run.report("this may be another account, so all of its pages are read", "log")
                self._key.stop_sharing()
                unfinished, self._saved, self._account = {}, {}, AccountCheck(None, {})
            run.checkpoint.savers.append(self._save)
            if unfinished and unfinished["request"] != self._key.request():
                run.report("the request has changed, so the pages are read again", "log")
                unfinished = unfinished | {"position": None, "pages": 0}
            elif unfinished.get("position"):
                run.report(f"resuming after page {unfinished['pages']:,}", "log")
        self._unit = _list_unit(source, runner, unfinished)
        # This object is the unit of work. It wraps the list's own, to read the token at the end.
        self.read, self.can_pause = self._unit.read, self._unit.can_pause
        self.done, self._has_begun = False, bool(unfinished)
        yield from run_units(run, [self], 1)
        run.checkpoint.complete = self.done

    def accept(self, step: PageStep) -> Iterator[Output]:
        page, cursor = step.page, self._cursor
        if self._token and page.next is None:
            cursor = self._token(page.names)
            if cursor is None or cursor == "":
                if page.values or not step.begins_pass:
                    raise JobError("is missing from the last reply.", "incremental.token")
                cursor = self._cursor
            elif self._run.masker.holds_secret(to_text(cursor)):
                raise JobError("holds a secret, which STATE may not keep.", "incremental.token")
        for output in self._unit.accept(step):
            yield output
            self._account.note(output)
        self._cursor, self.done, self._has_begun = cursor, self._unit.done, True

    def _save(self) -> None:
        assert self._key
        state = {} if self._cursor is None else {"cursor": self._cursor}
        if self._has_begun and not self.done:
            state["unfinished"] = self._unit.saved() | {"request": self._key.request()}
        if state:
            state |= self._account.to_json()
        if state != self._saved:
            self._run.state.save_with_results(self._key.text, state or None)
            self._saved = state
