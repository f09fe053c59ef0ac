"""The key of a run's row in STATE, and a digest of its request. Neither holds a credential."""

import json
from collections.abc import Mapping
from typing import Any

from ..credential_variables import credential_variables
from ..run import Run
from ..values import to_text
from .accounts import unknown_account
from .fingerprints import canonical, fingerprint

_REQUEST_KEYS = ("method", "endpoint", "prehook", "params", "headers", "payload", "records")


class StateKey:
    def __init__(self, run: Run) -> None:
        job: Mapping[str, Any] = run.definition["job"]
        self._run, self._job = run, job
        self._arguments = {name.lower(): value for name, value in run.arguments.items()}
        self._credentials = credential_variables(job, list(run.arguments)) & set(self._arguments)
        self._plain = {k: v for k, v in self._arguments.items() if k not in self._credentials}
        per = job["incremental"] and job["incremental"]["per"]
        self._per = None if per is None else {name.lower() for name in per}
        # A credential that `per` names stands for an account, so its digest tells them apart.
        digests = {name: fingerprint("", self._arguments[name]).hex() for name in self._credentials}
        self._digested = self._plain | digests
        self._digest = fingerprint("", digests).hex() if digests else None
        self.credential_names = sorted(self._credentials)
        # Without `per`, all credentials share one key, and `AccountCheck` must vet a new one.
        self.credential = self._digest if self._per is None else None
        chosen = self._plain if self._per is None else self._chosen(self._digested)
        kind = "cursor" if job["incremental"] else "position"
        self.text, self._own_key = _key_text(kind, chosen), _key_text(kind, self._digested)

    def load(self) -> dict[str, Any]:
        state = self._run.state
        if self.credential and (saved := state.load(self._own_key)) is not None:
            self.stop_sharing()
            return dict(saved)
        saved = state.load(self.text)
        may_move = self._job["incremental"] and self._credentials and self._run.session
        if may_move and (saved is None or self.credential):
            saved = self._migrate(state.load_all("cursor")) or saved
        return dict(saved or {})

    def stop_sharing(self) -> None:
        """Switch to a key that only this credential has."""
        self.text, self.credential = self._own_key, None

    def request(self) -> str:
        """A digest that changes when a saved position may no longer mean what it did."""
        job, definition = self._job, self._run.definition
        paginate, incremental = job["paginate"] or {}, job["incremental"] or {}
        parts = [
            [job[key] for key in _REQUEST_KEYS],
            [paginate.get(key) for key in ("type", "next", "start", "steady")],
            [incremental.get(key) for key in ("cursor", "key", "initial", "window")],
            [job["filter"], (job.get("load") or {}).get("table"), job["save_results"]],
            [definition["project_variables"], definition["macros"], self._plain],
        ]
        return fingerprint("", parts).hex()

    def _chosen(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in arguments.items() if self._per is None or k in self._per}

    def _migrate(self, stored: dict[str, Any]) -> Any:
        """Move a cursor from an older key to this one, and give it.

        The older key is from before `per` was set, or from 0.1.0, whose keys held credentials.
        """
        shared = _key_text("cursor", self._plain)
        owner = (stored.get(shared) or {}).get("account", {}).get("credential")
        if self.text != shared and owner == self._digest:
            return self._move(stored[shared], [shared])
        own = self._arguments if self._per is None else self._chosen(self._arguments)
        ignored = self._credentials - (self._per or set())
        keys = [
            key
            for key in stored
            if self._credentials & set(_arguments_in(key))
            and _without(_arguments_in(key), ignored) == _without(own, ignored)
        ]
        in_clear = [_key_text("cursor", each) for each in (self._arguments, own)]
        best = next((key for key in in_clear if key in keys), None)
        if best and self._per is None:
            if len(keys) > 1 or shared in stored:
                # The others may be other accounts, so each keeps a cursor of its own.
                self.stop_sharing()
            return self._move(stored[best], [best])
        if not keys or self.text in stored:
            return None
        if self._per is None:
            raise unknown_account(self.credential_names)
        # In 0.1.0 each new token started the load over. Keep the cursor that got furthest.
        reached = {key: to_text(stored[key].get("cursor") or "") for key in keys}
        best = best or max(keys, key=lambda key: (len(reached[key]), reached[key]))
        return self._move(stored[best], keys)

    def _move(self, value: Any, old_keys: list[str]) -> Any:
        state = self._run.state
        state.save_with_results(self.text, value)
        with state.deferring():
            state.forget(old_keys)
        return value


def _key_text(prefix: str, arguments: dict[str, Any]) -> str:
    return f"{prefix} {canonical(arguments)}" if arguments else prefix


def _arguments_in(key: str) -> dict[str, Any]:
    return dict(json.loads(key.partition(" ")[2] or "{}"))


def _without(arguments: dict[str, Any], names: set[str]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in names}
