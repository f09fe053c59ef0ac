"""A download that turns files into records, and stages nothing."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from ..errors import JobError, step
from ..formats.sources import BadFile
from ..job_files import JobFiles
from ..run import Output, Run
from ..ssh.sftp.remote_files import RemoteFiles
from ..state import RunSuperseded
from .download import Download
from .file_transfer import FileTransfer, groups, raise_failures, unfailed
from .selection import check_count, old_enough
from .sync import Sync
from .transfer_spec import TransferSpec


class UnstagedDownload(Download):
    def __init__(
        self,
        spec: TransferSpec,
        remote: RemoteFiles,
        job_files: JobFiles,
        keep: Callable[[Any], bool] | None,
    ) -> None:
        super().__init__(spec, remote, job_files)
        self._keep = keep

    def outputs(self, file: FileTransfer, local: dict[str, Path]) -> Iterator[Output]:
        with step("read"):
            for name, records in self._job_files.records(file.name, local[file.source]):
                yield Output(
                    list(filter(self._keep, records)) if self._keep else records, file=name
                )

    def find(self) -> list[FileTransfer]:
        # Oldest first, so that the newest file wins a merge.
        return sorted(super().find(), key=lambda file: file.modified or 0)

    def check_targets(self, files: Sequence[FileTransfer]) -> None:
        """Nothing is staged, so there are none."""

    def lost_copies(self, targets: Collection[str]) -> set[str]:
        return set()

    def _target(self, file: FileTransfer) -> str:
        return ""


def stream_files(download: UnstagedDownload, run: Run) -> Iterator[Output]:
    """For a job that returns its records, and so keeps no ledger."""
    spec, found = download.spec, download.find()
    if not spec.match and not found:
        raise download.missing()
    files = old_enough(spec, found, run)
    check_count(spec, len(files), len(found))
    # Under `on_error: continue`, a table function would keep a bad file's first rows.
    check_first = run.definition["job"]["on_error"] == "continue"
    for group in groups(unfailed(files)):
        with download.prepare(group) as local:
            for file in unfailed(group):
                try:
                    if check_first:
                        deque(download.outputs(file, local), maxlen=0)
                    yield from download.outputs(file, local)
                except JobError as error:
                    file.error = error
    raise_failures(files, resumes=False)


class LoadingSync(Sync):
    """Commits a file's rows together with its ledger entry. Only then does `after` run."""

    def __init__(self, download: UnstagedDownload, run: Run) -> None:
        super().__init__(download, run)
        assert run.sink
        self._sink = run.sink
        self._download = download

    def _transfer_all(self, files: Sequence[FileTransfer]) -> None:
        if not self._spec.all_or_none:
            super()._transfer_all(files)
            return
        raise_failures(files, resumes=False)
        # Without `after`, a file that a failed run loaded must be in the new table too.
        new = [file for file in files if not (file.copied and self._spec.has_after)]
        for group in groups(new):
            with self._direction.prepare(group) as local:
                for file in unfailed(group):
                    file.error = self._add(file, local)
            raise_failures(files, resumes=False)
        if new and (error := self._commit(new)):
            raise error
        self._finish_files(files)

    def _transfer(self, group: Sequence[FileTransfer], *, last: bool) -> None:
        new = [file for file in group if not file.copied]
        with self._direction.prepare(new) as local:
            # A commit costs several statements, so files share one unless one of them is bad.
            if len(ready := unfailed(new)) < 2 or self._load(ready, local):
                for file in ready:
                    file.error = self._load([file], local)
        self._finish_files(group)

    def _finish_files(self, files: Sequence[FileTransfer]) -> None:
        self._apply_after(files)
        if self._spec.skips_copied:
            self._mark_done([file.source for file in unfailed(files)])

    def _load(self, files: Sequence[FileTransfer], local: dict[str, Path]) -> JobError | None:
        """Commit all of the files' rows, or none and give the reason."""
        errors = (self._add(file, local) for file in files)
        return next(filter(None, errors), None) or self._commit(files)

    def _add(self, file: FileTransfer, local: dict[str, Path]) -> JobError | None:
        """A fault discards all rows since the last commit."""
        try:
            for output in self._download.outputs(file, local):
                self._sink.add(output)
        except JobError as error:
            self._sink.discard()
            return _naming(file, error)
        return None

    def _commit(self, files: Sequence[FileTransfer]) -> JobError | None:
        try:
            with self._run.state.deferring():
                self._record(files, "copied", released=self._spec.has_after)
            self._sink.commit()
        except RunSuperseded:
            raise
        except JobError as error:
            self._ledger.reload()
            # A commit can take effect although its answer is lost.
            entry = self._ledger.entries.get(files[0].source)
            if entry and (entry["progress"], entry["version"]) == ("copied", files[0].version):
                raise
            return _naming(files[0], error) if len(files) == 1 else error
        return None


def _naming(file: FileTransfer, error: JobError) -> JobError:
    return error if error.cause.startswith(file.name) else BadFile(file.name, error.cause)
