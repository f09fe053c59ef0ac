"""Reads a private key, in whichever form it was saved or pasted."""

import io
import re
import textwrap
from functools import lru_cache

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from ..errors import JobError

_PEM = re.compile(r"-----BEGIN ((?:[A-Z]+ )?PRIVATE KEY)-----(.*?)-----END \1-----", re.DOTALL)
_CIPHER_HEADER = re.compile(r"Proc-Type:\s*4,ENCRYPTED\s+DEK-Info:\s*(\S+)")
_LINE_LENGTH = 64
_CURVES = ("secp256r1", "secp384r1", "secp521r1")


# Unlocking a key is slow by design, and every connection needs it.
@lru_cache(maxsize=8)
def load_private_key(text: str, passphrase: str | None) -> paramiko.PKey:
    key = _unlock(_restore_pem(text), passphrase)
    if isinstance(key, rsa.RSAPrivateKey):
        return paramiko.RSAKey(key=key)
    if isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name in _CURVES:
        return paramiko.ECDSAKey(vals=(key, key.public_key()))
    if isinstance(key, ed25519.Ed25519PrivateKey):
        plain = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.OpenSSH,
            serialization.NoEncryption(),
        )
        return paramiko.Ed25519Key(file_obj=io.StringIO(plain.decode()))
    raise _unsupported()


def _restore_pem(text: str) -> bytes:
    """Put back the line breaks that a form, a shell or an environment variable took away."""
    found = _PEM.search(text.replace("\\r", " ").replace("\\n", " "))
    if not found:
        raise JobError(_not_a_key(text))
    label, body = found.groups()
    lines = [f"-----BEGIN {label}-----"]
    if cipher := _CIPHER_HEADER.search(body):
        lines += ["Proc-Type: 4,ENCRYPTED", f"DEK-Info: {cipher[1]}", ""]
        body = body[cipher.end() :]
    lines += textwrap.wrap("".join(body.split()), _LINE_LENGTH)
    return "\n".join([*lines, f"-----END {label}-----", ""]).encode()


def _not_a_key(text: str) -> str:
    if "PuTTY-User-Key-File" in text:
        return (
            "the private key is in PuTTY's format. "
            "Convert it with `puttygen KEY.ppk -O private-openssh -o KEY`."
        )
    if "PUBLIC KEY" in text or text.lstrip("\ufeff \t\r\n").startswith(("ssh-", "ecdsa-")):
        return "`account_secret` holds a public key. It needs the private one."
    return (
        "`account_secret` does not hold a private key. It needs the whole text of the key's file, "
        "from the BEGIN line to the END line. For a password, set `auth_type: password`."
    )


def _unlock(data: bytes, passphrase: str | None) -> object:
    try:
        return _parse(data, None)
    except TypeError:
        pass
    except ValueError as error:
        # Older versions of cryptography report a locked OpenSSH key as a ValueError.
        if "password" not in str(error):
            raise JobError("the private key is damaged or incomplete.") from None
    if not passphrase:
        raise JobError("the private key is locked with a passphrase. Set `passphrase_secret`.")
    try:
        return _parse(data, passphrase.encode())
    except ValueError:
        raise JobError("the passphrase does not unlock the private key.") from None


def _parse(data: bytes, passphrase: bytes | None) -> object:
    try:
        if data.startswith(b"-----BEGIN OPENSSH"):
            return serialization.load_ssh_private_key(data, passphrase)
        return serialization.load_pem_private_key(data, passphrase)
    except UnsupportedAlgorithm:
        raise _unsupported() from None


def _unsupported() -> JobError:
    return JobError(
        "the private key's type or cipher is not supported. Use an RSA, ECDSA or Ed25519 key."
    )
