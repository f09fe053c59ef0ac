"""Files and folders on an SFTP server."""

import posixpath
import stat
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO

import paramiko
from paramiko import sftp

from ...errors import JobError
from .session import Offset, SftpError, SftpSession

MAX_FOLDER_ENTRIES = 1_000_000
_POSIX_RENAME = "posix-rename@openssh.com"
_NO_ATTRIBUTES = 0
_WRITE_FLAGS = sftp.SFTP_FLAG_WRITE | sftp.SFTP_FLAG_CREATE


@dataclass(frozen=True, slots=True)
class RemoteEntry:
    """A server may leave out any attribute."""

    name: str
    size: int | None = None
    modified: int | None = None
    mode: int = 0

    @classmethod
    def of_version(cls, version: str) -> "RemoteEntry":
        """The reverse of `version`."""
        size, modified = (
            int(n) if n.isdigit() else None for n in version.partition(" bytes at ")[::2]
        )
        return cls("", size, modified)

    @property
    def version(self) -> str:
        return f"{self.size} bytes at {self.modified}"

    @property
    def is_file(self) -> bool:
        return stat.S_IFMT(self.mode) in (stat.S_IFREG, 0)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)


class NotOpened(SftpError):
    """Nothing was read or written, so it is safe to try again."""


class RemoteFiles:
    def __init__(self, session: SftpSession, read_ahead: int) -> None:
        self.session = session
        self.read_ahead = read_ahead
        self._open: list[bytes] = []

    def entries(self, folder: str) -> Iterator[RemoteEntry]:
        with _naming_action(f"list {folder}"):
            handle = self.session.request(sftp.CMD_OPENDIR, folder).get_binary()
            with self._closing(handle):
                count = 0
                while names := self._reply_or_eof(self.session.send(sftp.CMD_READDIR, handle)):
                    entries = _read_names(paramiko.Message(names))
                    count += len(entries) or 1
                    if count > MAX_FOLDER_ENTRIES:
                        raise JobError(f"{folder} has over {MAX_FOLDER_ENTRIES:,} entries.")
                    yield from (entry for entry in entries if entry.name not in (".", ".."))

    def stat(self, path: str) -> RemoteEntry:
        with _naming_action(f"look up {path}"):
            return _read_entry(posixpath.basename(path), self.session.request(sftp.CMD_STAT, path))

    def find(self, path: str) -> RemoteEntry | None:
        """None when it is missing, or when the server refuses `stat`, as a write-only one does."""
        try:
            return self.stat(path)
        except SftpError:
            return None

    def real_path(self, path: str) -> str:
        try:
            return _read_names(self.session.request(sftp.CMD_REALPATH, path))[0].name
        except (SftpError, IndexError):
            return posixpath.normpath(path)

    def make_folders(self, folder: str) -> None:
        """Make what is missing. A refusal is ignored: the step that needs the folder reports it."""
        if folder.strip("/.") and not self.find(folder):
            self.make_folders(posixpath.dirname(folder.rstrip("/")))
            with suppress(SftpError):
                self.session.request(sftp.CMD_MKDIR, folder, _NO_ATTRIBUTES)

    def remove(self, path: str) -> None:
        with _naming_action(f"delete {path}"):
            self.session.request(sftp.CMD_REMOVE, path)

    def rename(self, old: str, new: str) -> None:
        with _naming_action(f"rename {old} to {new}"):
            self.session.request(sftp.CMD_RENAME, old, new)

    def replace(self, old: str, new: str, *, aside: str) -> None:
        """Rename onto a name that may be taken. Its file is put `aside` until that has worked."""
        if _POSIX_RENAME in self.session.extensions:
            with suppress(SftpError):
                self.session.request(sftp.CMD_EXTENDED, _POSIX_RENAME, old, new)
                return
        try:
            self.rename(old, new)
            return
        except SftpError as error:
            existing = self.find(new)
            if error.missing or not existing or not existing.is_file:
                raise
        self.rename(new, aside)
        try:
            self.rename(old, new)
        except SftpError:
            self.rename(aside, new)
            raise
        with suppress(SftpError):
            self.remove(aside)

    def read(self, path: str, size: int | None, target: BinaryIO) -> int:
        """Copy a file to its end, whatever `size` it was listed with, and count its bytes."""
        with _naming_action(f"read {path}"), self._file(path, sftp.SFTP_FLAG_READ) as handle:
            pending: deque[tuple[int, int, int]] = deque()
            try:
                return self._read(handle, size, target, pending)
            finally:
                for number, _, _ in pending:
                    with suppress(JobError):
                        self.session.reply(number)

    def write(self, source: BinaryIO, path: str, *, exclusive: bool = False) -> int:
        session, offset = self.session, 0
        flags = _WRITE_FLAGS | sftp.SFTP_FLAG_TRUNC | (sftp.SFTP_FLAG_EXCL if exclusive else 0)
        with _naming_action(f"write {path}"), self._file(path, flags) as handle:
            pending: deque[int] = deque()
            while data := source.read(session.write_bytes):
                pending.append(session.send(sftp.CMD_WRITE, handle, Offset(offset), data))
                offset += len(data)
                while len(pending) >= self._max_pending():
                    session.reply(pending.popleft())
            for number in pending:
                session.reply(number)
        return offset

    def _read(
        self,
        handle: bytes,
        size: int | None,
        target: BinaryIO,
        pending: deque[tuple[int, int, int]],
    ) -> int:
        def request(offset: int, length: int) -> tuple[int, int, int]:
            return self.session.send(sftp.CMD_READ, handle, Offset(offset), length), offset, length

        requested = 0
        while True:
            # One request goes past the listed size, to see the end of the file.
            while len(pending) < self._max_pending() and (size is None or requested <= size):
                length = self.session.read_bytes
                if size is not None and requested < size:
                    length = min(length, size - requested)
                pending.append(request(requested, length))
                requested += length
            number, offset, length = pending.popleft()
            data = memoryview(self._reply_or_eof(number))[4:]
            if not data:
                return offset
            if len(data) > length:
                raise self.session.abandon("the server sent more data than it was asked for.")
            target.write(data)
            if size is not None and offset >= size:
                size = None
            if len(data) < length:
                pending.appendleft(request(offset + len(data), length - len(data)))

    def _max_pending(self) -> int:
        """The files that are open share the requests in flight."""
        return max(1, self.read_ahead // max(1, len(self._open)))

    def _reply_or_eof(self, number: int) -> bytes:
        try:
            return self.session.reply(number)
        except SftpError as error:
            if error.code != sftp.SFTP_EOF:
                raise
            return b""

    @contextmanager
    def _file(self, path: str, flags: int) -> Iterator[bytes]:
        try:
            handle = self.session.request(sftp.CMD_OPEN, path, flags, _NO_ATTRIBUTES).get_binary()
        except SftpError as error:
            raise NotOpened(error.cause, error.code) from None
        self._open.append(handle)
        try:
            # Only a write can still fail when its file is closed.
            with self._closing(handle, strict=flags != sftp.SFTP_FLAG_READ):
                yield handle
        finally:
            self._open.remove(handle)

    @contextmanager
    def _closing(self, handle: bytes, *, strict: bool = False) -> Iterator[None]:
        try:
            yield
        except BaseException:
            strict = False
            raise
        finally:
            try:
                self.session.request(sftp.CMD_CLOSE, handle)
            except JobError:
                if strict:
                    raise


@contextmanager
def _naming_action(action: str) -> Iterator[None]:
    try:
        yield
    except JobError as error:
        if isinstance(error, SftpError):
            reason = "there is no such file or folder" if error.missing else error.cause
            error.cause = f"cannot {action} on the server: {reason}."
        else:
            error.cause = f"cannot {action}: {error.cause}"
        raise


def _read_names(reply: paramiko.Message) -> list[RemoteEntry]:
    entries = []
    for _ in range(reply.get_int()):
        name = reply.get_binary().decode(errors="surrogateescape")
        if not name:
            break
        reply.get_binary()  # The same entry as a line of `ls -l`.
        entries.append(_read_entry(name, reply))
    return entries


def _read_entry(name: str, reply: paramiko.Message) -> RemoteEntry:
    found = paramiko.SFTPAttributes._from_msg(reply)  # type: ignore[attr-defined]
    return RemoteEntry(name, found.st_size, found.st_mtime, found.st_mode or 0)
