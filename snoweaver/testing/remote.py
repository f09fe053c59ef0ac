"""An SFTP server's files in memory, with the methods that a transfer asks of the real ones."""

import io
import posixpath
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, BinaryIO

from snoweaver.testing.environments import runtime
from snoweaver.testing.scripts import RemoteFile, Script

_NO_SUCH_FILE = 2


def absolute(path: str) -> str:
    """The login's home is the root."""
    return posixpath.normpath("/" + path.lstrip("/"))


class MemoryFiles:
    read_ahead = 0

    def __init__(self, script: Script) -> None:
        self._runtime = runtime("ssh.sftp.remote_files")
        self.files: dict[str, RemoteFile] = {}
        self._folders = {"/"}
        for folder in script.remote_folders:
            self.make_folders(folder)
        for path, file in script.remote_files.items():
            self._add(path, file)

    def entries(self, folder: str) -> Iterator[Any]:
        if absolute(folder) not in self._folders:
            raise self._missing(f"list {folder}")
        for path in sorted({*self.files, *self._folders} - {"/"}):
            if posixpath.dirname(path) == absolute(folder):
                yield self._entry(path)

    def stat(self, path: str) -> Any:
        if entry := self.find(path):
            return entry
        raise self._missing(f"look up {path}")

    def find(self, path: str) -> Any:
        path = absolute(path)
        return self._entry(path) if path in self.files or path in self._folders else None

    def real_path(self, path: str) -> str:
        return absolute(path)

    def make_folders(self, folder: str) -> None:
        folder = absolute(folder)
        while folder not in self._folders:
            self._folders.add(folder)
            folder = posixpath.dirname(folder)

    def remove(self, path: str) -> None:
        if self.files.pop(absolute(path), None) is None:
            raise self._missing(f"delete {path}")

    def rename(self, old: str, new: str) -> None:
        if absolute(old) not in self.files:
            raise self._missing(f"rename {old} to {new}")
        self._add(new, self.files.pop(absolute(old)))

    def replace(self, old: str, new: str, *, aside: str) -> None:
        self.rename(old, new)

    def read(self, path: str, size: int | None, target: BinaryIO) -> int:
        file = self.files.get(absolute(path))
        if file is None:
            raise self._missing(f"read {path}")
        if file.content is None:
            raise self._runtime.JobError(f"the recording lacks {path}. Record it again.")
        return target.write(file.content)

    def write(self, source: BinaryIO, path: str, *, exclusive: bool = False) -> int:
        content = source.read()
        self._add(path, RemoteFile(content, len(content)))
        return len(content)

    def _add(self, path: str, file: RemoteFile) -> None:
        self.make_folders(posixpath.dirname(absolute(path)))
        self.files[absolute(path)] = file

    def _entry(self, path: str) -> Any:
        name = posixpath.basename(path)
        if file := self.files.get(path):
            return self._runtime.RemoteEntry(name, file.size, file.modified, stat.S_IFREG)
        return self._runtime.RemoteEntry(name, mode=stat.S_IFDIR)

    def _missing(self, action: str) -> Exception:
        cause = f"cannot {action} on the server: there is no such file or folder."
        refusal: Exception = self._runtime.SftpError(cause, _NO_SUCH_FILE)
        return refusal


class RecordingFiles(MemoryFiles):
    """Reads from a real server into `script`, and keeps every change in memory.

    A recording's stage is thrown away, so a real `after` would leave no copy of the source.
    """

    def __init__(self, script: Script, server: Any, count: Callable[[int], None]) -> None:
        super().__init__(Script())
        self._script, self._server, self._count = script, server, count
        self._asked: set[str] = set()

    def entries(self, folder: str) -> Iterator[Any]:
        for entry in list(self._server.entries(folder)):
            path = posixpath.join(folder, entry.name)
            if "/" not in entry.name:
                self._note(path, self._server.find(path) if entry.is_link else entry)
        self._note(folder, self._runtime.RemoteEntry("", mode=stat.S_IFDIR))
        return super().entries(folder)

    def find(self, path: str) -> Any:
        if absolute(path) not in self._asked and super().find(path) is None:
            with suppress(self._runtime.SftpError):
                self._note(path, self._server.stat(path))
        return super().find(path)

    def read(self, path: str, size: int | None, target: BinaryIO) -> int:
        self._count(size or 0)
        self._server.read(path, size, content := io.BytesIO())
        known = self.files.get(absolute(path), RemoteFile(None, None))
        file = replace(known, content=content.getvalue())
        self._script.remote_files[absolute(path)] = file
        self._add(path, file)
        return super().read(path, size, target)

    def _note(self, path: str, entry: Any) -> None:
        if entry is None or (path := absolute(path)) in self._asked:
            return
        self._asked.add(path)
        if entry.is_folder:
            self._script.remote_folders.add(path)
            self.make_folders(path)
        else:
            self._script.remote_files[path] = file = RemoteFile(None, entry.size, entry.modified)
            self._add(path, file)
