"""Unpacks gzip and zip, known by their content, within limits."""

import gzip
import lzma
import posixpath
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, cast
from uuid import uuid4

from .sources import BadFile, Source, shown

# Content may grow to the larger of these two. Real data seldom packs better than 50 to 1.
INFLATED_BYTES = 256 << 20
INFLATION_RATIO = 200
MAX_MEMBERS = 10_000
MAX_NESTING = 3

_GZIP = b"\x1f\x8b"
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_DAMAGE = (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, lzma.LZMAError, OSError)
_ENCRYPTED = 0x1
_LEAVES_FOLDER = re.compile(r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)")


class InflationLimit:
    """What one file may unpack to, over all of its layers and members."""

    def __init__(self, name: str, packed_bytes: int) -> None:
        self._name = name
        self._limit = self.left = max(INFLATED_BYTES, packed_bytes * INFLATION_RATIO)

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise BadFile(
                self._name,
                f"it unpacks to more than {self._limit >> 20:,} MB, the limit for a file of its "
                "size. Ask its sender for it uncompressed, or in parts.",
            )


def is_zip(source: Source) -> bool:
    return source.start(4) in _ZIP


def unpacked(
    source: Source, member: str | None, limit: InflationLimit, nesting: int = 0
) -> Iterator[Source]:
    """The plain files in a source, each checked to be whole. A workbook counts as plain."""
    if nesting > MAX_NESTING:
        raise BadFile(source.name, f"it is packed more than {MAX_NESTING} times over.")
    if source.start(2) == _GZIP:
        inner = Source(source.name, partial(_gunzip, source))
        _check_whole(inner, limit)
        yield from unpacked(inner, member, limit, nesting + 1)
    elif is_zip(source):
        with open_zip(source, limit, copy=nesting > 0) as archive:
            if is_workbook(archive):
                yield source
                return
            # The pattern is for the outermost archive.
            for inner in members(archive, source.name, member, one_kind=True).values():
                yield from unpacked(inner, None, limit, nesting + 1)
    else:
        yield source


def extract(source: Source, directory: Path) -> dict[str, Path] | None:
    """Copy a zip's members into a folder, under names of our own. None if it is no zip."""
    if not is_zip(source):
        return None
    with open_zip(source, InflationLimit(source.name, source.size())) as archive:
        if is_workbook(archive):
            return None
        copies = {}
        for path, member in members(archive, source.name, None).items():
            if _LEAVES_FOLDER.search(path):
                raise BadFile(
                    source.name,
                    f"its member {shown(path)} would land outside the job's folder. Ask its sender "
                    "to pack it with relative paths.",
                )
            copies[path] = directory / uuid4().hex
            with member.open() as content, copies[path].open("wb") as copy:
                shutil.copyfileobj(content, copy)
        return copies


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return "[Content_Types].xml" in archive.namelist()


@contextmanager
def open_zip(
    source: Source, limit: InflationLimit, *, copy: bool = False
) -> Iterator[zipfile.ZipFile]:
    """`copy` is for content that is itself packed, where each seek would unpack it again."""
    with ExitStack() as stack:
        stream = stack.enter_context(source.open())
        if copy:
            packed, stream = stream, stack.enter_context(TemporaryFile())
            shutil.copyfileobj(packed, stream)
        try:
            archive = stack.enter_context(zipfile.ZipFile(stream))
        except (*_DAMAGE, ValueError, NotImplementedError):
            raise _damaged(source.name) from None
        if len(archive.filelist) > MAX_MEMBERS:
            raise BadFile(source.name, f"a zip may hold {MAX_MEMBERS:,} files at most.")
        # The stated sizes can be trusted: zipfile reads no further.
        limit.spend(sum(info.file_size for info in archive.filelist))
        yield archive


def members(
    archive: zipfile.ZipFile, name: str, pattern: str | None, *, one_kind: bool = False
) -> dict[str, Source]:
    """By their paths in the archive. With `one_kind`, mixed extensions need a pattern."""
    found: dict[str, zipfile.ZipInfo] = {}
    for info in archive.filelist:
        path = info.filename.replace("\\", "/")
        base = posixpath.basename(path)
        # Folders, and what macOS adds.
        if not base or base.startswith("._") or base == ".DS_Store":
            continue
        if found.setdefault(path, info) is not info:
            raise BadFile(name, f"it holds {shown(path)} twice. Ask its sender to pack it again.")
    listing = ", ".join(map(shown, list(found)[:5])) + ", ..." * (len(found) > 5)
    if pattern:
        found = {
            path: info
            for path, info in found.items()
            if fnmatchcase(path, pattern) or fnmatchcase(posixpath.basename(path), pattern)
        }
        if not found:
            raise BadFile(name, f"`read.member` matches none of its files: {listing or 'none'}.")
    elif one_kind and len({posixpath.splitext(path)[1].lower() for path in found}) > 1:
        raise BadFile(
            name, f"it holds several kinds of file: {listing}. Choose with `read.member`."
        )
    sources = {}
    for path, info in sorted(found.items()):
        sources[path] = source = Source(f"{name}/{path}", partial(archive.open, info))
        if info.flag_bits & _ENCRYPTED:
            raise BadFile(source.name, "it has a password. Ask its sender for PGP instead.")
        _check_whole(source, None)
    return sources


def _check_whole(source: Source, limit: InflationLimit | None) -> None:
    """Read to the end, where the checksum is."""
    try:
        with source.open() as stream:
            while chunk := stream.read(1 << 20):
                if limit:
                    limit.spend(len(chunk))
    except _DAMAGE:
        raise _damaged(source.name) from None
    except NotImplementedError:
        raise BadFile(
            source.name, "its compression is not supported. Ask its sender for Deflate."
        ) from None


def _gunzip(source: Source) -> IO[bytes]:
    stream = source.open()
    unpacking = gzip.GzipFile(fileobj=stream, mode="rb")
    # GzipFile closes this stream along with itself.
    unpacking.myfileobj = stream  # type: ignore[assignment]
    return cast(IO[bytes], unpacking)


def _damaged(name: str) -> BadFile:
    return BadFile(name, "the archive is cut short or damaged. Ask its sender for it again.")
