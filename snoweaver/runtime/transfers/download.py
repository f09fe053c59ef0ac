"""From the server to the stage."""

import posixpath
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from uuid import uuid4

from ..errors import JobError
from ..job_files import JobFiles
from ..ssh.sftp.remote_files import RemoteEntry, RemoteFiles
from ..ssh.sftp.session import SftpError
from ..stages.paths import by_folder
from ..stages.stage import scratch_directory
from .direction import Direction
from .file_transfer import FileTransfer, SourceChanged, unfailed
from .paths import is_plain_name, matches, suffixed, temporary_path
from .transfer_spec import TransferSpec


class Download(Direction):
    def __init__(self, spec: TransferSpec, remote: RemoteFiles, job_files: JobFiles) -> None:
        super().__init__(spec, remote, job_files)
        job_files.check_keys()
        self._missing: JobError | None = None
        self.key_prefix = f"download {spec.login}:"
        self.source = spec.remote_path
        self._folder = self.source if spec.match else posixpath.dirname(self.source)

    def find(self) -> list[FileTransfer]:
        return self._find_many(self.spec.match) if self.spec.match else self._find_one()

    def _find_one(self) -> list[FileTransfer]:
        try:
            entry = self._remote.stat(self.source)
        except SftpError as error:
            # Mailbox servers refuse `stat`, but may still list a file or let it be read.
            entry = self._listing().get(posixpath.basename(self.source), RemoteEntry(""))
            if error.missing and not entry.name:
                self._missing = error
                return []
        if entry.is_folder:
            raise JobError(f"{self.source} is a folder. Add `match` to download its files.")
        return [self._transfer(self.source, entry)]

    def _find_many(self, pattern: str) -> list[FileTransfer]:
        files = []
        listed = {entry.name: entry for entry in self._remote.entries(self.source or ".")}
        for name, entry in sorted(listed.items()):
            if not matches(name, pattern) or entry.is_folder:
                continue
            path = posixpath.join(self.source, name)
            if not is_plain_name(name):
                error = JobError(f"the server lists {name[:200]!r}, which is no safe file name.")
                files.append(FileTransfer(path, None, None, "", error=error))
            elif (real := self._remote.find(path) if entry.is_link else entry) and real.is_file:
                files.append(self._transfer(path, real))
        return files

    def missing(self) -> JobError:
        assert self._missing is not None
        return self._missing

    def check_targets(self, files: Sequence[FileTransfer]) -> None:
        existing = self._on_stage([file.target for file in files])
        for file in files:
            if file.target in existing:
                self._target_taken(file)

    def _target_taken(self, file: FileTransfer) -> None:
        spec = self.spec
        if spec.has_after:
            # The file that is there may be the only copy of an earlier delivery.
            file.target = suffixed(file.target)
        elif spec.only_new:
            file.error = JobError(
                f"{file.target} is already on the stage, and may be the only copy of another "
                "file. Load it and remove it, or set `overwrite: true`."
            )
        else:
            skip = ", or `only_new: true` to skip what the job has moved" if spec.match else ""
            file.error = JobError(
                f"{file.target} is already on the stage. Set `overwrite: true` to replace it{skip}."
            )

    def lost_copies(self, targets: Collection[str]) -> set[str]:
        return set(targets) - self._on_stage(targets)

    @contextmanager
    def prepare(self, files: Sequence[FileTransfer]) -> Iterator[dict[str, Path]]:
        with scratch_directory() as directory:
            # A name from the server is never a local path.
            local = {file.source: directory / uuid4().hex for file in files}
            self.in_parallel(files, lambda file: self._fetch(file, local[file.source]))
            for file in unfailed(files):
                try:
                    self._job_files.decrypt_in_place(file.name, local[file.source])
                except JobError as error:
                    file.error = error
            yield local

    def publish(self, files: Sequence[FileTransfer], local: dict[str, Path]) -> None:
        for file in files:
            file.members = None
        for replace in {file.owns_target for file in files}:
            copies = {f.target: local[f.source] for f in files if f.owns_target == replace}
            self._job_files.put(copies, replace=replace)

    def apply_after(self, files: Sequence[FileTransfer]) -> None:
        archive = self.spec.move_to
        if archive is not None and unfailed(files):
            real_path = self._remote.real_path
            if real_path(archive or ".") == real_path(self._folder or "."):
                raise JobError("`move_to` names the folder that the files are in.", "after")
            self._remote.make_folders(archive)
        listing = cache(self._listing)
        self.in_parallel(files, lambda file: self._remove_source(file, listing))

    def _on_stage(self, paths: Collection[str]) -> set[str]:
        stage = self._job_files.stage
        if len(paths) == 1:
            return {path for path in paths if stage.find(path)}
        return {file.path for folder in by_folder(paths) for file in stage.files(folder)} & {*paths}

    def _listing(self) -> dict[str, RemoteEntry]:
        """The folder's entries, for a server that refuses `stat`."""
        try:
            return {e.name: e for e in self._remote.entries(self._folder or ".") if not e.is_link}
        except SftpError:
            return {}

    def _transfer(self, path: str, entry: RemoteEntry) -> FileTransfer:
        file = FileTransfer(path, entry.size, entry.modified, entry.version)
        try:
            file.target = self._target(file)
        except JobError as error:
            file.error = error
        return file

    def _target(self, file: FileTransfer) -> str:
        return self._job_files.destination(self._filepath(file))

    def _filepath(self, file: FileTransfer) -> str:
        filepath = self.spec.filepath
        if self.spec.match or filepath.endswith("/"):
            return posixpath.join(filepath, self._job_files.incoming_name(file.name))
        return filepath

    def _fetch(self, file: FileTransfer, local: Path) -> None:
        with local.open("wb") as target:
            received = self._remote.read(file.source, file.size, target)
        self._check_unchanged(file, self._remote.find(file.source))
        if self.spec.verify_size and file.size not in (None, received):
            raise JobError(
                f"{file.source} is listed with {file.size:,} bytes, but the server sent "
                f"{received:,}, so nothing was stored. If the server changes files as it sends "
                "them, set `verify_size: false`."
            )

    def _check_unchanged(self, file: FileTransfer, now: RemoteEntry | None) -> None:
        if now and file.size is not None and now.version != file.version:
            raise SourceChanged(file)

    def _remove_source(
        self, file: FileTransfer, listing: Callable[[], dict[str, RemoteEntry]]
    ) -> None:
        present = self._remote.find(file.source) or listing().get(file.name)
        self._check_unchanged(file, present)
        try:
            if self.spec.move_to is None:
                self._remote.remove(file.source)
            else:
                self._archive(file, posixpath.join(self.spec.move_to, file.name))
        except SftpError as error:
            # A mailbox server deletes a file once it is read, which is no failure. If the file
            # is still present, it is the archive folder that is missing.
            if not error.missing or present:
                raise

    def _archive(self, file: FileTransfer, path: str) -> None:
        if self.spec.overwrite:
            self._remote.replace(file.source, path, aside=temporary_path(path))
        else:
            self._remote.rename(file.source, suffixed(path) if self._remote.find(path) else path)
