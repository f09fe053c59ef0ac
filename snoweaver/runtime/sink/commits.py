"""Gathers a run's rows, and commits them with its positions as often as it is asked to."""

from collections.abc import Callable
from typing import Any

from ..errors import step
from ..load.spec import LoadSpec
from ..run import Output, Run, Sink
from .load import LoadDestination
from .results import Results
from .spool import SpoolStage

_MAX_TRIES = 10


class TableSink(Sink):
    """Writes to a loaded table, to RESULTS or to both.

    A destination's `encode` checks an output, and gives a function that takes it. Its
    `prepare_commit` runs the DDL and the uploads, and gives the write for the transaction, if any.
    """

    def __init__(
        self, run: Run, load: LoadSpec | None, on_output: Callable[[Output], None] | None = None
    ) -> None:
        """`on_output` sees each output that is taken, masked."""
        self._run, self._on_output = run, on_output
        self.stage = SpoolStage(run)
        with step(LoadDestination.step):
            self.load = LoadDestination(run, load, self.stage) if load else None
        # The load writes first, because a local transaction takes its snapshot at its first write.
        self._destinations: list[LoadDestination | Results] = [self.load] if self.load else []
        if run.definition["job"]["save_results"]:
            self._destinations.append(Results(run, self.stage))
        self._step = self._destinations[0].step if self._destinations else "state"
        self._writes: list[Callable[[], Any]] = []
        self._rows = self._pages = self._new_rows = self._new_pages = 0

    @property
    def size(self) -> int:
        return sum(destination.size for destination in self._destinations)

    def add(self, output: Output) -> None:
        output = self._run.masked(output)
        additions = []
        for destination in self._destinations:
            with step(destination.step):
                additions.append(destination.encode(output))
        with step(self._step):
            for add in additions:
                add()
        self._new_rows += len(output.values)
        self._new_pages += 1
        if self._on_output:
            self._on_output(output)

    def with_next_commit(self, write: Callable[[], Any]) -> None:
        """Have `write` run after the rows and before STATE, in one transaction. It may be rerun."""
        self._writes.append(write)

    def commit(self) -> None:
        if not self._run.definition["test_call"]:
            try:
                self._write()
            except BaseException:
                self.discard()
                raise
            for destination in self._destinations:
                destination.committed()
        self._rows += self._new_rows
        self._pages += self._new_pages
        self._settle(committed=True)

    def discard(self) -> None:
        for destination in self._destinations:
            destination.discard()
        self._settle(committed=False)

    def summary(self) -> dict[str, Any]:
        summary = {"run_id": self._run.id, "rows": self._rows, "pages": self._pages}
        return {**summary, **(self.load.counts if self.load else {}), **self._run.summary}

    def close(self) -> None:
        self.stage.purge()

    def _write(self) -> None:
        run = self._run
        if rows := self._new_rows:
            run.progress(f"saving {rows:,} row{'s' * (rows != 1)}")
        for tries_left in reversed(range(_MAX_TRIES)):
            statements = []
            for destination in self._destinations:
                with step(destination.step):
                    statements.append(destination.prepare_commit())
            with step(self._step):
                if self._try([*filter(None, statements), *self._writes], may_repeat=tries_left > 0):
                    return

    def _try(self, writes: list[Callable[[], Any]], *, may_repeat: bool) -> bool:
        """False if it failed because another run changed a table's columns, and may be repeated."""
        run = self._run

        def write_all() -> None:
            for write in writes:
                try:
                    write()
                except Exception as error:
                    failed.append(error)
                    raise
            # Last, because its lock on STATE blocks every job of the project until the commit.
            run.state.write()

        failed: list[Exception] = []
        try:
            if writes or run.state.has_pending:
                run.state.reserve()
                run.database.transaction(write_all)
        except Exception as error:
            # Never after a failed COMMIT, which may have taken effect.
            if may_repeat and error in failed and self.load and self.load.has_changed():
                return False
            raise
        return True

    def _settle(self, *, committed: bool) -> None:
        self._run.state.settle(committed=committed)
        self._writes = []
        self._new_rows = self._new_pages = 0
