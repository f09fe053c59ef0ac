"""Remembers records in 12 bytes each."""

import json
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from hashlib import blake2b
from typing import Any

from ..cursors import CursorValue
from ..errors import JobError
from ..values import MAX_VALUE_BYTES, to_text, to_variant

_BYTES = 12
_GROUP_BYTES = 256 * _BYTES
# So many are remembered even below `_since`, to tell a late record from one already saved.
RECENT_RECORDS = 10_000


def fingerprint(position: CursorValue, identity: Any) -> bytes:
    """Saved states hold these, so the recipe must never change."""
    at = f"{position:f}" if isinstance(position, Decimal) else str(position)
    if isinstance(position, Decimal) and "." in at:
        at = at.rstrip("0").rstrip(".")
    who = str(identity) if isinstance(identity, str | int) else canonical(identity)
    data = f"{at}\0{who}".encode(errors="surrogatepass")
    return blake2b(data, digest_size=_BYTES).digest()


def canonical(value: Any) -> str:
    return json.dumps(to_variant(value), sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def refuse_too_many(encoded: Iterable[str], remedy: str) -> None:
    if sum(map(len, encoded)) > MAX_VALUE_BYTES * 0.9:
        raise JobError(f"the saved records are too many to remember in 128 MB. {remedy}")


def _split(data: bytes | bytearray) -> Iterator[bytes]:
    return (bytes(data[at : at + _BYTES]) for at in range(0, len(data), _BYTES))


class FingerprintSet:
    """A set that holds a million fingerprints in 14 MB, where Python's own would take 80."""

    def __init__(self, saved: str = "") -> None:
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)
        self.update(_split(b64decode(saved)))

    def __contains__(self, digest: bytes) -> bool:
        return digest in self._buckets.get(int.from_bytes(digest[-2:]) >> 3, b"")

    def __iter__(self) -> Iterator[bytes]:
        return _split(b"".join(self._buckets.values()))

    def add(self, digest: bytes) -> None:
        bucket = self._buckets[int.from_bytes(digest[-2:]) >> 3]
        if digest not in bucket:
            bucket.extend(digest)

    def update(self, digests: Iterable[bytes]) -> None:
        for digest in digests:
            self.add(digest)

    def to_json(self) -> str:
        return b64encode(b"".join(self._buckets.values())).decode()


class Occurrences:
    """Numbers the equal records of a pass, so that each copy has a fingerprint of its own."""

    def __init__(self, saved: str = "") -> None:
        self.seen = FingerprintSet(saved)
        # Where the last search for each record's count ended, so that the next starts there.
        self._at_least: dict[bytes, int] = {}

    def number(self, digests: list[bytes]) -> list[bytes]:
        """A page's fingerprints, numbered on from those in `seen`. The caller adds them to it."""
        counts: dict[bytes, int] = {}
        numbered = []
        for digest in digests:
            count = counts.get(digest) or self._count(digest)
            counts[digest] = count + 1
            numbered.append(_nth_copy(digest, count))
        return numbered

    def _count(self, digest: bytes) -> int:
        count = self._at_least.get(digest, 0)
        while _nth_copy(digest, count) in self.seen:
            count += 1
        if count > 1:
            self._at_least[digest] = count
        return count


def _nth_copy(digest: bytes, number: int) -> bytes:
    return fingerprint(digest.hex(), number) if number else digest


class SeenRecords:
    """Saved records' fingerprints, in groups under the greatest cursor value of each."""

    def __init__(self, saved: dict[str, str], read: Callable[[Any], CursorValue]) -> None:
        self._groups: dict[Any, tuple[Any, bytearray]] = {
            read(value): (value, bytearray(b64decode(text))) for value, text in saved.items()
        }
        self._tidy_at = len(self._groups) + 4096

    def __iter__(self) -> Iterator[bytes]:
        for _, data in self._groups.values():
            yield from _split(data)

    def add(self, position: CursorValue, value: Any, fingerprint: bytes) -> None:
        self._groups.setdefault(position, (value, bytearray()))[1].extend(fingerprint)
        if len(self._groups) > self._tidy_at:
            self._merge()

    def recent_from(self) -> Any:
        """The cursor value at which the recent records begin, or None if all of them are."""
        room, lowest = RECENT_RECORDS * _BYTES, None
        for position in sorted(self._groups, reverse=True):
            value, data = self._groups[position]
            room -= len(data)
            if room < 0:
                return value if lowest is None else lowest
            lowest = value
        return None

    def forget_below(self, floor: CursorValue) -> None:
        self._groups = {at: group for at, group in self._groups.items() if at >= floor}

    def to_json(self) -> dict[str, str]:
        self._merge()
        return {to_text(value): b64encode(data).decode() for value, data in self._groups.values()}

    def _merge(self) -> None:
        """Join small neighbours, as a cursor value takes more room than a fingerprint."""
        merged: dict[Any, tuple[Any, bytearray]] = {}
        top = None
        for position in sorted(self._groups, reverse=True):
            _, data = group = self._groups[position]
            if top is not None and len(top) + len(data) <= _GROUP_BYTES:
                top.extend(data)
            else:
                merged[position], top = group, data
        self._groups, self._tidy_at = merged, 2 * len(merged) + 4096
