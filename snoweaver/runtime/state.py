"""What a job remembers between runs, as rows of the STATE table."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from .database import Database
from .definition import Definition, stored_name
from .errors import JobError
from .values import dumps_variant, loads

# The key that says which run of a `for_each` job may send. Users neither see nor reset it.
LEASE_KEY = "for_each"
# Ends a MERGE of the rows `given` into STATE, which it calls `saved`.
UPSERT = (
    "ON saved.JOB = given.job_name AND saved.KEY = given.new_key "
    "WHEN MATCHED THEN UPDATE SET VALUE = given.new_value, VERSION = saved.VERSION + 1, "
    "UPDATED_AT = CURRENT_TIMESTAMP() "
    "WHEN NOT MATCHED THEN INSERT (JOB, KEY, VALUE, VERSION, UPDATED_AT) "
    "VALUES (given.job_name, given.new_key, given.new_value, 1, CURRENT_TIMESTAMP())"
)


class RunSuperseded(JobError):
    def __init__(self) -> None:
        super().__init__("a later run of this job has taken over, and carries on from here.")


class StateChanged(JobError):
    def __init__(self) -> None:
        super().__init__(
            "another run changed this job's state meanwhile, so this one saved nothing more. "
            "The next run carries on from there."
        )


class State:
    def __init__(self, database: Database, definition: Definition, owner: str = "") -> None:
        """`owner` stands in the JOB column in place of the job, for rows that jobs share."""
        self._database = database
        self._table = f"{definition['schema']}.STATE"
        self._job = owner or stored_name(definition).lower()
        self._read_only = definition["test_call"]
        # The version of each loaded key. None while the key has no row.
        self._versions: dict[str, int | None] = {}
        self._pending: dict[str, Any] = {}
        self._deferred: list[Callable[[], None]] = []
        self._deferring = False
        # After `take_turn`: a key, and the run id that it must still hold for a write to succeed.
        self._turn: tuple[str, ...] = ()

    def load(self, key: str) -> Any:
        """The value under `key`, or None. A preview has no session, and so no state."""
        if self._database.session is None:
            return None
        rows = self._query(
            f"SELECT VERSION, VALUE FROM {self._table} WHERE JOB = ? AND KEY = ? "
            "ORDER BY VERSION DESC LIMIT 1",
            key,
        )
        self._versions[key] = int(rows[0][0]) if rows else None
        return loads(rows[0][1]) if rows and rows[0][1] is not None else None

    def load_all(self, prefix: str) -> dict[str, Any]:
        rows = self._query(
            f"SELECT KEY, VALUE FROM {self._table} WHERE JOB = ? AND LEFT(KEY, {len(prefix)}) = ? "
            "AND VERSION > 0 ORDER BY VERSION",
            prefix,
        )
        return {row[0]: loads(row[1]) for row in rows}

    def save_with_results(self, key: str, value: Any) -> None:
        """Have the next commit set a loaded key, or delete it if the value is None.

        That commit fails if another run has changed the key since this one loaded or saved it.
        """
        if value is None and self._versions[key] is None:
            self._pending.pop(key, None)
        else:
            self._pending[key] = value

    def replace(self, key: str, value: Any) -> bool:
        """Set a loaded key now, even in a test call, unless another run has changed it since.

        Only for a State that no sink commits.
        """
        self.save_with_results(key, value)
        committed = False
        try:
            with suppress(StateChanged):
                self.reserve()
                self._database.transaction(self.write)
                committed = True
        finally:
            self.settle(committed=committed)
        return committed

    @contextmanager
    def deferring(self) -> Iterator[None]:
        """In this block, `save_now` and `forget` wait for the sink's next commit."""
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = False

    def take_turn(self, key: str, run_id: str) -> None:
        """Take over from earlier runs that took this key: their `save_now` and `forget` now fail.

        The later run wins, since it cannot tell a running one from one that was killed.
        """
        self.save_now({key: run_id})
        self._turn = (key, run_id)

    def end_turn(self) -> None:
        try:
            self.forget(self._turn[:1])
        finally:
            self._turn = ()

    def save_now(self, values: Mapping[str, Any]) -> None:
        """Save progress that must outlive a later failure of this run."""
        if not values:
            return
        self._write_in_turn(
            f"MERGE INTO {self._table} saved USING ("
            "SELECT ? AS job_name, entry.value:key::VARCHAR AS new_key, "
            "entry.value:value AS new_value FROM TABLE(FLATTEN(INPUT => PARSE_JSON(?))) entry "
            f"WHERE {self._in_turn}) given {UPSERT}",
            dumps_variant([{"key": key, "value": value} for key, value in values.items()]),
        )

    def forget(self, keys: Collection[str]) -> None:
        if not keys:
            return
        self._write_in_turn(
            f"DELETE FROM {self._table} WHERE JOB = ? AND KEY IN "
            "(SELECT entry.value::VARCHAR FROM TABLE(FLATTEN(INPUT => PARSE_JSON(?))) entry) "
            f"AND {self._in_turn}",
            dumps_variant(list(keys)),
        )

    # The sink calls the rest: `reserve` before its transaction, `write` in it, then `settle`.

    @property
    def has_pending(self) -> bool:
        return bool(self._pending or self._deferred)

    def reserve(self) -> None:
        """Give each new key an empty row.

        Snowflake enforces no unique keys, and inserts take no lock. With a row to update, two
        first runs wait for the same lock, and the second sees that the version has changed.
        """
        if new := [key for key in self._pending if self._versions[key] is None]:
            self._database.write(
                f"INSERT INTO {self._table} (JOB, KEY, VERSION) "
                "SELECT new.job_name, new.new_key, 0 FROM (SELECT ? AS job_name, "
                "entry.value::VARCHAR AS new_key FROM TABLE(FLATTEN(INPUT => PARSE_JSON(?))) entry"
                f") new WHERE NOT EXISTS (SELECT 1 FROM {self._table} "
                "WHERE JOB = new.job_name AND KEY = new.new_key)",
                self._job,
                dumps_variant(new),
            )
            self._versions |= dict.fromkeys(new, 0)

    def write(self) -> None:
        for key, value in self._pending.items():
            version = self._versions[key] or 0
            change, binds = f"DELETE FROM {self._table}", []
            if value is not None:
                change = (
                    f"UPDATE {self._table} SET VALUE = PARSE_JSON(?), VERSION = {version + 1}, "
                    "UPDATED_AT = CURRENT_TIMESTAMP()"
                )
                binds = [dumps_variant(value)]
            # Matching all of the key's rows makes overlapping runs meet on the same lock.
            [counts] = self._database.query(
                f"{change} WHERE JOB = ? AND KEY = ? AND "
                f"(SELECT MAX(VERSION) FROM {self._table} WHERE JOB = ? AND KEY = ?) = {version}",
                *(*binds, self._job, key, self._job, key),
            )
            if not counts[0]:
                raise StateChanged
        for write in self._deferred:
            write()

    def settle(self, *, committed: bool) -> None:
        if committed:
            for key, value in self._pending.items():
                self._versions[key] = None if value is None else (self._versions[key] or 0) + 1
        self._pending, self._deferred = {}, []

    @property
    def _in_turn(self) -> str:
        if not self._turn:
            return "TRUE"
        return (
            f"(SELECT COUNT(*) FROM {self._table} turn "
            "WHERE turn.JOB = ? AND turn.KEY = ? AND turn.VALUE::VARCHAR = ?) > 0"
        )

    def _write_in_turn(self, statement: str, data: str) -> None:
        if self._read_only:
            return
        turn_binds = (self._job, *self._turn) if self._turn else ()

        def write() -> None:
            [counts] = self._database.write(statement, self._job, data, *turn_binds)
            if turn_binds and not any(counts):
                raise RunSuperseded

        if self._deferring:
            self._deferred.append(write)
        else:
            write()

    def _query(self, statement: str, *binds: str) -> list[Any]:
        return self._database.query(statement, self._job, *binds)
