"""Refuses to read the date or the hour of a TIMESTAMP_TZ whose offset was dropped.

DuckDB keeps only the instant. That is enough for comparing and sorting, and loses nothing of a
time in UTC. So the engine records when a statement or a column drops any other offset, and
refuses only then.
"""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any
from weakref import WeakValueDictionary

from sqlglot import Expr, exp

from snoweaver.local.errors import unsupported
from snoweaver.local.sql import aliases, kinds, trees
from snoweaver.local.sql.functions import zones
from snoweaver.local.sql.inference import Types
from snoweaver.local.syntax.names import duck_literal

# The name under which DuckDB knows `note_drop`.
NOTE_DROP = "_local_note_drop"

_NOT_UTC = r":\d\d(\.\d+)? ?([AP]M )?[+-](0?[1-9]|1\d|00:?[1-9])"
_SAYS_UTC = r'(Z|[+-]00:?00)"?$'
_REFUSAL = unsupported(
    "the date or clock time of a TIMESTAMP_TZ whose offset a table or a function has dropped",
    "Use CONVERT_TIMEZONE(zone, value), or cast the original text to TIMESTAMP_NTZ.",
)
_DROPPED = "offset dropped"
_numbers = itertools.count()
_running: WeakValueDictionary[int, "Offsets"] = WeakValueDictionary()


class Offsets:
    """What one statement does with offsets."""

    def __init__(self, binds: Mapping[str, Any], session_zone: str) -> None:
        self.dropped = False
        self.reads_clock = False
        self.read_as_instant = False  # of any TIMESTAMP_TZ column
        self._binds = binds
        self._zone = session_zone
        self.in_utc = session_zone == "UTC"
        self._number = next(_numbers)

    def add_checks(self, nodes: Iterable[Expr]) -> None:
        """Adds the checks to the nodes of a tree whose kinds are noted."""
        for node in [node for node in nodes if kinds.of(node) in kinds.ANY_TZ]:
            if kinds.of(node) == kinds.TZ:
                if node.parent and kinds.of(node.parent) == kinds.TZ_INSTANT:
                    self._check_source(node)
                continue
            self.dropped |= bool(trees.note(node, _DROPPED))
            parent, source = node.parent, _converted(node)
            if parent and _needs_offset(parent):
                is_direct = source and kinds.of(source) != kinds.TZ_INSTANT
                if is_direct and kinds.of(parent) != kinds.TZ_INSTANT:
                    kinds.noted(node, kinds.TZ)  # The text still has the offset.
                    continue
                self.reads_clock = True
            if source and not (parent and _ignores_offset(parent)):
                self._check_source(source)
        if self.reads_clock and self.dropped:
            raise _REFUSAL

    def _check_source(self, value: Expr) -> None:
        """Notes it if a value that is about to become an instant has an offset."""
        kind = kinds.of(value)
        if isinstance(value, exp.DPipe) and _is_utc_suffix(value.expression):
            return
        if isinstance(value, exp.Literal | exp.Placeholder):
            constant = self._binds.get(value.name, value.name)
            self.dropped |= has_offset(constant, self._zone)
        elif value.find_ancestor(exp.ColumnDef):
            pass  # A column's default is evaluated later, when this statement's checks are gone.
        elif kind == kinds.TZ:
            self.dropped |= (
                not isinstance(value, exp.ConvertTimezone) or value.text("target_tz") != "UTC"
            )
        elif kind in ("", kinds.TEXT, kinds.VARIANT):
            _running[self._number] = self
            refused = trees.failure(duck_literal(_REFUSAL.message), "BOOLEAN")
            # The call takes `_x` as an argument, or DuckDB would run it once as a constant, even
            # when no row reaches it.
            test, pattern = ("NOT", _NOT_UTC) if self.in_utc else ("", _SAYS_UTC)
            check = f"""CASE WHEN {test} regexp_matches(CAST(_x AS VARCHAR), '{pattern}') THEN _x
                WHEN _x IS NULL THEN _x
                WHEN NOT {NOTE_DROP}({self._number}, _x IS NULL) THEN _x
                WHEN {refused} THEN _x END"""
            trees.swap(value, lambda text: kinds.noted(trees.once(check, text), kind))
        elif kind != kinds.TZ_INSTANT:
            self.dropped |= not self.in_utc


