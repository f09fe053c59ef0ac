"""The keys that a job accepts from its server. This module does not need paramiko."""

import base64
import binascii
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from ..errors import JobError

_PUBLIC_KEY = re.compile(r"(?<!\S)((?:ssh|ecdsa)-\S+)\s+(AAAA[A-Za-z0-9+/]+)=*(?!\S)")
_FINGERPRINT = re.compile(r"(?<!\S)(?i:SHA256):\s*([A-Za-z0-9+/]{43})=?\.?(?!\S)")


@dataclass(frozen=True, slots=True)
class HostKey:
    """A server's public key."""

    type: str
    blob: bytes

    @property
    def fingerprint(self) -> str:
        digest = base64.b64encode(hashlib.sha256(self.blob).digest()).decode()
        return f"SHA256:{digest.rstrip('=')}"

    def __str__(self) -> str:
        return f"{self.type} {base64.b64encode(self.blob).decode()}"


@dataclass(frozen=True, slots=True)
class Pin:
    fingerprint: str
    # Unknown when the job gives only a fingerprint.
    type: str | None = None


def read_pins(texts: Iterable[str]) -> tuple[Pin, ...]:
    """Public keys and fingerprints, also as ssh-keyscan, known_hosts and ssh-keygen give them."""
    lines = (line.strip("\ufeff \t") for text in texts for line in text.splitlines())
    return tuple(_read_pin(line) for line in lines if line and not line.startswith("#"))


def key_type_of(algorithm: str) -> str:
    """One RSA key signs under several algorithm names."""
    return "ssh-rsa" if algorithm.startswith("rsa-sha2-") else algorithm


def _read_pin(line: str) -> Pin:
    # known_hosts marks revoked keys and authorities with an @.
    if not line.startswith("@"):
        if found := _FINGERPRINT.search(line):
            return Pin(f"SHA256:{found[1]}")
        if (found := _PUBLIC_KEY.search(line)) and (key := _decode(found[1], found[2])):
            return Pin(key.fingerprint, key.type)
    raise JobError(
        f"{line[:60]!r} is neither a whole public key (`ssh-ed25519 AAAA...`) nor a SHA256 "
        "fingerprint (`SHA256:...`).",
        "host_key",
    )


def _decode(key_type: str, encoded: str) -> HostKey | None:
    try:
        blob = base64.b64decode(encoded + "==")
    except binascii.Error:
        return None
    # Each field of a key starts with its length, so a truncated key ends inside a field.
    end = 0
    while end < len(blob):
        end += 4 + int.from_bytes(blob[end : end + 4])
    whole = end == len(blob) and blob[4:].startswith(key_type.encode())
    return HostKey(key_type, blob) if whole else None
