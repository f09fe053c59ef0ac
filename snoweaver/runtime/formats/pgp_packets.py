"""Takes the encryption off a PGP message, and leaves its packets as they are.

rPGP has no call for that (RFC 9580, sections 5.1, 5.5, 5.13 and 11.5). Nor do its Python bindings
read OCB packets, which GnuPG 2.3 and later write by default for keys that it has made.
"""

import hashlib
from contextlib import suppress
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.decrepit.ciphers import algorithms as old_algorithms
from cryptography.hazmat.decrepit.ciphers.modes import CFB
from cryptography.hazmat.primitives import keywrap
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, x25519
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from cryptography.hazmat.primitives.ciphers.aead import AESOCB3

_CIPHERS: dict[int, tuple[Any, int]] = {
    1: (old_algorithms.IDEA, 16),
    2: (old_algorithms.TripleDES, 24),
    3: (old_algorithms.CAST5, 16),
    4: (old_algorithms.Blowfish, 16),
    7: (algorithms.AES, 16),
    8: (algorithms.AES, 24),
    9: (algorithms.AES, 32),
    11: (old_algorithms.Camellia, 16),
    12: (old_algorithms.Camellia, 24),
    13: (old_algorithms.Camellia, 32),
}
_CURVES = {256: ec.SECP256R1(), 384: ec.SECP384R1(), 521: ec.SECP521R1()}
_ECDH = b"\x12"
_INTEGRITY_CHECK_BYTES = 22
_OCB_PACKET = b"\xd4\x01"
_TAG_BYTES = 16


def unchecked_packets(message: Any, key: Any, passphrase: str | None) -> bytes:
    """A CFB message's packets with no integrity check, so use them only to measure their size."""
    session_key = _open_session_key(message, key, passphrase)
    data = message.encrypted_data_packet().data()
    plain, block = _decrypt(session_key[0], session_key[1:], None, data)
    return plain[block + 2 : -_INTEGRITY_CHECK_BYTES]


def ocb_packets(message: Any, key: Any, passphrase: str | None) -> bytes:
    """A tag authenticates each chunk and its position, and a last one the total length."""
    packet = message.encrypted_data_packet()
    cipher, mode = packet.symmetric_algorithm_type.id, packet.aead_algorithm_type.id
    kind, size = _CIPHERS.get(cipher, (None, 0))
    if kind is not algorithms.AES or packet.aead_algorithm != "ocb":
        raise ValueError("unsupported cipher")
    ocb = AESOCB3(_open_session_key(message, key, passphrase)[1 : size + 1])
    header = _OCB_PACKET + bytes([cipher, mode, packet.chunk_size])

    def open_chunk(index: int, chunk: memoryview, length: bytes = b"") -> bytes:
        nonce = (int.from_bytes(packet.iv) ^ index).to_bytes(len(packet.iv))
        try:
            return ocb.decrypt(nonce, chunk, header + index.to_bytes(8) + length)
        except InvalidTag:
            raise ValueError("a tag is wrong") from None

    data, step = memoryview(packet.data()), (64 << packet.chunk_size) + _TAG_BYTES
    body, last_tag = data[:-_TAG_BYTES], data[-_TAG_BYTES:]
    starts = range(0, len(body), step)
    plain = b"".join(open_chunk(i, body[start : start + step]) for i, start in enumerate(starts))
    open_chunk(len(starts), last_tag, len(plain).to_bytes(8))
    return plain


def _open_session_key(message: Any, key: Any, passphrase: str | None) -> bytes:
    for packet in message.public_key_encrypted_session_key_packets():
        for part in (key.primary_key, *(subkey.key for subkey in key.secret_subkeys)):
            if packet.recipient_is_anonymous or packet.recipient_key_id == part.key_id:
                with suppress(ValueError, LookupError, keywrap.InvalidUnwrap):
                    opened = _session_key(packet.values_bytes(), part, passphrase or "")
                    end = _CIPHERS[opened[0]][1] + 1
                    # The wrong RSA key gives random bytes and no error.
                    if sum(opened[1:end]) == int.from_bytes(opened[end : end + 2]):
                        return opened
    # rPGP's own message, which `pgp._explain` recognises.
    raise ValueError("missing key")


