"""Moves files between this machine and a stage."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple
from uuid import uuid4

from snoweaver.local.errors import EngineError
from snoweaver.local.stages.compression import COMPRESSIONS, chunks_of, compressed, detect
from snoweaver.local.stages.locations import StageLocation
from snoweaver.local.stages.options import choice, invalid_value

_MAX_THREADS = 99


class PutResult(NamedTuple):
    source: str
    target: str
    source_size: int
    target_size: int
    source_compression: str
    target_compression: str
    status: str
    message: str


class GetResult(NamedTuple):
    file: str
    size: int
    status: str
    message: str


@dataclass(frozen=True)
class PutOptions:
    parallel: int = 4
    auto_compress: bool = True
    source_compression: str = "AUTO_DETECT"
    overwrite: bool = False

    def __post_init__(self) -> None:
        check_parallel(self.parallel)
        choice("SOURCE_COMPRESSION", self.source_compression, ("AUTO_DETECT", *COMPRESSIONS))


def check_parallel(threads: int) -> None:
    if not 1 <= threads <= _MAX_THREADS:
        raise invalid_value("PARALLEL", threads)


def put_files(wildcard: str, place: StageLocation, options: PutOptions) -> list[PutResult]:
    """Folders are dropped, as in Snowflake: each file goes straight under the location."""
    pattern = os.path.expanduser(local_path(wildcard))  # noqa: PTH111
    sources = [Path(name) for name in sorted(glob.glob(pattern))]  # noqa: PTH207
    if not sources:
        raise EngineError(f"File doesn't exist: ['{pattern}']", 253006)
    for source in sources:
        if source.is_dir():
            raise EngineError(f"Not a file but a directory: {source}", 253006)
    return put_streams(_opened(sources), place, options)


def put_streams(
    streams: Iterator[tuple[str, IO[bytes]]], place: StageLocation, options: PutOptions
) -> list[PutResult]:
    results: list[PutResult] = []

    def uploads() -> Iterator[tuple[str, Iterator[bytes]]]:
        for name, stream in streams:
            start = stream.read(16)
            found = options.source_compression.upper()
            found = detect(start) if found == "AUTO_DETECT" else found
            added = "GZIP" if options.auto_compress and found == "NONE" else "NONE"
            target, packing = (f"{name}.gz", added) if added == "GZIP" else (name, found)
            status = "SKIPPED"
            if options.overwrite or not place.storage.find(place.child(target)):
                status = "UPLOADED"
                yield place.child(target), compressed(chain([start], chunks_of(stream)), added)
            size = stream.seek(0, os.SEEK_END)
            results.append(PutResult(name, target, size, 0, found, packing, status, ""))

    with _file_errors():
        sizes = {file.path: place.stored_size(file) for file in place.storage.write(uploads())}
    return [r._replace(target_size=sizes.get(place.child(r.target), 0)) for r in results]


def get_files(place: StageLocation, directory: str, pattern: str | None) -> list[GetResult]:
    """Folders are dropped here too, so of two files with one name the later wins."""
    target = Path(local_path(directory)).expanduser()
    results = []
    with _file_errors():
        target.mkdir(parents=True, exist_ok=True)
        for file in place.files(pattern):
            partial = target / f".{uuid4().hex}.part"
            try:
                shutil.copyfile(file.content, partial)
                partial.replace(target / file.path.rpartition("/")[2])
            finally:
                partial.unlink(missing_ok=True)
            results.append(GetResult(file.path, file.size, "DOWNLOADED", ""))
    return results


def local_path(url: str) -> str:
    return url[len("file://") :] if url.lower().startswith("file://") else url


def _opened(sources: list[Path]) -> Iterator[tuple[str, IO[bytes]]]:
    for source in sources:
        with source.open("rb") as stream:
            yield source.name, stream


@contextmanager
def _file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EngineError(f"The file transfer failed: {error}", 253003) from None
