"""Which of the listed files a run takes: `min_age` and `min_files`."""

from collections.abc import Sequence

from ..errors import JobError
from ..run import Run
from .file_transfer import FileTransfer
from .transfer_spec import TransferSpec

# The longest that a run waits to see whether a file of unknown age still changes.
MAX_WAIT_SECONDS = 120


def old_enough(spec: TransferSpec, files: Sequence[FileTransfer], run: Run) -> list[FileTransfer]:
    """Leave young files for a later run, except those that this one can wait for."""
    now = run.clock.now().timestamp()
    if not spec.match:
        return list(files)
    # A file dated well into the future has no known age, so the run waits to see if it changes.
    can_wait = spec.operation == "download" and spec.min_age <= MAX_WAIT_SECONDS
    due = [
        file
        for file in files
        if file.copied
        or is_old_enough(spec, file.modified, now)
        or (can_wait and (file.modified or 0) > now + MAX_WAIT_SECONDS)
    ]
    if left := len(files) - len(due):
        run.log(
            f"left {left:,} file{'s' * (left != 1)} that changed in the last "
            f"{spec.min_age:g} seconds (`min_age`)"
        )
        if spec.all_or_none:
            return [file for file in due if file.copied and spec.has_after]
    return due


def is_old_enough(spec: TransferSpec, modified: float | None, now: float) -> bool:
    return not spec.min_age or modified is None or now - modified >= spec.min_age


def check_count(spec: TransferSpec, count: int, matched: int) -> None:
    if count < spec.min_files:
        folder = spec.filepath if spec.operation == "upload" else spec.remote_path
        left = f" {matched - count:,} more are too young or not new." if matched > count else ""
        raise JobError(
            f"found {count:,} of the {spec.min_files:,} files that `min_files` asks for, "
            f"matching {spec.match or '*'} in {folder or '.'}.{left}"
        )
