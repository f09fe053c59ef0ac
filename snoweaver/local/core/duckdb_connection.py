"""One DuckDB connection, with Snowflake's rules for transactions on top."""

from __future__ import annotations

import inspect
import itertools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from snoweaver.local.core.directory import DataDirectory
from snoweaver.local.core.duckdb_errors import duckdb_errors
from snoweaver.local.core.table_locks import TableLocks
from snoweaver.local.errors import EngineError
from snoweaver.local.result import Column, Result
from snoweaver.local.syntax.names import Name, duck_literal, quoted

Params = Sequence[Any] | Mapping[str, Any] | None

# An interrupt that comes before DuckDB begins a query is lost, so it is repeated.
_INTERRUPT_SECONDS = 0.05

_function_numbers = itertools.count()


@dataclass
class Transaction:
    scope: object
    # DuckDB's snapshot is taken at the first write, so that earlier reads see others' commits.
    started: bool = False
    # Tables that it has changed, and those that its procedures have changed since its snapshot.
    written: set[Name] = field(default_factory=set)
    outdated: set[Name] = field(default_factory=set)
    after_commit: list[Callable[[], None]] = field(default_factory=list)
    after_rollback: list[Callable[[], None]] = field(default_factory=list)


@dataclass
class Transactions:
    """What the connections of one engine share."""

    open: set[DuckConnection] = field(default_factory=set)
    locks: TableLocks = field(default_factory=TableLocks)
    # Held while DuckDB's columns and the catalog's notes on them may disagree.
    altering: threading.Lock = field(default_factory=threading.Lock)


class DuckConnection:
    def __init__(
        self,
        directory: DataDirectory,
        transactions: Transactions,
        caller: DuckConnection | None = None,
    ) -> None:
        self._directory = directory
        self._transactions = transactions
        self._duckdb = directory.databases.connect()
        self._current_schema: tuple[str, str, int] | None = None
        self._zone = "UTC"
        self._functions: set[str] = set()
        self.callers: tuple[DuckConnection, ...] = (caller, *caller.callers) if caller else ()
        self.lock = threading.RLock()
        self.transaction: Transaction | None = None
        self.temporary_tables: set[Name] = set()

    def run(self, sql: str, params: Params = None) -> Result:
        """Runs DuckDB's own SQL. The columns have DuckDB's types."""
        with self.lock, duckdb_errors():
            return self._execute(sql, params)

    def run_long(self, sql: str, params: Params = None) -> Result:
        """As `run`, for a query that may take long. DuckDB does not reliably notice Ctrl-C."""
        if threading.current_thread() is not threading.main_thread():
            return self.run(sql, params)
        # Made first: Ctrl-C can arrive as the thread starts, where a pool would lose track of it.
        future: Future[Result] = Future()

        def work() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(self._execute(sql, params))
                except BaseException as error:
                    future.set_exception(error)

        with self.lock, duckdb_errors():
            try:
                threading.Thread(target=work).start()
                return future.result()
            finally:
                future.cancel()
                while not future.done():
                    self._duckdb.interrupt()
                    wait([future], _INTERRUPT_SECONDS)

    def _execute(self, sql: str, params: Params) -> Result:
        rows = self._duckdb.execute(sql, params).fetchall()
        described = self._duckdb.description or []
        return Result([Column(name, str(type_)) for name, type_, *_ in described], rows)

    def define(self, name: str, function: Callable[..., Any]) -> None:
        """Lets SQL call a Python function. DuckDB reads its type annotations.

        An open transaction would not see one that another connection defined. So each connection
        has its own, under a name that no other uses, and calls it through a temporary macro.
        """
        with self.lock, duckdb_errors():
            if name not in self._functions:
                own = f"{name}_{next(_function_numbers)}"
                self._duckdb.create_function(own, function)
                listed = ", ".join(map(quoted, inspect.signature(function).parameters))
                self.run(f"CREATE OR REPLACE TEMP MACRO {name}({listed}) AS {own}({listed})")
                self._functions.add(name)

    def locate(self, table: Name) -> Name:
        """Where DuckDB keeps a table. It has one schema for all of a session's temporary ones."""
        return Name("temp", "main", str(table)) if table in self.temporary_tables else table

    def use(self, database: str, schema: str) -> None:
        databases = self._directory.databases
        wanted = (database, schema, databases.generation)
        if wanted != self._current_schema:
            exists = schema in databases.schemas(database)
            self.run(f"USE {quoted(database)}.{quoted(schema)}" if exists else "USE memory")
            self._current_schema = wanted

    def use_time_zone(self, zone: str) -> None:
        if zone != self._zone:
            self.run(f"SET TimeZone = {duck_literal(zone)}")
            self._zone = zone

    def begin(self, scope: object) -> None:
        with self.lock:
            if self.transaction is None:
                self._directory.lock.enter()
                self.transaction = Transaction(scope)
                self._transactions.open.add(self)

    @contextmanager
    def writing(self, lock: Callable[[], None] | None = None) -> Iterator[Transaction]:
        """Joins the open transaction, or makes one that ends with the block."""
        with self.lock:
            own = self.transaction is None
            self.begin(self)
            transaction = self.transaction
            assert transaction
            try:
                if lock:
                    lock()
                if not transaction.started:
                    transaction.started = True
                    self.run("BEGIN")
                yield transaction
            except BaseException:
                if own:
                    self.rollback()
                raise
            if own:
                self.commit()

    def commit(self) -> None:
        with self.lock:
            if (transaction := self.transaction) is None:
                return
            try:
                if transaction.started:
                    # DuckDB answers COMMIT after a failed statement by rolling back, silently.
                    self.run("SELECT 1; COMMIT")
            except EngineError as error:
                self.rollback()
                message = f"The transaction was rolled back: {error.raw_message}"
                raise EngineError(message, error.sql_error_code) from None
            for caller in self.callers:
                if caller.transaction and caller.transaction.started:
                    caller.transaction.outdated |= transaction.written
            self._finish(transaction.after_commit)

    def rollback(self) -> None:
        with self.lock:
            if (transaction := self.transaction) is None:
                return
            with suppress(EngineError):  # It may not have started, or a failed COMMIT ended it.
                self.run("ROLLBACK")
            self._functions.clear()
            self._finish(transaction.after_rollback)

    def interrupt(self) -> None:
        with suppress(EngineError), duckdb_errors():  # It may have been closed meanwhile.
            self._duckdb.interrupt()

    def close(self) -> None:
        with self.lock:
            self.rollback()
            self._duckdb.close()

    def _finish(self, callbacks: list[Callable[[], None]]) -> None:
        self.transaction = None
        self._transactions.open.discard(self)
        self._transactions.locks.release(self)
        try:
            for callback in callbacks:
                callback()
        finally:
            self._directory.lock.leave()
