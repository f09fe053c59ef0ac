"""Measures what a PGP message inflates to, before the library inflates it.

rPGP inflates in memory with no limit, and ends the process if that fails.
"""

import bz2
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from openpgp.packet import CompressedData, PacketParser

from .archives import MAX_NESTING, InflationLimit
from .pgp_packets import unchecked_packets

_STEP = 1 << 20
# A wrong key or a damaged message is the library's to report.
UNREADABLE = (ValueError, LookupError, OSError, EOFError, zlib.error)


def measure_encrypted(
    message: Any, key: Any, passphrase: str | None, limit: InflationLimit
) -> None:
    if message.encrypted_data_packet().kind == "seipd-v1":
        with suppress(*UNREADABLE):
            measure_packets(unchecked_packets(message, key, passphrase), limit)


def measure_packets(packets: bytes, limit: InflationLimit, layers: int = MAX_NESTING) -> None:
    for packet in PacketParser(packets):
        if isinstance(compressed := packet.value, CompressedData):
            if not layers:
                limit.spend(limit.left + 1)  # Nested too deeply, so fail as too large.
            chunks = []
            for chunk in _inflate(compressed.algorithm.id, compressed.compressed_data):
                limit.spend(len(chunk))
                chunks.append(chunk)
            inner = b"".join(chunks)
            del chunks
            measure_packets(inner, limit, layers - 1)


def _inflate(algorithm: int, data: bytes) -> Iterator[bytes]:
    if algorithm == 0:
        yield data
    elif algorithm == 3:
        bzip2 = bz2.BZ2Decompressor()
        while not bzip2.eof and (chunk := bzip2.decompress(data, _STEP)):
            data = b""
            yield chunk
    else:
        # Deflate grows a thousandfold at most, so small steps of input are small enough.
        deflate = zlib.decompressobj(-15 if algorithm == 1 else 15)
        for start in range(0, len(data), 8192):
            yield deflate.decompress(data[start : start + 8192])
