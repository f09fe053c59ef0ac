"""A job's `for_each` and `outcome` keys, made ready once for a handler process."""

import uuid
from collections.abc import Sequence
from typing import Any, Final, NamedTuple

from ..definition import Definition, only_merges, stored_name
from ..errors import JobError
from ..run import Output, Run
from ..templates import Templates, analyse
from ..templates.usage import names_used
from ..values import dumps, to_text
from .source import DueRow, RowSource

_SSH_LOGIN_KEYS: Final = ("endpoint", "port", "username")


class Verdict(NamedTuple):
    status: str
    error: str | None = None
    output: Any = None


class ForEachSpec:
    def __init__(self, definition: Definition, templates: Templates, *, gives_many: bool) -> None:
        job = definition["job"]
        assert (job["type"] == "web" or job["type"] == "ssh") and job["for_each"]
        self.settings = job["for_each"]
        self.gives_many = gives_many
        self.size = self.settings["batch"] or 1
        self.concurrency = job["concurrency"]
        # Whether sending a row may change something at the other end.
        self.writes = job["type"] == "ssh" or job["method"] != "GET"
        self.may_repeat = job["type"] == "web" and (
            job["retry"]["unsafe"] or job["method"] not in ("POST", "PATCH")
        )
        self.saves = bool(job["load"] or job["save_results"])
        # Whether a row's first pages may be saved although its later ones can still fail.
        self.streams = only_merges(job)
        # A pre-hook that reads the rows runs for each. Any other runs once, since it may sign in.
        used = names_used(job["prehook"], definition["macros"])
        self.prehook_reads_rows = not used.isdisjoint(("_row", "_rows"))
        # Rows share a login unless it reads the rows, or a name that a pre-hook sets from them.
        login = job["auth"] if job["type"] == "web" else [job[key] for key in _SSH_LOGIN_KEYS]
        own = {"_row", "_rows"}
        if self.prehook_reads_rows:
            prehook = analyse(job["prehook"] or "")
            own |= {"_prehook", *prehook.sets, *prehook.macros}
        self.shares_login = own.isdisjoint(names_used(login, definition["macros"]))
        self._job = f"{definition['schema']}.{stored_name(definition).lower()}"
        self._ok = self._items = self._error = None
        if outcome := job["outcome"]:
            self._ok = templates.condition(outcome["ok"], "outcome.ok")
            if outcome["items"]:
                self._items = templates.value(outcome["items"], "outcome.items")
            if outcome["error"]:
                self._error = templates.value(outcome["error"], "outcome.error", missing_ok=True)

    def names(self, run: Run, rows: Sequence[DueRow]) -> dict[str, Any]:
        change = dumps([self._job, *([row.key, row.version, row.hash] for row in rows)])
        key = str(uuid.uuid5(uuid.NAMESPACE_OID, change))
        return self.names_for(run, [row.values for row in rows], key)

    def names_for(self, run: Run, rows: list[Any], idempotency_key: Any) -> dict[str, Any]:
        names = {"_rows": rows} if self.settings["batch"] else {"_row": rows[0]}
        return names | {"_sys": run.names["_sys"] | {"idempotency_key": idempotency_key}}

    def take_first_rows(self, run: Run) -> int:
        """For a test call, which sends one request and notes no status. Gives the count of rows."""
        if not (rows := RowSource(run, self.settings).first(self.size)):
            raise JobError("there is no row to try.", "for_each")
        run.names |= self.names(run, rows)
        return len(rows)

    def verdicts(self, run: Run, reply: Output, count: int) -> list[Verdict] | None:
        """What `outcome` says of each of `count` rows, if the job has one."""
        if not self._ok:
            return None
        # A command's reply is what it printed.
        names = {"_response": next(iter(reply.values), None), **run.names, **run.prehook}
        names |= reply.names or {}
        items = self._items(names) if self._items else [names["_response"]]
        if not isinstance(items, list | tuple) or len(items) != count:
            found = f"{len(items):,}" if isinstance(items, list | tuple) else "no list"
            sent = f"{count:,} row{'s' * (count != 1)}"
            raise JobError(
                f"must give a verdict for each of {sent}, but gave {found}.", "outcome.items"
            )
        verdicts = []
        for item in items:
            names["_item"] = item
            output = run.masked(Output([item])).values[0]
            if self._ok(names):
                verdicts.append(Verdict("done", None, output))
            else:
                reason = self._error and self._error(names)
                verdicts.append(
                    Verdict("rejected", run.masker.mask(to_text(reason or item)), output)
                )
        return verdicts
