"""From the stage to the server."""

import filecmp
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from ..errors import JobError
from ..job_files import JobFiles
from ..ssh.connection import ConnectionLost
from ..ssh.sftp.remote_files import NotOpened, RemoteEntry, RemoteFiles
from ..ssh.sftp.session import SftpError
from ..stages.paths import file_path, folder_path
from ..stages.stage import NotStaged, StagedFile, scratch_directory
from ..state import RunSuperseded
from .direction import Direction
from .file_transfer import FileTransfer, InDoubt, SourceChanged, unfailed
from .ledger import PartFile
from .paths import matches, suffixed, temporary_path, temporary_prefix
from .transfer_spec import TransferSpec

# Finding old partial uploads is not worth reading all of a huge folder.
_MAX_ENTRIES_SEARCHED = 5000
_DIRECT_WRITE_HINT = " If the server allows no temporary names, set `direct_write: true`."


class Upload(Direction):
    def __init__(self, spec: TransferSpec, remote: RemoteFiles, job_files: JobFiles) -> None:
        super().__init__(spec, remote, job_files)
        self._stage = job_files.stage
        self._leftovers: list[str] | None = None
        self.key_prefix = f"upload {spec.login}:{spec.remote_path} from "
        self.source = (folder_path if spec.match else file_path)(spec.filepath)
        self._folder = self.source if spec.match else posixpath.dirname(self.source)
        if spec.move_to is not None and folder_path(spec.move_to) == self._folder:
            raise JobError("`move_to` names the folder that the files are in.", "after")
        if spec.has_after:
            self._stage.check_removal()

    def find(self) -> list[FileTransfer]:
        if not (pattern := self.spec.match):
            staged = self._stage.find(self.source)
            return [_transfer(staged, self.spec.remote_path)] if staged else []
        folder, name_of = self.spec.remote_path, self._job_files.outgoing_name
        return [
            _transfer(file, posixpath.join(folder, name_of(file.path)))
            for file in self._stage.files(self.source)
            if matches(posixpath.basename(file.path), pattern)
        ]

    def missing(self) -> JobError:
        return NotStaged(self.source, zipped=bool(self._stage.find(f"{self.source}.gz")))

    def check_targets(self, files: Sequence[FileTransfer]) -> None:
        def check(file: FileTransfer) -> None:
            if entry := self._remote.find(file.target):
                if entry.is_folder:
                    raise JobError(f"{file.target} is a folder. `remote_path` needs a file's name.")
                raise _already_there(file)

        self.in_parallel(files, check)

    def was_delivered(self, file: FileTransfer, temporary: PartFile) -> bool:
        is_direct = temporary["path"] == file.target
        if not is_direct:
            # Removing it also stops a run that is still at work from renaming it.
            with suppress(SftpError):
                self._remote.remove(temporary["path"])
                return False
        # It is still there, so nobody has collected it and it can be sent afresh.
        if self._remote.find(temporary["path"]):
            return False
        # The server may have collected the file, or cleared away the temporary one.
        if not (entry := self._remote.find(file.target)):
            raise InDoubt(file)
        sent = RemoteEntry.of_version(temporary["version"] or "")
        # A rename keeps the size, and never makes the time earlier. So this is an older file.
        if entry.modified and sent.modified and entry.modified < sent.modified:
            return False
        if entry.size != sent.size:
            raise InDoubt(file)
        return True

    @contextmanager
    def prepare(self, files: Sequence[FileTransfer]) -> Iterator[dict[str, Path]]:
        with self._job_files.fetch(file.source for file in files) as local:
            self._prepare_folder(files)
            if self.spec.direct_write:
                for file in files:
                    file.temporary = PartFile(path=file.target, version=None)
            else:
                self.in_parallel(files, lambda file: self._send(file, local[file.source]))
            # After any other failure the ledger may name these files, and the next run needs them.
            try:
                yield local
            except RunSuperseded:
                self._discard_temporaries(files)
                raise
            self._discard_temporaries(files)

    def publish(self, files: Sequence[FileTransfer], local: dict[str, Path]) -> None:
        if self.spec.direct_write:
            self.in_parallel(files, lambda file: self._send_directly(file, local[file.source]))
        else:
            self.in_parallel(files, self._rename)

    def apply_after(self, files: Sequence[FileTransfer]) -> None:
        spec = self.spec
        versions = {file.path: _version(file) for file in self._stage.files(self._folder)}
        for file in unfailed(files):
            if versions.get(file.source, file.version) != file.version:
                file.error = SourceChanged(file)
        present = [file for file in unfailed(files) if file.source in versions]
        if spec.move_to is None:
            self._stage.remove(file.source for file in present)
        else:
            self._archive(present, folder_path(spec.move_to))

    def _prepare_folder(self, files: Sequence[FileTransfer]) -> None:
        """Make the folder, and remove partial uploads of these files that a failed run left."""
        folder = posixpath.dirname(files[0].target)
        if self._leftovers is None:
            self._leftovers = []
            self._remote.make_folders(folder)
            with suppress(SftpError):
                entries = islice(self._remote.entries(folder or "."), _MAX_ENTRIES_SEARCHED)
                self._leftovers = [e.name for e in entries if e.is_file and "/" not in e.name]
        prefixes = tuple(temporary_prefix(file.target) for file in files)
        for name in self._leftovers:
            if name.startswith(prefixes):
                self._discard(posixpath.join(folder, name))

    def _send(self, file: FileTransfer, local: Path) -> None:
        path = temporary_path(file.target)
        try:
            with local.open("rb") as source:
                arrived = self._write(source, path, exclusive=False)
        except JobError as error:
            error.cause = error.cause.replace(path, file.target)
            if isinstance(error, NotOpened):
                error.cause += "" if error.missing else _DIRECT_WRITE_HINT
            else:
                self._discard(path)
            raise
        file.temporary = PartFile(path=path, version=arrived.version if arrived else None)

    def _send_directly(self, file: FileTransfer, local: Path) -> None:
        with local.open("rb") as source:
            try:
                self._write(
                    source, file.target, exclusive=not (self.spec.overwrite or file.owns_target)
                )
            except JobError as error:
                if not isinstance(error, NotOpened):
                    self._discard(file.target)
                # Only a connection that broke after the last byte leaves the outcome unknown.
                if source.read(1) or not isinstance(error, ConnectionLost):
                    file.temporary = None
                raise

    def _write(self, source: BinaryIO, path: str, *, exclusive: bool) -> RemoteEntry | None:
        sent = self._remote.write(source, path, exclusive=exclusive)
        # A file that has gone was collected: the server confirmed every write and the close.
        arrived = self._remote.find(path)
        if self.spec.verify_size and arrived and arrived.size not in (None, sent):
            raise JobError(
                f"{sent:,} bytes were sent for {path}, but the server has {arrived.size:,}. If it "
                "changes files as they arrive, set `verify_size: false`."
            )
        return arrived

    def _rename(self, file: FileTransfer) -> None:
        assert file.temporary is not None
        temporary = file.temporary["path"]
        replaces = self.spec.overwrite or file.owns_target
        # Many servers rename onto an existing file, whatever the protocol says.
        if not replaces and self._remote.find(file.target):
            raise _already_there(file)
        try:
            if replaces:
                self._remote.replace(temporary, file.target, aside=temporary_path(file.target))
            else:
                self._remote.rename(temporary, file.target)
        except SftpError as error:
            if error.missing:
                error.cause = f"the server took {file.target} away under its temporary name."
            error.cause += _DIRECT_WRITE_HINT
            raise
        file.temporary = None

    def _discard_temporaries(self, files: Sequence[FileTransfer]) -> None:
        for file in files:
            if file.temporary and not self.spec.direct_write:
                self._discard(file.temporary["path"])

    def _discard(self, path: str) -> None:
        with suppress(JobError):
            self._remote.remove(path)

    def _archive(self, files: Sequence[FileTransfer], folder: str) -> None:
        spec = self.spec
        taken = set() if spec.overwrite else {file.path for file in self._stage.files(folder)}
        destinations, archived = {}, []
        for file in files:
            path = posixpath.join(folder, file.name)
            if path not in taken:
                destinations[file.source] = path
            elif self._same_content(file.source, path):
                # A move on a stage is a copy and a removal, and a run can fail between them.
                archived.append(file.source)
            else:
                destinations[file.source] = suffixed(path)
        self._stage.move(destinations, overwrite=spec.overwrite)
        self._stage.remove(archived)

    def _same_content(self, *paths: str) -> bool:
        with scratch_directory() as directory:
            first, second = self._stage.get(paths, directory).values()
            return filecmp.cmp(first, second, shallow=False)


def _already_there(file: FileTransfer) -> SftpError:
    return SftpError(
        f"{file.target} is already on the server. Set `overwrite: true` to replace it."
    )


def _transfer(file: StagedFile, target: str) -> FileTransfer:
    return FileTransfer(file.path, file.size, file.modified.timestamp(), _version(file), target)


def _version(file: StagedFile) -> str:
    return file.version or f"{file.size} bytes at {file.modified.isoformat()}"
