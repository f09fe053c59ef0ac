"""A job's files on their way to and from the DATA stage, and into records."""

import gzip
import logging
import posixpath
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from .definition import stored_name
from .errors import JobError
from .formats.archives import extract
from .formats.records import RecordBatch, read_records
from .formats.sources import BadFile, ReadContext, Source
from .run import Run
from .stages.paths import base_name, file_path
from .stages.stage import Stage, scratch_directory

if TYPE_CHECKING:
    from .formats.pgp import Decryptor, Encryptor

_PGP_EXTENSION = re.compile(r"(?<=.)\.(pgp|gpg|asc)\Z", re.IGNORECASE)


class JobFiles:
    """A job reads from the stage's root, and writes in a folder of its own."""

    def __init__(self, run: Run) -> None:
        definition, job = run.definition, run.definition["job"]
        assert job["type"] == "web" or job["type"] == "sftp"
        self._run, self._job = run, job
        self.stage = Stage(run.session, f"{definition['schema']}.DATA", threads=job["threads"])
        self._folder = stored_name(definition).lower() + ("_test_call" * definition["test_call"])

    def destination(self, filepath: str) -> str:
        """The path from the root where a file is stored. It needs no session."""
        path = f"{self._folder}/{file_path(filepath)}"
        compress = self._job["auto_compress"] and not _named_gzip(path)
        return file_path(f"{path}.gz" if compress else path)

    def incoming_name(self, name: str) -> str:
        """What to call a file that arrives: without `.pgp` when the job decrypts it."""
        return _PGP_EXTENSION.sub("", name) if self._job["decrypt"] else name

    def outgoing_name(self, path: str) -> str:
        """What to call a fetched file elsewhere: without `.gz` or with `.pgp`, as it is sent."""
        name = base_name(file_path(path))
        if self._job["auto_decompress"] and _named_gzip(name):
            name = name[:-3] or name
        if encrypt := self._job["encrypt"]:
            name += ".asc" if encrypt["armor"] else ".pgp"
        return name

    def refuse_existing(self, filepath: str) -> None:
        """Fail as `store` would, before anything is downloaded for it."""
        if not self._job["overwrite"]:
            self.stage.refuse_existing([self.destination(filepath)])

    def store(self, files: Mapping[str, Path]) -> list[str]:
        """Store local files under the filepaths that key them, and give their paths, in order."""
        sources: dict[str, Path] = {}
        for filepath, source in files.items():
            if sources.setdefault(path := self.destination(filepath), source) is not source:
                raise JobError(f"two files would both be stored as {path}.")
        self.put(sources)
        return list(sources)

    def put(self, files: Mapping[str, Path], *, replace: bool = False) -> None:
        """Store local files under the destinations that key them."""
        with scratch_directory() as directory:
            packed = {
                path: _gzip(source, directory / uuid4().hex)
                for path, source in files.items()
                if self._job["auto_compress"] and not _holds_gzip(source)
            }
            self.stage.put({**files, **packed}, overwrite=self._job["overwrite"] or replace)

    @contextmanager
    def fetch(self, paths: Iterable[str]) -> Iterator[dict[str, Path]]:
        """Local copies of files, ready to send, by the paths as given. They last for the block."""
        with scratch_directory() as directory:
            copies = self.stage.get(paths, directory)
            for copy, path in {copy: path for path, copy in copies.items()}.items():
                if self._job["auto_decompress"]:
                    _gunzip_in_place(copy, path)
                if self._encryptor:
                    name = self.outgoing_name(path).rpartition(".")[0]
                    self._encryptor.encrypt(name, copy, encrypted := directory / uuid4().hex)
                    encrypted.replace(copy)
            yield copies

    def check_keys(self) -> None:
        """Fail early on an unusable key, since some servers let a file be downloaded only once."""
        _ = self._decryptor

    def decrypt_in_place(self, name: str, file: Path) -> None:
        if self._decryptor:
            self._decryptor.decrypt(name, file, file)

    def unzip(self, name: str, file: Path, filepath: str) -> dict[str, Path]:
        """Local copies of a zip's members, by their destinations beside `filepath`.

        A file that is no zip is returned as it is.
        """
        folder = posixpath.dirname(filepath)
        members = extract(Source.of(name, file), file.parent)
        if members is None:
            return {self.destination(filepath): file}
        found = {self.destination(posixpath.join(folder, m)): copy for m, copy in members.items()}
        if len(found) < len(members):
            raise JobError(f"{name}: two of its files would be stored under one name.")
        return found

    def records(self, name: str, content: Path) -> Iterator[RecordBatch]:
        assert self._job["read"]
        run = self._run
        context = ReadContext(
            self._job["read"], run.columns, run.log, self._replaces, self._on_empty
        )
        return read_records(Source.of(name, content), context)

    @property
    def _replaces(self) -> bool:
        return bool(self._job["load"] and self._job["load"]["mode"] == "replace")

    def _on_empty(self, name: str) -> None:
        if self._job["type"] == "web" and self._job["paginate"]:
            # An empty page is a usual end of a list.
            return
        if self._replaces:
            raise BadFile(
                name,
                "it is empty, and `mode: replace` would drop the rows that it should hold. Ask "
                "its sender for it again. If it is meant to be empty, leave it out.",
            )
        self._run.report(f"{name} is empty, or holds no table.", "warning", logging.WARNING)

    @cached_property
    def _decryptor(self) -> "Decryptor | None":
        if not (settings := self._job["decrypt"]) or not self._run.ports.applies_pgp:
            return None
        from .formats.pgp import Decryptor, public_keys, secret_keys

        name, signer = settings["key_secret"], settings["signed_by"]
        return Decryptor(
            secret_keys(self._secret(name) or "", name),
            self._secret(settings["passphrase_secret"]),
            public_keys(self._run.definition["public_keys"][signer], signer) if signer else [],
        )

    @cached_property
    def _encryptor(self) -> "Encryptor | None":
        if not (settings := self._job["encrypt"]) or not self._run.ports.applies_pgp:
            return None
        from .formats.pgp import Encryptor, public_keys, secret_keys

        name, recipient = settings["sign_secret"], settings["recipient"]
        return Encryptor(
            public_keys(self._run.definition["public_keys"][recipient], recipient),
            secret_keys(self._secret(name) or "", name)[0] if name else None,
            self._secret(settings["passphrase_secret"]),
            armor=settings["armor"],
        )

    def _secret(self, name: str | None) -> str | None:
        return str(self._run.secret_values[name]) if name else None


def _named_gzip(path: str) -> bool:
    return path.lower().endswith(".gz")


def _holds_gzip(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(3) == b"\x1f\x8b\x08"


def _gzip(source: Path, target: Path) -> Path:
    # With no name or time in the header, equal files give equal bytes, and COPY loads them once.
    with (
        source.open("rb") as plain,
        target.open("wb") as raw,
        gzip.GzipFile("", "wb", compresslevel=6, fileobj=raw, mtime=0) as packed,
    ):
        shutil.copyfileobj(plain, packed)
    return target


def _gunzip_in_place(file: Path, path: str) -> None:
    if not _holds_gzip(file):
        return
    plain = file.with_name(uuid4().hex)
    try:
        with gzip.open(file) as packed, plain.open("wb") as target:
            shutil.copyfileobj(packed, target)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise JobError(f"{path} is a damaged gzip file: {error}.") from None
    plain.replace(file)
