"""Proves that a pass over a list that can shift has missed nothing.

A record can be missed only at a page break. If an earlier record is deleted between two requests,
the first record of the next page moves onto the page that was just read. A later pass closes a
break of an earlier one in either of two ways:

- One of its pages holds records from both sides of the break, and so all that lies between them.
- It finds the same records before the break. Then none was deleted, and nothing moved.

A pass is proven once all its breaks are closed, since the later passes save whatever they find.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

# Records kept from each side of a break. More than one, since any may be edited or deleted.
EDGE = 3
_BYTES = 6


def short(digest: bytes) -> int:
    """A fingerprint cut to 48 bits, which any JSON number can hold."""
    return int.from_bytes(digest[:_BYTES])


@dataclass
class Pass:
    """One reading of the list. Saved positions hold these fields."""

    # How far the cursor may move if this pass is proven.
    horizon: Any = None
    # Each break's key is a digest of all records before it. Its value is the versions just before
    # and just after it, or None once it is closed.
    breaks: dict[str, list[list[int]] | None] = field(default_factory=dict)
    # The keys of all records so far, summed so that their order does not matter.
    key_sum: int = 0
    last_versions: list[int] = field(default_factory=list)
    last_size: int = 0
    greatest_size: int = 0

    @property
    def digest(self) -> str:
        return _digest(self.key_sum, self.last_versions)

    @property
    def is_proven(self) -> bool:
        return not any(self.breaks.values())


class PageBreaks:
    """`keys` are fingerprints of the records' keys, and `versions` of their keys and cursors."""

    def __init__(self, saved: list[dict[str, Any]]) -> None:
        *self.ended, self.current = [Pass(**each) for each in saved] or [Pass()]
        self._index_open_breaks()

    def to_json(self) -> list[dict[str, Any]]:
        return [vars(each) for each in (*self.ended, self.current)]

    def would_repeat(self, keys: list[int], versions: list[int]) -> bool:
        """Whether an earlier pass had seen exactly the same records by the end of this page."""
        current = self.current
        digest = _digest(current.key_sum + sum(keys), versions or current.last_versions)
        return any(digest in earlier.breaks for earlier in self.ended)

    def add(self, keys: list[int], versions: list[int], *, is_last: bool) -> None:
        current = self.current
        if versions:
            if before := current.breaks.get(current.digest):
                before[1] = versions[:EDGE]
            current.key_sum = (current.key_sum + sum(keys)) % 256**_BYTES
            current.last_versions, current.last_size = versions[-EDGE:], len(versions)
            current.greatest_size = max(current.greatest_size, len(versions))
        digest = current.digest
        # A short page with nothing after it was the end of the list when it was read.
        if not is_last:
            current.breaks[digest] = [current.last_versions, []]
        elif versions or current.last_size < current.greatest_size:
            current.breaks[digest] = None
        for earlier in self.ended:
            if digest in earlier.breaks:
                earlier.breaks[digest] = None
        on_page = set(versions)
        for version in on_page & self._open_after.keys():
            for earlier, name in self._open_after[version]:
                if (sides := earlier.breaks[name]) and not on_page.isdisjoint(sides[1]):
                    earlier.breaks[name] = None

    def end_pass(self) -> Pass | None:
        """The latest pass that is proven, if there is one."""
        ended = self.current
        unchanged = any(
            earlier.is_proven and earlier.digest == ended.digest for earlier in self.ended
        )
        self.ended.append(ended)
        self.current = Pass()
        self._index_open_breaks()
        return ended if unchanged else next((p for p in reversed(self.ended) if p.is_proven), None)

    def _index_open_breaks(self) -> None:
        self._open_after: defaultdict[int, list[tuple[Pass, str]]] = defaultdict(list)
        for earlier in self.ended:
            for name, sides in earlier.breaks.items():
                for version in sides[0] if sides else ():
                    self._open_after[version].append((earlier, name))


def _digest(key_sum: int, last_versions: list[int]) -> str:
    return f"{(key_sum + sum(last_versions[-1:])) % 256**_BYTES:x}"
