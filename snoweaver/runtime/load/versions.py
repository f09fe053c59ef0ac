"""Keeps a merge from writing a record over a later version that an earlier commit has written.

Only within a run. Across runs the later one wins, since a source may correct a cursor that was too
high.
"""

from collections import defaultdict
from decimal import Decimal
from typing import Any

_END = b"\0"


class GreatestCursors:
    """The greatest cursor of each key. A million keys take about 30 MB, against 200 in a dict."""

    def __init__(self) -> None:
        # Entries of a key's hash, its cursor as text, and _END. The last one counts.
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)

    def is_older(self, key: Any, cursor: Any) -> bool:
        if key is None or cursor is None:
            return False
        bucket, mark = self._place(key)
        if (start := bucket.rfind(mark)) < 0:
            return False
        start += len(mark)
        text = bucket[start : bucket.index(_END, start)].decode(errors="surrogatepass")
        # Cursors are all text or all numbers, but whole numbers and fractions can mix.
        return bool(cursor < (text if isinstance(cursor, str) else Decimal(text)))

    def add(self, key: Any, cursor: Any) -> None:
        if key is not None and cursor is not None and not self.is_older(key, cursor):
            bucket, mark = self._place(key)
            bucket += mark + str(cursor).encode(errors="surrogatepass") + _END

    def _place(self, key: Any) -> tuple[bytearray, bytes]:
        number = hash(str(key))
        return self._buckets[number & 0x3FFF], number.to_bytes(8, signed=True)
