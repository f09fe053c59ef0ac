"""The rows that `for_each` jobs have sent."""

from collections.abc import Sequence

from snoweaver.errors import UsageError
from snoweaver.operate.job_rows import JobRows
from snoweaver.operate.tables import Table
from snoweaver.project.checks.for_each_rules import for_each_of
from snoweaver.workspace.base import Area

_NOT_DONE = ("failed", "rejected", "unknown")


class SentRows(Area):
    def list(
        self,
        job: str,
        statuses: Sequence[str] = (),
        keys: Sequence[str] = (),
        limit: int | None = None,
    ) -> Table:
        """The job's rows in JOB_ROWS. Those that are not done come first."""
        return self._of(job).rows(statuses, keys, limit)

    def counts(self, job: str) -> dict[str, int]:
        return self._of(job).counts()

    def retry(self, job: str, statuses: Sequence[str] = (), keys: Sequence[str] = ()) -> int:
        """Have the next run send these rows, and say how many. Default: all that are not done."""
        return self._of(job).retry(statuses or (() if keys else _NOT_DONE), keys)

    def _of(self, job: str) -> JobRows:
        workspace = self._workspace
        name, found = workspace.project.job(job)
        if not for_each_of(found):
            raise UsageError(f"{name} has no `for_each`, so it has no rows. Try `results {name}`.")
        return JobRows(workspace.ready(), workspace.location, found.stored_name(name))
