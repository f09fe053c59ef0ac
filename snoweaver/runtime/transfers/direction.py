"""The steps that a download and an upload each implement. `sync` puts them in order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path

from ..errors import JobError
from ..job_files import JobFiles
from ..ssh.sftp.remote_files import NotOpened, RemoteFiles
from .file_transfer import FileTransfer, unfailed
from .ledger import PartFile
from .transfer_spec import TransferSpec

FILES_AT_ONCE = 16


class Direction(ABC):
    """Steps take many files, as each stage call is slow. One file's failure goes in `error`."""

    # Of each source's key in STATE.
    key_prefix: str
    # The path of the one source; with `match`, of their folder.
    source: str

    def __init__(self, spec: TransferSpec, remote: RemoteFiles, job_files: JobFiles) -> None:
        self.spec = spec
        self._remote = remote
        self._job_files = job_files

    @abstractmethod
    def find(self) -> list[FileTransfer]: ...

    @abstractmethod
    def missing(self) -> JobError:
        """The error for a single source that `find` did not find."""

    @abstractmethod
    def check_targets(self, files: Sequence[FileTransfer]) -> None:
        """Give each file whose target exists another target, or an error."""

    @abstractmethod
    def prepare(self, files: Sequence[FileTransfer]) -> AbstractContextManager[dict[str, Path]]:
        """Copy the files, but give none its final name yet. Gives the local copies."""

    @abstractmethod
    def publish(self, files: Sequence[FileTransfer], local: dict[str, Path]) -> None: ...

    @abstractmethod
    def apply_after(self, files: Sequence[FileTransfer]) -> None:
        """Delete or move each source that has not changed since it was copied."""

    def lost_copies(self, targets: Collection[str]) -> set[str]:
        """Which earlier copies to make again. Never an upload: its recipient may have taken it."""
        return set()

    def was_delivered(self, file: FileTransfer, temporary: PartFile) -> bool:
        """Whether a failed run finished this upload. A download reaches the stage in one step."""
        return False

    def in_parallel(
        self, files: Iterable[FileTransfer], work: Callable[[FileTransfer], None]
    ) -> None:
        """Work on the unfailed files in parallel, as a small file's time goes in round trips."""

        def attempt(file: FileTransfer) -> None:
            file.error = None
            try:
                work(file)
            except JobError as error:
                file.error = error

        waiting = unfailed(files)
        workers = min(len(waiting), self._remote.read_ahead, FILES_AT_ONCE)
        if workers > 1:
            with ThreadPoolExecutor(workers, "snoweaver-sftp") as pool:
                list(pool.map(attempt, waiting))
            # Some servers let a client have just one file open.
            waiting = [file for file in waiting if isinstance(file.error, NotOpened)]
        for file in waiting:
            attempt(file)