def keep_in_query(query: Expr, types: Callable[[], Types]) -> None:
    """Keeps offsets in conversions, unless equal instants could then compare as different."""
    conversions = [
        node
        for node in query.find_all(exp.Cast, exp.Anonymous)
        if kinds.infer(node, lambda _: "") == kinds.TZ_INSTANT
        and not trees.note(node, _DROPPED)
        and not (node.parent and _ignores_offset(node.parent))
    ]
    for node in conversions:
        node.meta[kinds.DECLARED] = kinds.TZ
    if conversions and not _can_keep(query, types()):
        for node in conversions:
            node.meta[kinds.DECLARED] = kinds.TZ_INSTANT


def _can_keep(query: Expr, types: Types) -> bool:
    keys: list[str] = []
    for node in query.walk():
        if isinstance(node, exp.Column) and types.kind(node) == kinds.TZ_INSTANT:
            return False
        if isinstance(node, exp.Pivot) or (
            isinstance(node, exp.Join)
            and not node.args.get("on")
            and (node.args.get("using") or node.method)
        ):
            return False
        if isinstance(node, exp.Select | exp.SetOperation) and (
            node.args.get("distinct") or node.args.get("group") or node.find_ancestor(exp.Predicate)
        ):
            keys += [kind for _, kind in types.shape(node)]
        elif isinstance(node, exp.Group):
            keys += map(types.kind, aliases.group_keys(node.parent_select or exp.Select()))
    return kinds.TZ not in keys


def as_dropped(column: str) -> Expr:
    """Selects a column that has lost offsets from a table without `ColumnProperties`."""
    cast = trees.cast(trees.column(column), "TIMESTAMP_TZ")
    cast.meta[_DROPPED] = True
    return trees.aliased(cast, column)


def has_offset(value: object, session_zone: str) -> bool:
    """Whether a value's offset is other than UTC's. Without one, it takes the session's."""
    if value is None or session_zone == "UTC":
        return bool(re.search(_NOT_UTC, str(value)))
    return not re.search(_SAYS_UTC, str(value))


def note_drop(number: int, _: bool) -> bool:
    """Called by DuckDB for a value with an offset. Says whether the statement must fail."""
    offsets = _running[number]
    offsets.dropped = True
    return offsets.reads_clock


def _is_utc_suffix(end: Expr) -> bool:
    """Text that ends in a UTC offset needs no check, which spares DuckDB importing numpy."""
    return end.is_string and bool(re.fullmatch(f" ?{_SAYS_UTC}", end.name))


def _converted(node: Expr) -> Expr | None:
    """What a cast or a conversion function is given."""
    if isinstance(node, exp.Anonymous) and node.expressions:
        first: Expr = node.expressions[0]
        return first
    return node.this if isinstance(node, exp.Cast) else None


def _ignores_offset(parent: Expr) -> bool:
    if isinstance(parent, exp.ConvertTimezone):
        return not parent.args.get("source_tz")
    if isinstance(parent, exp.Predicate) and not trees.is_assignment(parent):
        # What repeats a GROUP BY key has to be translated as the key is.
        return not isinstance(parent.find_ancestor(exp.Having, exp.Where), exp.Having)
    return kinds.of(parent) == kinds.LTZ


def _needs_offset(parent: Expr) -> bool:
    if isinstance(parent, exp.TimestampTrunc | exp.DateTrunc):
        return kinds.counts_days(parent)
    if isinstance(parent, exp.Extract):
        return not re.search("EPOCH|SECOND", parent.name.upper())
    shows = isinstance(parent, exp.Func | exp.DPipe) and kinds.of(parent) == kinds.TEXT
    return zones.reads_clock(parent) or (shows and not kinds.branches(parent))
