"""Where a statement runs: its session, schema, role, rights and transaction."""

from __future__ import annotations

import os
import secrets
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from weakref import WeakSet

from snoweaver.local.core.directory import DataDirectory
from snoweaver.local.core.duckdb_connection import DuckConnection, Params, Transaction, Transactions
from snoweaver.local.core.store import Catalog, CatalogEntry
from snoweaver.local.core.table_locks import LockRequest
from snoweaver.local.errors import EngineError, cancelled, compilation_error, not_found
from snoweaver.local.result import Column, Result
from snoweaver.local.syntax.names import Name

SecretValue = str | tuple[str, str]
SecretSource = Callable[[str, str], SecretValue | None]

DEFAULT_ROLE = "ACCOUNTADMIN"


class BaseEngine(DataDirectory, ABC):
    """The engine as its parts see it. `Engine` adds the dispatch of statements to those parts.

    `secret_values(qualified_name, type)` is asked whenever a handler reads a secret. It may raise
    LookupError with a remedy, or give None for the value that CREATE SECRET set in this process.
    `on_wait()` is called when another process has the directory.
    `installed` is a package that routines import as a zip. Its bytecode spares compiling theirs.
    """

    def __init__(
        self,
        directory: str | os.PathLike[str],
        secret_values: SecretSource | None = None,
        on_wait: Callable[[], None] | None = None,
        installed: Path | None = None,
    ) -> None:
        super().__init__(directory, on_wait or (lambda: None))
        self.secret_values = secret_values
        self.installed = installed
        self.transactions = Transactions()
        self.values: dict[str, Any] = {}  # free for the engine's parts
        self.before_close: list[Callable[[], None]] = []
        self._contexts: WeakSet[Context] = WeakSet()

    @abstractmethod
    def execute(self, context: Context, sql: str, params: Sequence[Any]) -> Result: ...

    @abstractmethod
    def describe(self, context: Context, sql: str, params: Sequence[Any]) -> Sequence[Column]: ...

    @abstractmethod
    def drop(self, context: Context, entry: CatalogEntry) -> None: ...

    def connect(self, caller: DuckConnection | None = None) -> DuckConnection:
        return DuckConnection(self, self.transactions, caller)

    def context(self, database: str, schema: str, role: str = DEFAULT_ROLE) -> Context:
        """A new session. End it with `context.close()`."""
        with self.hold():
            context = Context(self, self.connect(), database, schema, role)
            self._contexts.add(context)
            return context

    def close(self) -> None:
        """Rolls back what is still open, and ends every session."""
        while self.before_close:
            self.before_close.pop()()
        for connection in list(self.transactions.open):
            connection.interrupt()
            connection.rollback()
        for context in list(self._contexts):
            context.connection.interrupt()
            context.close()
        super().close()


@dataclass(eq=False)
class SessionState:
    """What a session shares with the procedures that it calls."""

    temporary_objects: dict[str, Any] = field(default_factory=dict)
    variables: dict[str, Any] = field(default_factory=dict)
    connections: WeakSet[DuckConnection] = field(default_factory=WeakSet)
    interrupted: threading.Event = field(default_factory=threading.Event)
    # True for a task's session, the only kind that another thread cancels.
    is_cancellable: bool = False
    last_result: Result | None = None
    timezone: str = "UTC"
    autocommit: bool = True
    # Snowflake's default is 12 hours, which nobody at a laptop would wait.
    lock_timeout: int = 600
    timestamp_input_format: str = "AUTO"
    id: int = field(default_factory=lambda: secrets.randbits(60))