def _session_key(values: bytes, key: Any, passphrase: str) -> bytes:
    """The number of the message's cipher, and then its key."""
    secret, public = _secret_numbers(key, passphrase), key.public_params
    first, rest = _split_number(values)
    if public.kind == "rsa":
        d, p, q = (int.from_bytes(number) for number in secret)
        numbers = rsa.RSAPublicNumbers(int.from_bytes(public.key.e), p * q)
        private = rsa.RSAPrivateNumbers(p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p), numbers)
        padded = first.rjust(len(public.key.n), b"\0")
        decryptor = private.private_key(unsafe_skip_rsa_key_validation=True)
        return decryptor.decrypt(padded, padding.PKCS1v15())
    if public.curve == "curve25519":
        own = x25519.X25519PrivateKey.from_private_bytes(secret[0].rjust(32, b"\0")[::-1])
        shared = own.exchange(x25519.X25519PublicKey.from_public_bytes(first[1:]))
    else:
        curve = _CURVES[public.curve_bits]
        point = ec.EllipticCurvePublicKey.from_encoded_point(curve, first)
        shared = ec.derive_private_key(int.from_bytes(secret[0]), curve).exchange(ec.ECDH(), point)
    fields = public.to_bytes()
    curve_name, derivation = fields[: fields[0] + 1], fields[-4:]
    context = curve_name + _ECDH + derivation + b"Anonymous Sender    "
    seed = b"\0\0\0\1" + shared + context + bytes.fromhex(key.fingerprint)
    wrapping = hashlib.new(public.kdf_hash_algorithm, seed).digest()[: _CIPHERS[derivation[3]][1]]
    return keywrap.aes_key_unwrap(wrapping, rest[1:])


def _secret_numbers(key: Any, passphrase: str) -> list[bytes]:
    """An RSA key's d, p and q, or a curve key's one number."""
    protection = key.secret_s2k
    fields = key.to_bytes().partition(key.public_params.to_bytes())[2][1:]
    if protection.iv:
        cipher = protection.symmetric_algorithm_type.id
        unlocking = _stretch(passphrase, protection.string_to_key, _CIPHERS[cipher][1])
        fields, _ = _decrypt(cipher, unlocking, protection.iv, fields.partition(protection.iv)[2])
    numbers = []
    for _ in range(3 if key.public_params.kind == "rsa" else 1):
        number, fields = _split_number(fields)
        numbers.append(number)
    return numbers


def _stretch(passphrase: str, method: Any, size: int) -> bytes:
    seed = (method.salt or b"") + passphrase.encode() or b"\0"
    count = 0 if method.count is None else (16 + method.count % 16) << (method.count // 16 + 6)
    block = seed * (65_536 // len(seed) + 1)
    blocks, rest = divmod(max(count, len(seed)), len(block))
    key = b""
    while len(key) < size:
        digest = hashlib.new(method.hash_algorithm or "")
        digest.update(bytes(len(key) // digest.digest_size))
        for _ in range(blocks):
            digest.update(block)
        digest.update(block[:rest])
        key += digest.digest()
    return key[:size]


def _decrypt(cipher: int, key: bytes, iv: bytes | None, data: bytes) -> tuple[bytes, int]:
    """The plaintext, and the cipher's block size."""
    kind, size = _CIPHERS[cipher]
    block = kind.block_size // 8
    return Cipher(kind(key[:size]), CFB(iv or bytes(block))).decryptor().update(data), block


def _split_number(data: bytes) -> tuple[bytes, bytes]:
    end = 2 + (int.from_bytes(data[:2]) + 7) // 8
    return data[2:end], data[end:]
