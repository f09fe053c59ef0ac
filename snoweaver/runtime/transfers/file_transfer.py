"""One file's transfer, the ways in which it fails, and its group."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..errors import JobError
from ..ssh.connection import ConnectionLost
from .ledger import PartFile

# The files of a group share their SQL statements. They lie in /tmp, which is memory in Snowflake.
GROUP_FILES = 200
GROUP_BYTES = 64 << 20
_FAILURES_IN_MESSAGE = 3


@dataclass(slots=True)
class FileTransfer:
    source: str
    size: int | None
    # Seconds since 1970.
    modified: float | None
    # Differs once the source has changed.
    version: str
    target: str = ""
    # A file at the target is this job's earlier copy, which may be replaced without `overwrite`.
    owns_target: bool = False
    # An earlier run made the copy, and failed before it returned the path.
    copied: bool = False
    # Set while an upload's last step is pending, so that a later run can tell if it happened.
    temporary: PartFile | None = None
    # With `unzip`, the members' paths, which replace the target.
    members: list[str] | None = None
    error: JobError | None = None

    @property
    def name(self) -> str:
        return posixpath.basename(self.source)


class SourceChanged(JobError):
    def __init__(self, file: FileTransfer) -> None:
        super().__init__(
            f"{file.source} changed while it was being copied, so it stays for the next run. "
            "With `match`, `min_age` keeps a job from files that are still being written."
        )


class InDoubt(JobError):
    """Sending the file might deliver it twice, and skipping it might never deliver it."""

    def __init__(self, file: FileTransfer) -> None:
        super().__init__(
            f"an earlier run broke as it delivered {file.target}, and the server shows no trace "
            f"of that upload. If it arrived, as is likely, remove {file.source} from the stage."
        )


def unfailed(files: Iterable[FileTransfer]) -> list[FileTransfer]:
    return [file for file in files if file.error is None]


def groups(files: Sequence[FileTransfer]) -> Iterator[list[FileTransfer]]:
    group: list[FileTransfer] = []
    size = 0
    for file in files:
        added = GROUP_BYTES if file.size is None else file.size
        if group and (len(group) == GROUP_FILES or size + added > GROUP_BYTES):
            yield group
            group, size = [], 0
        group.append(file)
        size += added
    if group:
        yield group


def raise_failures(files: Sequence[FileTransfer], *, resumes: bool = True) -> None:
    errors = [file.error for file in files if file.error]
    if not errors:
        return
    if len(files) == 1:
        raise errors[0]
    # A lost connection fails every file in flight, and one of them says enough.
    lost = [error for error in errors if isinstance(error, ConnectionLost)]
    shown = lost[:1] + [error for error in errors if not isinstance(error, ConnectionLost)]
    causes = " ".join(error.cause for error in shown[:_FAILURES_IN_MESSAGE])
    count = "" if lost else f"{len(errors):,} of {len(files):,} files failed: "
    raise JobError(f"{count}{causes}" + " The next run carries on from here." * resumes)
