"""An incremental job's cursor, and its memory of the records that it has saved.

The stored form has these keys. Fingerprints are 12 bytes each, joined and in base64.

- `cursor`, and `ahead`: a greater value that was seen, which the next run may move the cursor to.
- `floor`: every record below it counts as saved.
- `seen`: the fingerprints of saved records from `floor` on, each group under its greatest value.
- `undated`: the fingerprints of saved records that have no cursor.
"""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from ...cursors import TIMESTAMP, CursorFormat, epoch_unit, format_of, span_in_units, window_unit
from ...errors import JobError, step
from ...settings import WebSettings
from ...templates import Templates
from ...templates.usage import names_used
from ...values import to_text
from ..fingerprints import FingerprintSet, SeenRecords, refuse_too_many

SAVED = "the saved cursor, which `snoweaver state reset` clears,"


class IncrementalSpec:
    """A job's `incremental`, compiled once."""

    def __init__(self, job: WebSettings, templates: Templates, macros: Mapping[str, str]) -> None:
        assert job["incremental"]
        self.settings = settings = job["incremental"]
        token = settings["token"]
        self.token = templates.value(token, "incremental.token", missing_ok=True) if token else None
        self.cursor = templates.value(settings["cursor"] or "", "incremental.cursor")
        self.initial = None if settings["initial"] == "" else settings["initial"]
        asking = [job["endpoint"], job["params"], job["headers"], job["payload"], job["paginate"]]
        self.uses_since = "_since" in names_used(asking, macros)


class CursorState:
    """A "value" is a cursor as the server wrote it. Its "position" is the form that sorts."""

    def __init__(
        self, incremental: IncrementalSpec, saved: Mapping[str, Any], *, merges: bool
    ) -> None:
        """A job that only `merges` may output a record twice, and so need not remember it."""
        self.incremental, self.merges = incremental, merges
        self.changed = False
        self.cursor, self.ahead = saved.get("cursor"), saved.get("ahead")
        self._format: CursorFormat | None = None
        # Units of a numeric cursor in a second, once a value has shown that it is a time.
        self._epoch_unit: int | None = None
        initial = incremental.initial
        with step("incremental"):
            self.start = self.position(initial, "`initial`")
            self.position(self.cursor, SAVED)
            floor = initial if merges and incremental.uses_since else saved.get("floor", initial)
            # `state set` can move the cursor below the floor.
            if floor is not None and self.cursor is not None:
                floor = min(floor, self.cursor, key=self.position)
            # Only the next run's floor moves, because this run's pages may come newest first.
            self.floor_value = self._next_floor = floor
            self.floor = self.position(floor)
            self._seen = SeenRecords(saved.get("seen", {}), self.position)
        self._undated = FingerprintSet(saved.get("undated", ""))
        self.known = FingerprintSet()
        self.known.update(self._seen)
        self.known.update(self._undated)

    @property
    def format(self) -> CursorFormat:
        assert self._format
        return self._format

    def position(self, value: Any, what: str = SAVED) -> Any:
        if value is None:
            return None
        if self._format is None:
            self._format = format_of(value, sets_zone=self.incremental.initial is not None)
        try:
            return self._format.read(value)
        except (ValueError, OverflowError):
            raise JobError(
                f"{what} is {to_text(value)}, "
                f"but `initial` or an earlier value is {self._format.kind}."
            ) from None

    def greatest(self, *values: Any) -> Any:
        given = [value for value in values if value is not None]
        return max(given, key=self.position, default=None)

    def units_per_second(self, positions: list[Any], now: float) -> int | None:
        """None unless the cursor is a time. Numbers count as epoch times if one is near `now`."""
        if self._format is None or self._format.kind == TIMESTAMP:
            return 1
        for position in (self.start, self.position(self.cursor), *positions):
            self._epoch_unit = self._epoch_unit or epoch_unit(position, near=now)
        return self._epoch_unit

    def span(self, given: Any, key: str) -> Decimal:
        """`lookback` or `window` in the cursor's units."""
        position = self.position(self.greatest(self.incremental.initial, self.cursor))
        if isinstance(position, str):
            raise JobError(f"`{key}` needs a timestamp or a number, not {position}.")
        unit = window_unit(self.format, position) if isinstance(given, str) else 1
        return span_in_units(given, unit)

    def since(self) -> Any:
        if self.cursor is None:
            return self.incremental.initial
        position, lookback = self.position(self.cursor), self.incremental.settings["lookback"]
        if back := (lookback and self.span(lookback, "lookback")) + self.format.lag(self.cursor):
            stepped, start = position - back, self.start
            position = start if start is not None and stepped < start <= position else stepped
        return self.format.write(position)

    def remember(self, position: Any, value: Any, digest: bytes) -> None:
        self.changed = True
        self.known.add(digest)
        if position is None:
            self._undated.add(digest)
        else:
            self._seen.add(position, value, digest)

    def note(self, value: Any) -> None:
        """Note a value that the server has written, and that is not in the future."""
        if self._is_past(value, self.ahead):
            self.ahead, self.changed = value, True

    def advance(self, value: Any) -> None:
        if self._is_past(value, None):
            self.cursor, self.changed = value, True

    def drop_floor(self) -> None:
        """Once a run has seen the whole list, an unseen record is new however old its date."""
        self.changed |= self._next_floor is not None
        self._next_floor = None

    def to_json(self) -> dict[str, Any]:
        if self.incremental.uses_since:
            self._forget_old()
        seen = self._seen.to_json()
        state = {"cursor": self.cursor, "floor": self._next_floor, "seen": seen}
        if undated := self._undated.to_json():
            state["undated"] = undated
        if self._is_past(self.ahead, None):
            state["ahead"] = self.ahead
        remedy = "Merge them with `load`, send `_since`, or shorten `lookback`."
        refuse_too_many([*seen.values(), undated], remedy)
        return state

    def _is_past(self, value: Any, other: Any) -> bool:
        if value is None:
            return False
        position, reached = self.position(value), self.position(self.greatest(self.cursor, other))
        if reached is None:
            return bool(self.start is None or position >= self.start)
        return bool(position > reached)

    def _forget_old(self) -> None:
        """Forget records that are neither recent nor asked for by the next run."""
        since, recent = self.since(), self._seen.recent_from()
        if since is not None and recent is not None:
            # What lies below an earlier floor is forgotten, even if `lookback` has grown since.
            self._next_floor = self.greatest(
                self._next_floor, min(since, recent, key=self.position)
            )
        if self._next_floor is not None:
            self._seen.forget_below(self.position(self._next_floor))
