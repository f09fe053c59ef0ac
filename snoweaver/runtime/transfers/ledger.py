"""How far each file has got, kept in STATE so that a run can finish what another began."""

from collections.abc import Iterable, Mapping
from typing import Literal, NotRequired, TypedDict

from ..state import State

# placing: the copy is about to take its final name, so a file found there is ours.
# copied: the copy is safe, but no run has returned its path yet.
# done: a run has returned it. Only `only_new` keeps these.
Progress = Literal["placing", "copied", "done"]


class PartFile(TypedDict):
    """A whole upload that is yet to be renamed, or the target of a direct write."""

    path: str
    # Its size and time on the server, by which a later run knows it under its final name.
    version: str | None


class LedgerEntry(TypedDict):
    progress: Progress
    # What the source was like when it was copied.
    version: str
    target: str
    # Whether `after` may have taken the source away.
    released: bool
    temporary: NotRequired[PartFile]
    members: NotRequired[list[str]]


def copies_of(entry: LedgerEntry) -> list[str]:
    return entry.get("members", [entry["target"]])


class Ledger:
    """Entries by the source's path. A key in STATE is `key_prefix` and then that path."""

    def __init__(self, state: State, key_prefix: str, under: str) -> None:
        """Only sources whose paths start with `under` are loaded."""
        self._state = state
        self._key_prefix = key_prefix
        self._under = under
        self.reload()

    def reload(self) -> None:
        saved = self._state.load_all(self._key_prefix + self._under)
        self.entries: dict[str, LedgerEntry] = {
            key.removeprefix(self._key_prefix): entry for key, entry in saved.items()
        }

    def key(self, source: str) -> str:
        return self._key_prefix + source

    def write(self, entries: Mapping[str, LedgerEntry], *, save: bool = True) -> None:
        if save:
            self._state.save_now({self.key(source): entry for source, entry in entries.items()})
        self.entries.update(entries)

    def forget(self, sources: Iterable[str]) -> None:
        known = [source for source in sources if self.entries.pop(source, None)]
        self._state.forget([self.key(source) for source in known])
