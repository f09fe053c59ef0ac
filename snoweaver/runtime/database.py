"""A procedure's SQL. Every write has a transaction of its own.

The caller may have AUTOCOMMIT off, or a transaction open. A BEGIN in a procedure starts one that
is apart from the caller's, so neither changes what a job has saved.
"""

import random
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from datetime import datetime
from typing import Any, TypeVar

from .ports import Clock

Result = TypeVar("Result")

# Snowflake aborts a statement with this code when 20 others wait for the same table.
LOCK_ERROR = 625
LOCK_TRIES = 12
_LONGEST_PAUSE_SECONDS = 10

# A placeholder for `timestamp_text`. A bare cast would follow the caller's TIMESTAMP_INPUT_FORMAT.
TIMESTAMP = "TO_TIMESTAMP_TZ(?, 'YYYY-MM-DD HH24:MI:SS.FF6 TZH:TZM')"


def timestamp_text(moment: datetime) -> str:
    text = moment.isoformat(" ", "microseconds")
    return f"{text[:26]} {text[26:]}"


def error_code(error: Exception) -> int | None:
    return getattr(error, "sql_error_code", None)


class Database:
    """Threads take turns, because a session has one transaction for all of them."""

    def __init__(self, session: Any, clock: Clock) -> None:
        self.session = session
        self._clock = clock
        self._lock = threading.RLock()
        self._in_transaction = False

    def exclusive(self) -> AbstractContextManager[bool]:
        """Keeps other threads from running statements."""
        return self._lock

    def query(self, statement: str, *binds: Any) -> list[Any]:
        with self._lock:
            return list(self.session.sql(statement, params=list(binds)).collect())

    def write(self, statement: str, *binds: Any) -> list[Any]:
        """One DML statement: in the open transaction, or else in one of its own."""
        return self.transaction(lambda: self.query(statement, *binds))

    def transaction(self, work: Callable[[], Result]) -> Result:
        """`work` runs again from its start if a lock's queue is full, so it must be repeatable."""
        with self._lock:
            if self._in_transaction:
                return work()
            for attempt in range(1, LOCK_TRIES):
                try:
                    return self._try_transaction(work)
                except Exception as error:
                    if error_code(error) != LOCK_ERROR:
                        raise
                self._clock.sleep(random.uniform(0, min(0.1 * 2**attempt, _LONGEST_PAUSE_SECONDS)))
            return self._try_transaction(work)

    def define(self, statement: str) -> None:
        """Run DDL in a transaction of its own. Otherwise it would try to commit the caller's."""

        def work() -> None:
            self.query(statement)
            # Most DDL ends the transaction, but some does not, as when IF NOT EXISTS finds its
            # table. This BEGIN gives the COMMIT a transaction of the job's own in both cases.
            self.query("BEGIN")

        self.transaction(work)

    def _try_transaction(self, work: Callable[[], Result]) -> Result:
        self.query("BEGIN")
        self._in_transaction = True
        try:
            result = work()
            self.query("COMMIT")
        except BaseException:
            # The failure may have ended the transaction already, and is the error worth showing.
            with suppress(Exception):
                self.query("ROLLBACK")
            raise
        finally:
            self._in_transaction = False
        return result