@dataclass(eq=False)
class Context:
    engine: BaseEngine
    connection: DuckConnection
    database: str
    schema: str
    role: str
    warehouse: str = ""
    owner_rights: bool = False
    depth: int = 0  # how many procedures deep
    values: dict[str, Any] = field(default_factory=dict)  # free for use; procedures get a copy
    state: SessionState = field(default_factory=SessionState)
    _callers_connection: DuckConnection | None = None

    def __post_init__(self) -> None:
        self.state.connections.add(self.connection)

    @property
    def catalog(self) -> Catalog:
        return Catalog(self.engine.store, self.state.temporary_objects)

    def execute(self, sql: str, params: Sequence[Any] = ()) -> Result:
        """Runs one Snowflake statement of any kind."""
        return self.engine.execute(self, sql, params)

    def evaluate(self, sql: str, params: Sequence[Any] = ()) -> Result:
        """Runs a query that stands for an expression, so RESULT_SCAN does not see it."""
        last_result = self.state.last_result
        result = self.execute(sql, params)
        self.state.last_result = last_result
        return result

    def duck(self, sql: str, params: Params = None) -> list[tuple[Any, ...]]:
        """Runs DuckDB's own SQL on this context's connection. Qualify every name in full."""
        return list(self.connection.run(sql, params).rows)

    def resolve(self, parts: Sequence[str]) -> Name:
        """The full name of an object in a schema."""
        if len(parts) > 3:
            raise compilation_error(f"'{'.'.join(parts)}' has too many parts for a name.")
        return Name(*self.resolve_schema(parts[:-1]), parts[-1])

    def resolve_schema(self, parts: Sequence[str]) -> tuple[str, str]:
        if len(parts) > 2:
            raise compilation_error(f"'{'.'.join(parts)}' has too many parts for a schema.")
        database, schema = (*(self.database, self.schema)[: 2 - len(parts)], *parts)
        if not database or not schema:
            missing = "schema" if database else "database"
            raise EngineError(
                f"This session does not have a current {missing}. "
                f"Call 'USE {missing.upper()}', or use a qualified name.",
                90106 if database else 90105,
            )
        return database, schema

    def require_schema(self, database: str, schema: str) -> None:
        """Checks that the database exists, and the schema too unless it is empty."""
        databases = self.engine.databases
        if database not in databases.names():
            raise not_found("database", Name(database, "", ""))
        if schema and schema not in databases.schemas(database):
            raise not_found("schema", Name(database, schema, ""))

    def refuse_under_owner_rights(self, statement_type: str) -> None:
        if self.owner_rights:
            raise EngineError(
                f"Unsupported statement type '{statement_type}' in an owner's rights procedure.",
                90236,
            )

    def interrupt(self) -> None:
        """From any thread: fails what the session is running, at its next statement or row."""
        self.state.interrupted.set()
        for connection in list(self.state.connections):
            connection.interrupt()

    def check_interrupt(self) -> None:
        if self.state.interrupted.is_set():
            raise cancelled()

    @property
    def in_transaction(self) -> bool:
        return self.connection.transaction is not None

    def writing(
        self, locked: Name | None = None, *, counted: bool = True
    ) -> AbstractContextManager[Transaction]:
        """Joins the open transaction, or makes one that ends with the block.

        It then holds the lock on a table, if one is given. See `LockRequest` for `counted`.
        """
        connection = self.connection
        if locked is None:
            return connection.writing()
        request = LockRequest(
            locked, connection, connection.callers, self.state.lock_timeout, counted
        )
        locks = self.engine.transactions.locks
        return connection.writing(lambda: locks.acquire(request, self.check_interrupt))

    @contextmanager
    def outside_transaction(self) -> Iterator[Context]:
        """The same session on a connection of its own, which sees all that is committed."""
        with closing(self.engine.connect(self.connection)) as connection:
            yield replace(self, connection=connection, _callers_connection=None)

    def begin(self) -> None:
        if self.connection.transaction and self.connection.transaction.scope is self:
            return
        # A procedure's transaction is apart from its caller's and from other threads'. Only
        # the session's connection sees its temporary tables, so that one serves when it can.
        if self.depth and (self.in_transaction or not self.connection.temporary_tables):
            self._callers_connection = self.connection
            self.connection = self.engine.connect(self.connection)
            self.state.connections.add(self.connection)
        self.connection.begin(self)

    def commit(self) -> None:
        self._end_transaction(commit=True)

    def rollback(self) -> None:
        self._end_transaction(commit=False)

    def _end_transaction(self, *, commit: bool) -> None:
        connection = self.connection
        with connection.lock:
            if connection.transaction is None:
                return
            if connection.transaction.scope is not self:
                raise EngineError(
                    "Modifying a transaction that has started at a different scope is not allowed.",
                    90232,
                )
            try:
                connection.commit() if commit else connection.rollback()
            finally:
                if self._callers_connection:
                    self.connection, self._callers_connection = self._callers_connection, None
                    connection.close()

    def close(self) -> None:
        """Ends the session: rolls back its transaction and drops its temporary objects."""
        self.connection.close()
        by_kind = self.state.temporary_objects
        if entries := [entry for named in by_kind.values() for entry in named.values()]:
            with self.engine.hold():
                for entry in entries:
                    self.engine.drop(self, entry)

    def for_procedure(self, **changes: Any) -> Context:
        return replace(
            self,
            depth=self.depth + 1,
            values=dict(self.values),
            _callers_connection=None,
            **changes,
        )
