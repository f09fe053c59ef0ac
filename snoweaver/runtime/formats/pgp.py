"""Decrypts, verifies, encrypts and signs OpenPGP messages, with rPGP."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from openpgp.armor import Dearmor
from openpgp.composed import Message, MessageBuilder, SignedPublicKey, SignedSecretKey

from ..errors import JobError
from .archives import InflationLimit
from .pgp_inflation import UNREADABLE, measure_encrypted, measure_packets
from .pgp_packets import ocb_packets
from .sources import BadFile

Key = TypeVar("Key", SignedPublicKey, SignedSecretKey)

_ARMOR = re.compile(
    r"(-----BEGIN PGP [A-Z ]+-----)(?:\s*[A-Z][\w-]*: [^\n]*\n)*(.*?)(-----END PGP [A-Z ]+-----)",
    re.DOTALL,
)
# A compressed packet or a one-pass signature, in the old and the new packet format.
_SIGNED_STARTS = (b"\xa3", b"\xc8", b"\x90\x0d", b"\xc4\x0d", b"-----BEGIN PGP MESSAGE")
_WEAK_HASHES = ("md5", "ripemd160")
_DAMAGED = "the PGP message is cut short or damaged. Ask its sender for it again."


def public_keys(text: str, setting: str) -> list[SignedPublicKey]:
    return _keys(text, SignedPublicKey, "PUBLIC", f"`{setting}`", "--export")


def secret_keys(text: str, secret: str) -> list[SignedSecretKey]:
    return _keys(text, SignedSecretKey, "PRIVATE", f"the secret {secret}", "--export-secret-keys")


def _armored_blocks(text: str, label: str) -> list[str]:
    """A key in a secret may have had its line breaks turned into spaces or `\\n`."""
    blocks = _ARMOR.findall(text.replace("\\n", "\n").replace("\xa0", " "))
    return ["\n".join([top, "", *body.split(), end]) for top, body, end in blocks if label in top]


def _keys(text: str, kind: type[Key], label: str, holder: str, option: str) -> list[Key]:
    keys: list[Key] = []
    try:
        for block in _armored_blocks(text, label):
            keys += kind.from_armor_many(block)[0]
        for key in keys:
            key.verify_bindings()
    except ValueError:
        # The library's message may quote the key.
        keys = []
    if not keys:
        raise JobError(
            f"{holder} holds no whole PGP {label.lower()} key. Give what `gpg --armor {option}` "
            "prints."
        )
    return keys


@dataclass(frozen=True, repr=False)
class Decryptor:
    keys: Sequence[SignedSecretKey]
    passphrase: str | None
    signers: Sequence[SignedPublicKey]

    def decrypt(self, name: str, source: Path, target: Path) -> None:
        """Nothing is written unless the whole message is intact, and signed if it must be."""
        message = _read_message(name, source)
        limit = InflationLimit(name, source.stat().st_size)
        try:
            key = self._key_for(name, message)
            if message.encrypted_data_packet().kind == "gnupg-aead":
                opened: Any = _open_packets(ocb_packets(message, key, self.passphrase), limit)
            else:
                measure_encrypted(message, key, self.passphrase, limit)
                opened = message.decrypt(self.passphrase, key)
            del message
            content = opened.as_data_vec()
        except UNREADABLE as error:
            raise BadFile(name, _explain(error)) from None
        # Some senders sign a file, and encrypt the result in a second step.
        if not opened.signature_count() and content.startswith(_SIGNED_STARTS):
            with suppress(ValueError):
                packets = Dearmor(content).readall() if content[:1] == b"-" else content
                signed = _open_packets(packets, limit)
                content, opened = signed.as_data_vec(), signed
        if self.signers:
            self._verify(name, opened)
        target.write_bytes(content)

    def _key_for(self, name: str, message: Message) -> SignedSecretKey:
        recipients = message.public_key_encrypted_session_key_packets()
        wanted = {each.recipient_key_id or each.recipient_fingerprint for each in recipients}
        for key in self.keys:
            parts: list[Any] = [key, *(subkey.key for subkey in key.secret_subkeys)]
            for part in parts:
                if not wanted & _identifiers(part):
                    continue
                if "elgamal" in part.public_key_algorithm.lower():
                    raise BadFile(
                        name,
                        "it is encrypted to an Elgamal key, which is not supported. Give its "
                        "sender an RSA or Curve25519 key.",
                    )
                return key
        if any(each.recipient_is_anonymous for each in recipients):
            return self.keys[0]
        ids = " and ".join(sorted(str(each).upper() for each in wanted))
        raise BadFile(
            name,
            f"it is encrypted {f'to the key {ids}' if ids else 'with a password'}, and not to the "
            "one in `decrypt.key_secret`. Send your current public key to its sender.",
        )

    def _verify(self, name: str, decrypted: Any) -> None:
        signatures = decrypted.signatures()
        cause = (
            "it has no signature, which `decrypt.signed_by` asks for. Ask its sender to sign it."
        )
        if signatures:
            ids = " and ".join(i.upper() for each in signatures for i in each.issuer_key_id())
            cause = (
                f"it is signed by the key {ids}, and `decrypt.signed_by` has no such key, or it "
                "has expired or been revoked. Ask its sender for their current key."
            )
        for index, signature in enumerate(signatures):
            for signer in self.signers:
                valid = _usable(signer, signer.public_subkeys, _signs, signature.created() or 0)
                if not any(_issuers(signature) & _identifiers(part) for part in valid):
                    continue
                try:
                    decrypted.verify(signer, index)
                    if signature.hash_alg() not in _WEAK_HASHES:
                        return
                except ValueError:
                    pass
                cause = "its signature does not prove its content. Ask its sender for it again."
        raise BadFile(name, cause)


class Encryptor:
    def __init__(
        self,
        recipients: Sequence[SignedPublicKey],
        signer: SignedSecretKey | None,
        passphrase: str | None,
        *,
        armor: bool,
    ) -> None:
        self._recipients = [
            _newest(key, key.public_subkeys, _encrypts, "`encrypt.recipient`", "encrypt")
            for key in recipients
        ]
        self._signer = signer and _newest(
            signer, signer.secret_subkeys, _signs, "`encrypt.sign_secret`", "sign"
        )
        self._passphrase = passphrase
        self._armor = armor
        try:
            self._sign(MessageBuilder.from_bytes("", b"")).to_vec()
        except ValueError:
            raise JobError(
                "the key in `encrypt.sign_secret` does not unlock. Check "
                "`encrypt.passphrase_secret`."
            ) from None

    def encrypt(self, name: str, source: Path, target: Path) -> None:
        with source.open("rb") as content:
            # AES-256 with an integrity check, and ZIP, are what every partner's software reads.
            builder = MessageBuilder.from_reader(name, content).compression("zip")
            builder = self._sign(builder.seipd_v1("aes256"))
            try:
                for recipient in self._recipients:
                    builder = builder.encrypt_to_key(recipient)
                (builder.to_armored_file if self._armor else builder.to_file)(target)
            except ValueError as error:
                raise JobError(
                    f"cannot encrypt to `encrypt.recipient`: {error}. Ask its owner for an RSA or "
                    "Curve25519 key."
                ) from None

    def _sign(self, builder: MessageBuilder) -> MessageBuilder:
        return builder.sign(self._signer, self._passphrase, "sha512") if self._signer else builder


def _read_message(name: str, source: Path) -> Message:
    with source.open("rb") as stream:
        start = stream.read(4096)
    if b"-----BEGIN PGP" not in start and (start[:1] < b"\x80" or start[:1] == b"\xef"):
        raise BadFile(name, "it is not a PGP message. Narrow `match`, or remove `decrypt`.")
    try:
        if b"-----BEGIN PGP" in start:
            with source.open(encoding="latin-1") as lines:
                # Mainframes pad lines with spaces.
                text = "".join(f"{line.rstrip()}\n" for line in lines)
            if text.count("-----BEGIN PGP MESSAGE") > 1:
                # The library would read the first, and say nothing of the rest.
                raise BadFile(name, "it holds several PGP messages. Ask its sender for one a file.")
            message = Message.from_armor(text[text.index("-----BEGIN PGP") :])[0]
        else:
            message = Message.from_file(source)
    except ValueError:
        raise BadFile(name, _DAMAGED) from None
    if message.kind != "encrypted":
        raise BadFile(name, "it is PGP, but not encrypted. Ask its sender to encrypt it.")
    return message


def _open_packets(packets: bytes, limit: InflationLimit) -> Message:
    measure_packets(packets, limit)
    return Message.from_bytes(packets)


def _explain(error: Exception) -> str:
    if "unsupported cipher" in str(error):
        return "its cipher is not supported. Ask its sender for AES."
    if "missing key" in str(error):
        return "the key in `decrypt.key_secret` does not unlock. Check `decrypt.passphrase_secret`."
    if "discouraged" in str(error):
        return "it has no integrity check, so anyone could have altered it. Ask its sender for MDC."
    return _DAMAGED


def _signs(flags: Any) -> bool:
    return bool(flags.sign)


def _encrypts(flags: Any) -> bool:
    return bool(flags.encrypt_communications or flags.encrypt_storage)


def _issuers(signature: Any) -> set[str]:
    return {*signature.issuer_key_id(), *signature.issuer_fingerprint()}


def _identifiers(part: Any) -> set[str]:
    key = getattr(part, "key", part)
    return {key.key_id, key.fingerprint}


def _newest(key: Any, subkeys: Any, can: Callable[[Any], bool], setting: str, verb: str) -> Any:
    if usable := _usable(key, subkeys, can, time.time()):
        return usable[-1]
    raise JobError(
        f"the key {key.fingerprint.upper()} in {setting} has expired, is revoked or cannot {verb}. "
        "Replace it with a current one."
    )


def _usable(key: Any, subkeys: Any, can: Callable[[Any], bool], moment: float) -> list[Any]:
    """The key and the subkeys that were fit for a use at that time, the newest last."""

    def latest(signatures: Sequence[Any], created: int) -> Any:
        """The owner's newest signature on a key. None if the key is revoked or has expired."""
        own = [s for s in signatures if _issuers(s) & owner]
        if not own or any(s.typ().endswith("key-revocation") for s in own):
            return None
        last = max(own, key=lambda signature: signature.created() or 0)
        lifetime = last.key_expiration_time()
        return None if lifetime and created + lifetime < moment else last

    owner, details = _identifiers(key), key.details
    certifications = [s for user in details.users for s in user.signatures]
    certifications = [s for s in certifications if not s.typ().endswith("revocation")]
    primary = latest(
        [*details.revocation_signatures, *details.direct_signatures, *certifications],
        key.created_at,
    )
    if primary is None:
        return []
    usable = [key] if can(primary.key_flags()) else []
    for subkey in sorted(subkeys, key=lambda subkey: subkey.key.created_at):
        binding = latest(subkey.signatures, subkey.key.created_at)
        if binding and can(binding.key_flags()):
            usable.append(subkey)
    return usable
