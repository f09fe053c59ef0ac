"""Compressed files, as streams."""

import bz2
import gzip
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, cast

from snoweaver.local.errors import unsupported
from snoweaver.local.stages.storage import CHUNK_BYTES

_SIGNATURES = {
    b"\x1f\x8b": "GZIP",
    b"\x28\xb5\x2f\xfd": "ZSTD",
    b"PAR1": "PARQUET",
    **{b"BZh%d1AY&SY" % level: "BZ2" for level in range(1, 10)},
}
COMPRESSIONS = ("NONE", "GZIP", "BZ2", "BROTLI", "ZSTD", "DEFLATE", "RAW_DEFLATE")
EXTENSIONS = {"GZIP": ".gz", "BZ2": ".bz2", "NONE": ""}


def detect(start: bytes) -> str:
    return next((name for mark, name in _SIGNATURES.items() if start.startswith(mark)), "NONE")


def detect_file(file: Path) -> str:
    with file.open("rb") as stream:
        return detect(stream.read(16))


def chunks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, CHUNK_BYTES), b"")


def compressed(chunks: Iterable[bytes], compression: str) -> Iterator[bytes]:
    if compression == "NONE":
        yield from chunks
        return
    packer = bz2.BZ2Compressor() if compression == "BZ2" else zlib.compressobj(wbits=31)
    yield from map(packer.compress, chunks)
    yield packer.flush()


def open_decompressed(file: Path, compression: str) -> IO[bytes]:
    if compression == "AUTO":
        compression = detect_file(file)
    match compression:
        case "NONE" | "PARQUET":
            return file.open("rb")
        case "GZIP":
            return cast(IO[bytes], gzip.open(file))
        case "BZ2":
            return bz2.open(file)
        case "ZSTD" | "BROTLI":
            import pyarrow

            return cast(IO[bytes], pyarrow.input_stream(file, compression=compression.lower()))
    raise unsupported(f"COMPRESSION = {compression}", "Use GZIP, BZ2, ZSTD or BROTLI.")
