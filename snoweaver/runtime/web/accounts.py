"""Checks that a new credential is for the account that the saved state belongs to.

Saved state keeps the fingerprints of a few recent records. A call with another credential may use
that state only once the API has shown it one of them.
"""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from ..errors import JobError
from ..run import Output
from .fingerprints import fingerprint
from .lists import ListSource
from .runner import RequestRunner

_RECORDS_A_RUN = 20
_RECORDS_KEPT = 40


def unknown_account(variables: list[str]) -> JobError:
    listed = ", ".join(variables)
    return JobError(
        f"`{listed}` is not the credential that the cursor was saved with, and nothing shows that "
        "it is for the same account. Set `incremental.per` to the variables that tell accounts "
        f"apart: `[{listed}]` for a cursor each, or leave that out to share one.",
        "incremental",
    )


class AccountCheck:
    def __init__(self, credential: str | None, saved: Mapping[str, Any]) -> None:
        """`credential` is a digest. It is None if the job has none, or sets `incremental.per`."""
        self._credential = credential
        own = saved.get("account", {})
        self.has_new_credential = bool(credential and own and own["credential"] != credential)
        # Each fingerprint with the `_since` that found it, oldest first.
        self._records: dict[str, Any] = dict(own.get("records", []))
        self._until = own.get("until")
        self._room = _RECORDS_A_RUN if credential else 0

    def note(self, output: Output) -> None:
        names = output.names or {}
        for record in output.values[: self._room]:
            digest = _by_content(record)
            self._records.pop(digest, None)
            self._records[digest], self._until = names.get("_since"), names.get("_until")
            self._room -= 1

    def is_same(self, source: ListSource, runner: RequestRunner) -> bool:
        if not self._records:
            return False
        source.run.progress("the credential is new, looking for a record that is saved")
        names = {"_since": next(iter(self._records.values())), "_until": self._until}
        with closing(source.pages(runner.for_unit(names), None, repairs=False)) as pages:
            return any(
                _by_content(record) in self._records for page in pages for record in page.values
            )

    def to_json(self) -> dict[str, Any]:
        if not self._credential:
            return {}
        records = list(map(list, self._records.items()))[-_RECORDS_KEPT:]
        own = {"credential": self._credential, "records": records, "until": self._until}
        return {"account": own}


def _by_content(record: Any) -> str:
    # Not by key, since two accounts can both have record 1 at version 1.
    return fingerprint("", [record]).hex()
